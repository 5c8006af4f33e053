// PTX's integer instructions that are no single C++ operator.
#pragma once
#include "../machine.cuh"

// For what is worth more compiled once than inlined thousands of times.
#define NV_CALLED __attribute__((noinline)) inline

namespace __cpu::ptx {

using u8 = unsigned char;
using u16 = unsigned short;
using u128 = unsigned __int128;
using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long long;
using s128 = __int128;

template <typename T>
constexpr u32 widthOf = 8 * sizeof(T);
template <typename T>
constexpr bool isSigned = (T)-1 < 0;

constexpr u64 lowBits(u32 count) { return count < 64 ? (1ULL << count) - 1 : ~0ULL; }

template <typename T>
inline T least(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
inline T greatest(T a, T b) {
  return a > b ? a : b;
}

inline s128 clamped(s128 x, int bits, bool hasSign) {
  const s128 high = lowBits(bits - hasSign);
  return greatest(least(x, high), hasSign ? -high - 1 : 0);
}

// PTX leaves division by zero open. All ones is what NVIDIA's GPUs are reported to give.
template <typename T>
inline T divide(T a, T b) {
  return !b ? (T)-1 : isSigned<T> && b == (T)-1 ? (T)-a : a / b;
}

template <typename T>
inline T modulo(T a, T b) {
  return !b ? (T)-1 : isSigned<T> && b == (T)-1 ? 0 : a % b;
}

template <typename T>
inline T shiftLeft(T x, u32 count) {
  return count < widthOf<T> ? x << count : 0;
}

template <typename T>
inline T shiftRight(T x, u32 count) {
  return count < widthOf<T> ? x >> count : x < 0 ? (T)-1 : 0;
}

inline u32 funnelShift(u32 low, u32 high, u32 count, bool isLeft, bool clamps) {
  const u64 both = (u64)high << 32 | low;
  count = clamps ? least(count, 32U) : count % 32;
  return isLeft ? both << count >> 32 : both >> count;
}

inline u32 leadingZeros(u64 x, u32 width) { return x ? __builtin_clzll(x) + width - 64 : width; }

template <typename T>
inline u32 findBit(T x, bool givesShift) {
  const u32 zeros = leadingZeros(x < 0 ? ~x : x, widthOf<T>);
  return zeros == widthOf<T> ? ~0U : givesShift ? zeros : widthOf<T> - 1 - zeros;
}

NV_CALLED u64 reverseBits(u64 x, u32 width) {
  u64 reversed = 0;
  for (u32 n = 0; n < width; ++n) reversed = reversed << 1 | (x >> n & 1);
  return reversed;
}

template <typename T>
inline T extractBits(T x, u8 start, u8 length) {
  const u64 field = lowBits(length), bits = shiftRight(x, start) & field;
  return isSigned<T> && length && shiftRight(x, start + length - 1) & 1 ? bits | ~field : bits;
}

template <typename T>
inline T insertBits(T field, T x, u8 start, u8 length) {
  const T mask = shiftLeft<T>(lowBits(length), start);
  return (x & ~mask) | (shiftLeft(field, start) & mask);
}

inline u32 lookUp(u32 a, u32 b, u32 c, u32 table) {
  const auto row = [&](int n) {
    return table >> n & 1 ? (n & 4 ? a : ~a) & (n & 2 ? b : ~b) & (n & 1 ? c : ~c) : 0;
  };
  return row(0) | row(1) | row(2) | row(3) | row(4) | row(5) | row(6) | row(7);
}

NV_CALLED u32 permute(u32 a, u32 b, u32 selectors) {
  const u64 bytes = (u64)b << 32 | a;
  u32 result = 0;
  for (int n = 0; n < 4; ++n, selectors >>= 4) {
    const s8 byte = bytes >> 8 * (selectors & 7);
    result |= (u32)(u8)(selectors & 8 ? byte >> 7 : byte) << 8 * n;
  }
  return result;
}

template <typename A, typename B>
inline u32 dotProduct(u32 a, u32 b, u32 sum) {
  for (u32 n = 0; n < 4 / sizeof(A); ++n) sum += (A)(a >> widthOf<A> * n) * (B)(b >> 8 * n);
  return sum;
}

}  // namespace __cpu::ptx
