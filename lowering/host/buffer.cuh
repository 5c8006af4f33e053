#ifndef XDSL_NV_HOST_BUFFER
#define XDSL_NV_HOST_BUFFER
#include <initializer_list>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

namespace xdsl_nv_host::support {

using Numbers = std::initializer_list<int64_t>;

// No memory has as many bits, and sums of a few such numbers cannot overflow.
constexpr int64_t mostBits = INT64_C(1) << 60;

inline int64_t floorBytes(int64_t bits) { return rshift(bits, 3); }
inline int64_t wholeWords(int64_t bytes) { return (bytes + 3) / 4 * 4; }

class Lease;

// A memref.
struct Buffer {
  const char* name = "";
  uintptr_t address = 0;
  uintptr_t origin = 0;  // The address of the buffer that it is a view of.
  int64_t bits = 8;      // Of an element.
  std::vector<int64_t> sizes, strides;
  int64_t low = 0, high = 0;     // The bytes that it spans, counted from its first element.
  std::shared_ptr<Lease> lease;  // Keeps a temporary from being used again.

  int64_t size(size_t dimension) const { return sizes[dimension]; }
  int64_t stride(size_t dimension) const { return strides[dimension]; }
  bool isEmpty() const { return !high; }
};

inline std::string listed(const std::vector<int64_t>& numbers) {
  std::string text;
  for (const int64_t number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "[" + text + "]";
}

// Why it breaks the promise of nv.aligned, or null. dialect/abi/alignment.py makes the same tests.
inline const char* alignmentProblem(const Buffer& buffer) {
  const size_t rank = buffer.sizes.size();
  const int64_t unit = 128 / std::gcd(buffer.bits, INT64_C(128));  // In elements.
  const int64_t strideLimit = ceildiv(INT64_C(8) << 40, buffer.bits);
  if (!rank) return "has no dimension";
  for (const int64_t size : buffer.sizes) {
    if (size > INT32_MAX) return "has a dimension that is not below 2^31";
  }
  if (buffer.size(rank - 1) % unit) return "has rows that are no multiple of 16 bytes";
  if (buffer.stride(rank - 1) != 1 && !buffer.isEmpty()) return "has a last stride other than 1";
  for (size_t n = 0; n + 1 < rank; ++n) {
    if (buffer.stride(n) % unit || buffer.stride(n) < 0 || buffer.stride(n) >= strideLimit) {
      return "has a stride that is no multiple of 16 bytes from 0 to below 2^40";
    }
  }
  return buffer.address % 16 ? "starts past a multiple of 16 bytes" : nullptr;
}

// Without strides it is row-major. One that is refused is left empty.
inline Buffer laidOut(Status& status, int indexBits, const char* name, int64_t bits,
                      std::vector<int64_t> sizes, std::vector<int64_t> strides) {
  Buffer buffer;
  const bool isRowMajor = strides.empty();
  strides.resize(sizes.size(), 1);
  for (size_t n = sizes.size(); isRowMajor && n > 1; --n) {
    strides[n - 2] = mul(strides[n - 1], sizes[n - 1]);
  }
  buffer.name = name, buffer.bits = bits;
  buffer.sizes = std::move(sizes), buffer.strides = std::move(strides);
  bool isEmpty = false;
  for (const int64_t size : buffer.sizes) {
    isEmpty |= !status.require(size >= 0, "a size is negative: ", name, " has ", size) || !size;
  }
  if (isEmpty) return buffer;
  const int64_t most = min(mostBits / bits, indexBits == 32 ? INT32_MAX : INT64_MAX);
  int64_t below = 0, above = 1;
  for (size_t n = buffer.sizes.size(); n-- > 0;) {
    const int64_t last = buffer.size(n) - 1, stride = buffer.stride(n);
    int64_t& reach = stride < 0 ? below : above;
    const int64_t longest = last ? (most - reach) / last : 0;
    if (!status.require(!last || (-longest <= stride && stride <= longest), name,
                        " reaches too many elements for index_bits=", indexBits)) {
      return buffer;
    }
    reach += last * (stride < 0 ? neg(stride) : stride);
  }
  buffer.low = floorBytes(-below * bits), buffer.high = floorBytes(above * bits + 7);
  return buffer;
}

}  // namespace xdsl_nv_host::support
#endif
