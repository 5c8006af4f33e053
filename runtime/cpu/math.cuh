// The functions of CUDA's math library that C's lacks, or defines otherwise.
#pragma once
#include <math.h>

namespace __cpu {

// C leaves the order of the zeros open, and does not skip a signalling NaN.
template <typename T>
inline T fmax(T a, T b) {
  return b != b || a > b || (a == b && __builtin_signbit(b)) ? a : b;
}

template <typename T>
inline T fmin(T a, T b) {
  return b != b || a < b || (a == b && __builtin_signbit(a)) ? a : b;
}

constexpr long double pi = 3.14159265358979323846264338327950288L;

// Reducing the argument first is exact, and keeps results near a zero accurate.
inline long double sinPi(long double x) {
  const long double whole = nearbyintl(x), sine = sinl(pi * (x - whole));
  return fmodl(whole, 2) == 0 ? sine : -sine;
}

// Solves erfc(x) = y for y in (0, 1/2]. Its logarithm is concave, so Newton's steps close in.
inline long double tailInverse(long double y) {
  long double x = sqrtl(-logl(y));
  for (int step = 0; step < 8; ++step) {
    const long double tail = erfcl(x);
    x += logl(tail / y) * tail * expl(x * x) * sqrtl(pi) / 2;
  }
  return x;
}

inline long double erfInverse(long double y) {
  const long double size = fabsl(y);
  if (!(size < 1)) return size == 1 ? y * INFINITY : NAN;
  if (size >= 0.5) return copysignl(tailInverse(1 - size), y);
  long double x = size;
  for (int step = 0; step < 5; ++step) x -= (erfl(x) - size) * expl(x * x) * sqrtl(pi) / 2;
  return copysignl(x, y);
}

inline long double erfcInverse(long double y) {
  return y > 0 && y < 0.5 ? tailInverse(y) : y < 0 ? NAN : erfInverse(1 - y);
}

template <typename T>
inline float truncated(T x) {
  const float nearest = (float)x;
  return fabsl(nearest) > fabsl((long double)x) ? nextafterf(nearest, 0) : nearest;
}

template <typename T>
inline T rsqrtOf(T x) {
  return (T)(1 / sqrtl(x));
}
template <typename T>
inline T sinPiOf(T x) {
  return (T)sinPi(x);
}
template <typename T>
inline T cosPiOf(T x) {
  return (T)sinPi(0.5L - x);
}
template <typename T>
inline T erfInverseOf(T x) {
  return (T)erfInverse(x);
}
template <typename T>
inline T erfcInverseOf(T x) {
  return (T)erfcInverse(x);
}

// As CUDA documents it, a divisor above 2^126 gives 0.
inline float fastDivide(float a, float b) {
  return fabsf(b) > 0x1p126f ? a * copysignf(0, b) : a / b;
}

}  // namespace __cpu

// Macros, since some C libraries declare these names.
#define rsqrt(...) __cpu::rsqrtOf<double>(__VA_ARGS__)
#define rsqrtf(...) __cpu::rsqrtOf<float>(__VA_ARGS__)
#define sinpi(...) __cpu::sinPiOf<double>(__VA_ARGS__)
#define sinpif(...) __cpu::sinPiOf<float>(__VA_ARGS__)
#define cospi(...) __cpu::cosPiOf<double>(__VA_ARGS__)
#define cospif(...) __cpu::cosPiOf<float>(__VA_ARGS__)
#define erfinv(...) __cpu::erfInverseOf<double>(__VA_ARGS__)
#define erfinvf(...) __cpu::erfInverseOf<float>(__VA_ARGS__)
#define erfcinv(...) __cpu::erfcInverseOf<double>(__VA_ARGS__)
#define erfcinvf(...) __cpu::erfcInverseOf<float>(__VA_ARGS__)
#define __expf ::expf
#define __logf ::logf
#define __log2f ::log2f
#define __log10f ::log10f
#define __fdividef __cpu::fastDivide
#define __double2float_rz __cpu::truncated
#define __int2float_rz __cpu::truncated
#define __uint2float_rz __cpu::truncated
#define __ll2float_rz __cpu::truncated
#define __ull2float_rz __cpu::truncated
