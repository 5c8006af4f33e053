// Conversions of fp6, fp4 and int4. A pair of lanes is one number, the first in its low bits.

//@ own fusedHalves
// a * b + c in each of two f16 lanes. Every use is exact.
__device__ inline uint32_t fusedHalves(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result = 0;
#if NV_SM >= 75
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
#else
  for (int at = 0; at < 32; at += 16) {
    const auto lane = [=](uint32_t pair) {
      return __half2float(std::bit_cast<__half>((uint16_t)(pair >> at)));
    };
    result |= (uint32_t)std::bit_cast<uint16_t>(__float2half(lane(a) * lane(b) + lane(c))) << at;
  }
#endif
  return result;
}

//@ own encodeFinite
// The nearest code of a format that has neither infinity nor NaN.
template <int ExponentBits, int MantissaBits>
__device__ inline uint32_t encodeFinite(float x) {
  constexpr int bias = (1 << (ExponentBits - 1)) - 1, dropped = 23 - MantissaBits;
  constexpr int magnitudeBits = ExponentBits + MantissaBits;
  constexpr float largest = (2 - 1.0f / (1 << MantissaBits)) * (2 << bias);
#if NV_CPU
  x = x == x ? x : largest;  // Unlike CUDA's fminf, C's does not skip a signalling NaN.
#endif
  const float inside = ::fmaxf(::fminf(x, largest), -largest);  // NaN becomes the largest.
  const float normal = ::fmaxf(::fabsf(inside), 2.0f / (1 << bias));
  const float binade = std::bit_cast<float>(std::bit_cast<uint32_t>(normal) & 0x7f800000);
  // The last bit of this multiple of the binade is worth one step, so the adder does the rounding.
  // The steps that it already holds cancel the exponents' bias below.
  constexpr uint32_t steps = (0u - ((128 - bias + dropped) << MantissaBits)) % (1 << magnitudeBits);
  constexpr float factor = (float)((1 << 23) + steps) / (1 << MantissaBits);
  const uint32_t sum = std::bit_cast<uint32_t>(binade * factor + ::fabsf(inside));
  const uint32_t magnitude = (sum + (sum >> dropped)) & ((1 << magnitudeBits) - 1);
  return magnitude | (std::bit_cast<uint32_t>(inside) >> 31) << magnitudeBits;
}

//@ own decodeFinitePair
// In place as f16, the bits are too small by a power of two, subnormals included.
template <int ExponentBits, int MantissaBits>
__device__ inline uint32_t decodeFinitePair(uint32_t pair) {
  constexpr int width = 1 + ExponentBits + MantissaBits, bias = (1 << (ExponentBits - 1)) - 1;
  constexpr uint32_t both = 0x10001, sign = 1 << (width - 1);
  const uint32_t apart = pair | pair << (16 - width);
  const uint32_t magnitudes = (apart & (sign - 1) * both) << (10 - MantissaBits);
  const uint32_t signs = (apart & sign * both) << (16 - width);
  return fusedHalves(signs | magnitudes, ((30 - bias) << 10) * both, 0x8000 * both);
}

//@ own __float2e2m3
__device__ inline __e2m3 __float2e2m3(float x) {
#if NV_SM_SPECIFIC >= 100
  uint16_t bytes;
  asm("cvt.rn.satfinite.e2m3x2.f32 %0, 0f00000000, %1;" : "=h"(bytes) : "f"(x));
  return {(uint8_t)bytes};
#else
  return {(uint8_t)encodeFinite<2, 3>(x)};
#endif
}

//@ own __float2e2m3x2
template <typename Pair>
__device__ inline void __float2e2m3x2(const float* in, Pair out) {
#if NV_SM_SPECIFIC >= 100
  uint16_t bytes;
  asm("cvt.rn.satfinite.e2m3x2.f32 %0, %2, %1;" : "=h"(bytes) : "f"(in[0]), "f"(in[1]));
  out = (bytes & 0x3f) | (bytes >> 8) << 6;
#else
  out = encodeFinite<2, 3>(in[0]) | encodeFinite<2, 3>(in[1]) << 6;
#endif
}

//@ own __e2m32halfx2
__device__ inline void __e2m32halfx2(uint32_t in, __half* out) {
#if NV_SM_SPECIFIC >= 100
  const uint16_t bytes = (uint16_t)((in & 0x3f) | (in >> 6) << 8);
  asm("cvt.rn.f16x2.e2m3x2 %0, %1;" : "=r"(*(uint32_t*)out) : "h"(bytes));
#else
  *(uint32_t*)out = decodeFinitePair<2, 3>(in);
#endif
}

//@ own __e2m32half
__device__ inline __half __e2m32half(__e2m3 x) {
  uint32_t pair;
  __e2m32halfx2(x.bits, (__half*)&pair);
  return std::bit_cast<__half>((uint16_t)pair);
}

