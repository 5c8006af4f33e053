// PTX's arithmetic and conversions. Registers hold bits; f32 is computed in float, and the other
// formats in double.
#pragma once
#include <fenv.h>

#include "../formats.cuh"
#include "integers.cuh"

namespace __cpu::ptx {

inline float asFloat(u32 bits) { return bitCast<float>(bits); }
inline double asDouble(u64 bits) { return bitCast<double>(bits); }

// A GPU's f32 arithmetic gives one NaN, whatever went in.
inline u32 bitsOf(float x) { return x != x ? 0x7fffffff : bitCast<u32>(x); }
inline u64 bitsOf(double x) { return bitCast<u64>(x); }

template <const Format& format>
NV_CALLED double decode(u32 code) {
  return format.decode(code);
}

template <const Format& format, Rounding rounding = rn, bool saturates = false>
NV_CALLED u32 encode(double x) {
  return format.encode(x, rounding, saturates);
}

inline double decodeScale(u8 code) { return code == 255 ? __builtin_nan("") : powerOfTwo(code - 127); }

// ue8m0 has only an exponent, which stands for 2^-127 at the least.
NV_CALLED u32 encodeScale(double x, Rounding rounding, bool saturates) {
  if (x != x) return 255;
  const u64 bits = bitsOf(greatest(__builtin_fabs(x), 0x1p-127));
  const u64 code = (bits >> 52) - 1023 + 127 + (rounding == rp && bits << 12);
  return least<u64>(code, saturates ? 254 : 255);
}

// Subnormals become zeros of the same sign.
template <typename Bits>
inline Bits flush(Bits bits, Bits exponent) {
  return bits & exponent ? bits : bits & (Bits)1 << (widthOf<Bits> - 1);
}

template <typename T>
inline T saturate(T x) {
  return x > 0 ? least<T>(x, 1) : 0;
}

template <typename T>
inline T rectify(T x) {
  return x <= 0 ? 0 : x;
}

template <bool isMax, bool keepsNan, typename T>
NV_CALLED T extremum(T a, T b) {
  if (a != a || b != b) return keepsNan ? a + b : a != a ? b : a;
  return (a == b ? !__builtin_signbit(a) : a > b) == isMax ? a : b;
}

inline float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline float root(float x) { return __builtin_sqrtf(x); }
inline double root(double x) { return __builtin_sqrt(x); }

// The compiler must not move the arithmetic out from between the changes of mode.
template <typename T>
inline T pinned(T x) {
  asm volatile("" : "+m"(x) : : "memory");
  return x;
}

template <typename Result, typename... T>
NV_CALLED Result directed(Rounding rounding, Result (*operation)(T...), T... operands) {
  fesetround(rounding == rz ? FE_TOWARDZERO : rounding == rm ? FE_DOWNWARD : FE_UPWARD);
  const Result result = pinned(operation(pinned(operands)...));
  fesetround(FE_TONEAREST);
  return result;
}

template <typename T>
inline T sum(T a, T b) {
  return a + b;
}
template <typename T>
inline T difference(T a, T b) {
  return a - b;
}
template <typename T>
inline T product(T a, T b) {
  return a * b;
}
template <typename T>
inline T quotient(T a, T b) {
  return a / b;
}
template <typename T>
inline T reciprocal(T x) {
  return 1 / x;
}
template <typename T>
inline T converted(T x) {
  return x;
}
template <typename Integer>
inline double toDouble(Integer x) {
  return x;
}

// An inexact result gets an odd last bit, so that rounding it again is as good as rounding once.
inline double toOdd(double nearest, double error) {
  const u64 bits = bitsOf(nearest);
  if (!error || error != error || bits & 1) return nearest;
  return asDouble((error > 0) == (nearest > 0) ? bits + 1 : bits - 1);
}

// For factors whose product is exact in double.
NV_CALLED double fusedToOdd(double a, double b, double c) {
  const double product = a * b, nearest = product + c, part = nearest - product;
  return toOdd(nearest, (product - (nearest - part)) + (c - part));
}

template <typename Integer>
NV_CALLED double integerToOdd(Integer x) {
  return toOdd(x, (s64)((s128)x - (s128)(double)x));
}

NV_CALLED double roundToIntegral(double x, Rounding rounding) {
  if (rounding == rn) return __builtin_nearbyint(x);
  return rounding == rz ? __builtin_trunc(x) : rounding == rm ? __builtin_floor(x) : __builtin_ceil(x);
}

template <typename Integer>
NV_CALLED Integer toInteger(double x, Rounding rounding, bool isFromDouble) {
  constexpr u32 width = widthOf<Integer>;
  if (x != x) return isFromDouble || width == 64 ? 1ULL << (width - 1) : 0;
  const double whole = roundToIntegral(greatest(least(x, 0x1p64), -0x1p64), rounding);
  return clamped((s128)whole, width, isSigned<Integer>);
}

// As PTX documents it, a divisor above 2^126 gives 0.
inline float approximateQuotient(float a, float b) {
  return __builtin_fabsf(b) > 0x1p126f ? a * __builtin_copysignf(0, b) : a / b;
}

}  // namespace __cpu::ptx
