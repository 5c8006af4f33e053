// Vector clocks over all the threads of a grid.
#pragma once
#include <memory>

#include "../machine.cuh"

namespace __cpu {

// An agent is one thread, or a whole block as it was at a barrier.
constexpr int threadBits = 11;
constexpr u32 wholeBlock = 1024;

constexpr u64 agentOf(u64 block, u32 thread) { return block << threadBits | thread; }

// For each agent, the time up to which its accesses are known to be done. It is an immutable
// binary trie, so a copy is free, and a join costs only as much as the two clocks differ.
class Clock {
 public:
  Clock() = default;
  Clock(u64 agent, u32 time);

  explicit operator bool() const { return root != nullptr; }
  bool operator==(const Clock& other) const { return root == other.root; }
  u32 operator[](u64 agent) const;
  Clock operator|(const Clock& other) const;

  void operator|=(const Clock& other) {
    if (other) *this = *this | other;
  }

 private:
  struct Node;
  std::shared_ptr<const Node> root;

  Clock(u64 prefix, u64 bit, const Clock& low, const Clock& high);
};

struct Clock::Node {
  u64 prefix;
  u64 bit;  // Where the two halves' agents first differ; 0 in a leaf.
  u32 time;
  Clock low, high;
};

inline Clock::Clock(u64 agent, u32 time)
    : root(std::make_shared<Node>(Node{agent, 0, time, {}, {}})) {}

inline Clock::Clock(u64 prefix, u64 bit, const Clock& low, const Clock& high)
    : root(std::make_shared<Node>(Node{prefix & -(2 * bit), bit, 0, low, high})) {}

inline u32 Clock::operator[](u64 agent) const {
  const Node* node = root.get();
  while (node && node->bit) node = (agent & node->bit ? node->high : node->low).root.get();
  return node && node->prefix == agent ? node->time : 0;
}

inline Clock Clock::operator|(const Clock& other) const {
  if (!other || *this == other) return *this;
  if (!root) return other;
  const Node &a = *root, &b = *other.root;
  if (a.bit < b.bit) return other | *this;
  const u64 difference = a.prefix ^ b.prefix;
  if (difference && difference >= 2 * a.bit) {
    const u64 bit = 1ULL << (63 - __builtin_clzll(difference));
    return a.prefix & bit ? Clock(a.prefix, bit, other, *this) : Clock(a.prefix, bit, *this, other);
  }
  if (!a.bit) return a.time >= b.time ? *this : other;
  const bool isLevel = a.bit == b.bit, isHigh = b.prefix & a.bit;
  const Clock low = isLevel ? a.low | b.low : isHigh ? a.low : a.low | other;
  const Clock high = isLevel ? a.high | b.high : isHigh ? a.high | other : a.high;
  if (low == a.low && high == a.high) return *this;
  if (isLevel && low == b.low && high == b.high) return other;
  return Clock(a.prefix, a.bit, low, high);
}

}  // namespace __cpu
