// A fault, as faults.py reads it. That file adds the names and the source lines.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "../machine.cuh"

namespace __cpu {

inline std::string text(const char* part) { return part; }
inline std::string text(const std::string& part) { return part; }
template <typename Number>
std::string text(Number part) {
  return std::to_string(part);
}
template <typename First, typename Second, typename... Rest>
std::string text(const First& first, const Second& second, const Rest&... rest) {
  std::string all = text(first) + text(second);
  ((all += text(rest)), ...);
  return all;
}

// As the inside of a JSON string.
inline std::string escaped(const std::string& plain) {
  std::string all;
  for (const unsigned char c : plain) {
    const char* const digits = "0123456789abcdef";
    const bool isSpecial = c < ' ' || c == '"' || c == '\\';
    all += isSpecial ? std::string("\\u00") + digits[c >> 4] + digits[c & 15] : std::string(1, c);
  }
  return all;
}

// A bit of a buffer: of the nv.alloc at this site, or of the launch's buffer number ~buffer.
struct Place {
  int buffer;
  long long offset;
};

// Threads of one block that did the same at one site. No site is -1.
struct Party {
  int site;
  u64 block;
  std::vector<u32> threads;
  std::string deed;  // With {} for the place, and {s} where a verb agrees with the threads.
  std::optional<Place> place;
};

struct Report {
  std::string kind;
  std::vector<Party> parties;
  std::string advice;  // Or an assertion's message.

  std::string json() const {
    std::string all;
    for (const Party& party : parties) {
      std::string threads;
      for (u32 thread : party.threads) threads += text(threads.empty() ? "" : ",", thread);
      const auto& place = party.place;
      all += text(all.empty() ? "[" : ",[", party.site, ",", party.block, ",[", threads, "],\"",
                  party.deed, "\",",
                  place ? text("[", place->buffer, ",", place->offset, "]") : "null", "]");
    }
    return text("[\"", kind, "\",[", all, "],\"", escaped(advice), "\"]");
  }
};

}  // namespace __cpu
