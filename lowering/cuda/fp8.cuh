// Conversions of fp8. The hardware converts pairs only, and always saturates.

//@ own __float2e4m3
__device__ inline __e4m3 __float2e4m3(float x) {
#if NV_SM >= 89
  uint16_t pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, 0f00000000, %1;" : "=h"(pair) : "f"(x));
  return std::bit_cast<__e4m3>((uint8_t)pair);
#else
  const uint32_t sign = (std::bit_cast<uint32_t>(x) >> 24) & 0x80;
  const uint32_t code = x != x ? 0x7f : sign | encodeMagnitude<3, 7, 0x7e>(x);
  return std::bit_cast<__e4m3>((uint8_t)code);
#endif
}

//@ own __double2e4m3
__device__ inline __e4m3 __double2e4m3(double x) {
  return __float2e4m3(roundToOdd(x));
}

//@ own __half2e4m3
__device__ inline __e4m3 __half2e4m3(__half x) {
#if NV_SM >= 89
  uint16_t pair;
  asm("cvt.rn.satfinite.e4m3x2.f16x2 %0, %1;"
      : "=h"(pair) : "r"((uint32_t)std::bit_cast<uint16_t>(x)));
  return std::bit_cast<__e4m3>((uint8_t)pair);
#else
  return __float2e4m3(__half2float(x));
#endif
}

//@ own __bfloat2e4m3
__device__ inline __e4m3 __bfloat2e4m3(__bfloat x) {
  return __float2e4m3(__bfloat2float(x));
}

//@ own __float2e4m3_ieee
// 464 is the tie above the largest value, and goes to its even code. The next code is NaN.
__device__ inline __e4m3 __float2e4m3_ieee(float x) {
  const uint8_t saturated = std::bit_cast<uint8_t>(__float2e4m3(x));
  return std::bit_cast<__e4m3>((uint8_t)(saturated + (::fabsf(x) > 464.0f)));
}

//@ own __e4m32half
__device__ inline __half __e4m32half(__e4m3 x) {
#if NV_SM >= 89
  uint32_t pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((uint16_t)std::bit_cast<uint8_t>(x)));
  return std::bit_cast<__half>((uint16_t)pair);
#else
  // As f16, these bits are 2^8 too small, subnormals included.
  const uint32_t code = std::bit_cast<uint8_t>(x);
  const __half shifted = std::bit_cast<__half>((uint16_t)((code & 0x80) << 8 | (code & 0x7f) << 7));
  const __half nan = std::bit_cast<__half>((uint16_t)0x7fff);
  return (code & 0x7f) == 0x7f ? nan : __float2half(__half2float(shifted) * 256.0f);
#endif
}

//@ own __e4m32float
__device__ inline float __e4m32float(__e4m3 x) {
  return __half2float(__e4m32half(x));
}

//@ own __e4m32double
__device__ inline double __e4m32double(__e4m3 x) {
  return __half2double(__e4m32half(x));
}

//@ own __e4m32bfloat
__device__ inline __bfloat __e4m32bfloat(__e4m3 x) {
  return exactBfloat(__e4m32float(x));
}

//@ own __float2e4m3x2
__device__ inline void __float2e4m3x2(const float* in, __e4m3* out) {
#if NV_SM >= 89
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(*(uint16_t*)out) : "f"(in[0]), "f"(in[1]));
#else
  out[0] = __float2e4m3(in[0]);
  out[1] = __float2e4m3(in[1]);
#endif
}

//@ own __half2e4m3x2
__device__ inline void __half2e4m3x2(const __half* in, __e4m3* out) {
#if NV_SM >= 89
  asm("cvt.rn.satfinite.e4m3x2.f16x2 %0, %1;" : "=h"(*(uint16_t*)out) : "r"(*(const uint32_t*)in));
#else
  out[0] = __half2e4m3(in[0]);
  out[1] = __half2e4m3(in[1]);
#endif
}