//@ own __float2e3m2
__device__ inline __e3m2 __float2e3m2(float x) {
#if NV_SM_SPECIFIC >= 100
  uint16_t bytes;
  asm("cvt.rn.satfinite.e3m2x2.f32 %0, 0f00000000, %1;" : "=h"(bytes) : "f"(x));
  return {(uint8_t)bytes};
#else
  return {(uint8_t)encodeFinite<3, 2>(x)};
#endif
}

//@ own __float2e3m2x2
template <typename Pair>
__device__ inline void __float2e3m2x2(const float* in, Pair out) {
#if NV_SM_SPECIFIC >= 100
  uint16_t bytes;
  asm("cvt.rn.satfinite.e3m2x2.f32 %0, %2, %1;" : "=h"(bytes) : "f"(in[0]), "f"(in[1]));
  out = (bytes & 0x3f) | (bytes >> 8) << 6;
#else
  out = encodeFinite<3, 2>(in[0]) | encodeFinite<3, 2>(in[1]) << 6;
#endif
}

//@ own __e3m22halfx2
__device__ inline void __e3m22halfx2(uint32_t in, __half* out) {
#if NV_SM_SPECIFIC >= 100
  const uint16_t bytes = (uint16_t)((in & 0x3f) | (in >> 6) << 8);
  asm("cvt.rn.f16x2.e3m2x2 %0, %1;" : "=r"(*(uint32_t*)out) : "h"(bytes));
#else
  *(uint32_t*)out = decodeFinitePair<3, 2>(in);
#endif
}

//@ own __e3m22half
__device__ inline __half __e3m22half(__e3m2 x) {
  uint32_t pair;
  __e3m22halfx2(x.bits, (__half*)&pair);
  return std::bit_cast<__half>((uint16_t)pair);
}

//@ own __float2e2m1
__device__ inline __e2m1 __float2e2m1(float x) {
#if NV_SM_SPECIFIC >= 100
  uint32_t pair;
  asm("{ .reg .b8 b; cvt.rn.satfinite.e2m1x2.f32 b, 0f00000000, %1; cvt.u32.u8 %0, b; }"
      : "=r"(pair) : "f"(x));
  return {(uint8_t)pair};
#else
  return {(uint8_t)encodeFinite<2, 1>(x)};
#endif
}

//@ own __float2e2m1x2
template <typename Pair>
__device__ inline void __float2e2m1x2(const float* in, Pair out) {
#if NV_SM_SPECIFIC >= 100
  uint32_t pair;
  asm("{ .reg .b8 b; cvt.rn.satfinite.e2m1x2.f32 b, %2, %1; cvt.u32.u8 %0, b; }"
      : "=r"(pair) : "f"(in[0]), "f"(in[1]));
  out = pair;
#else
  out = encodeFinite<2, 1>(in[0]) | encodeFinite<2, 1>(in[1]) << 4;
#endif
}

//@ own __e2m12halfx2
__device__ inline void __e2m12halfx2(uint32_t in, __half* out) {
#if NV_SM_SPECIFIC >= 100
  asm("{ .reg .b8 b; cvt.u8.u32 b, %1; cvt.rn.f16x2.e2m1x2 %0, b; }"
      : "=r"(*(uint32_t*)out) : "r"(in));
#else
  *(uint32_t*)out = decodeFinitePair<2, 1>(in);
#endif
}

//@ own __e2m12half
__device__ inline __half __e2m12half(__e2m1 x) {
  uint32_t pair;
  __e2m12halfx2(x.bits, (__half*)&pair);
  return std::bit_cast<__half>((uint16_t)pair);
}

//@ own __int2int4
__device__ inline __int4 __int2int4(int x) {
  return {(uint8_t)(x & 15)};
}

//@ own __int2int4_saturate
__device__ inline __int4 __int2int4_saturate(int x) {
  return __int2int4(x < -8 ? -8 : x > 7 ? 7 : x);
}

//@ own __int42int32
__device__ inline int __int42int32(__int4 x) {
  return (int)(int8_t)(x.bits << 4) >> 4;
}

//@ own __int42halfx2
// From 1024, an f16 counts in ones, so the lanes become 1032 more than their values.
__device__ inline void __int42halfx2(uint32_t in, __half* out) {
  *(uint32_t*)out =
      fusedHalves(((in | in << 12) & 0x000f000f) ^ 0x64086408, 0x3c003c00, 0xe408e408);
}

//@ own __int2uint4
__device__ inline __uint4 __int2uint4(int x) {
  return {(uint8_t)(x & 15)};
}

//@ own __int2uint4_saturate
__device__ inline __uint4 __int2uint4_saturate(int x) {
  return __int2uint4(x < 0 ? 0 : x > 15 ? 15 : x);
}

//@ own __uint42int32
__device__ inline int __uint42int32(__uint4 x) {
  return x.bits & 15;
}

//@ own __uint42halfx2
// From 1024, an f16 counts in ones, so the lanes become 1024 more than their values.
__device__ inline void __uint42halfx2(uint32_t in, __half* out) {
  *(uint32_t*)out =
      fusedHalves(((in | in << 12) & 0x000f000f) ^ 0x64006400, 0x3c003c00, 0xe400e400);
}