//@ own __e4m32halfx2
__device__ inline void __e4m32halfx2(const __e4m3* in, __half* out) {
#if NV_SM >= 89
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(*(uint32_t*)out) : "h"(*(const uint16_t*)in));
#else
  out[0] = __e4m32half(in[0]);
  out[1] = __e4m32half(in[1]);
#endif
}

//@ own __float2e5m2
__device__ inline __e5m2 __float2e5m2(float x) {
#if NV_SM >= 89
  uint16_t pair;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, 0f00000000, %1;" : "=h"(pair) : "f"(x));
  return std::bit_cast<__e5m2>((uint8_t)pair);
#else
  const uint32_t sign = (std::bit_cast<uint32_t>(x) >> 24) & 0x80;
  const uint32_t code = x != x ? 0x7f : sign | encodeMagnitude<2, 15, 0x7b>(x);
  return std::bit_cast<__e5m2>((uint8_t)code);
#endif
}

//@ own __double2e5m2
__device__ inline __e5m2 __double2e5m2(double x) {
  return __float2e5m2(roundToOdd(x));
}

//@ own __half2e5m2
__device__ inline __e5m2 __half2e5m2(__half x) {
#if NV_SM >= 89
  uint16_t pair;
  asm("cvt.rn.satfinite.e5m2x2.f16x2 %0, %1;"
      : "=h"(pair) : "r"((uint32_t)std::bit_cast<uint16_t>(x)));
  return std::bit_cast<__e5m2>((uint8_t)pair);
#else
  return __float2e5m2(__half2float(x));
#endif
}

//@ own __bfloat2e5m2
__device__ inline __e5m2 __bfloat2e5m2(__bfloat x) {
  return __float2e5m2(__bfloat2float(x));
}

//@ own __float2e5m2_ieee
// 61440 is the tie above the largest value, whose code is odd. The next code is infinity.
__device__ inline __e5m2 __float2e5m2_ieee(float x) {
  const uint8_t saturated = std::bit_cast<uint8_t>(__float2e5m2(x));
  return std::bit_cast<__e5m2>((uint8_t)(saturated + (::fabsf(x) >= 61440.0f)));
}

//@ own __e5m22half
__device__ inline __half __e5m22half(__e5m2 x) {
#if NV_SM >= 89
  uint32_t pair;
  asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(pair) : "h"((uint16_t)std::bit_cast<uint8_t>(x)));
  return std::bit_cast<__half>((uint16_t)pair);
#else
  return std::bit_cast<__half>((uint16_t)(std::bit_cast<uint8_t>(x) << 8));
#endif
}

//@ own __e5m22float
__device__ inline float __e5m22float(__e5m2 x) {
  return __half2float(__e5m22half(x));
}

//@ own __e5m22double
__device__ inline double __e5m22double(__e5m2 x) {
  return __half2double(__e5m22half(x));
}

//@ own __e5m22bfloat
__device__ inline __bfloat __e5m22bfloat(__e5m2 x) {
  return exactBfloat(__e5m22float(x));
}

//@ own __float2e5m2x2
__device__ inline void __float2e5m2x2(const float* in, __e5m2* out) {
#if NV_SM >= 89
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(*(uint16_t*)out) : "f"(in[0]), "f"(in[1]));
#else
  out[0] = __float2e5m2(in[0]);
  out[1] = __float2e5m2(in[1]);
#endif
}

//@ own __half2e5m2x2
__device__ inline void __half2e5m2x2(const __half* in, __e5m2* out) {
#if NV_SM >= 89
  asm("cvt.rn.satfinite.e5m2x2.f16x2 %0, %1;" : "=h"(*(uint16_t*)out) : "r"(*(const uint32_t*)in));
#else
  out[0] = __half2e5m2(in[0]);
  out[1] = __half2e5m2(in[1]);
#endif
}

//@ own __e5m22halfx2
__device__ inline void __e5m22halfx2(const __e5m2* in, __half* out) {
#if NV_SM >= 89
  asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(*(uint32_t*)out) : "h"(*(const uint16_t*)in));
#else
  out[0] = __e5m22half(in[0]);
  out[1] = __e5m22half(in[1]);
#endif
}
