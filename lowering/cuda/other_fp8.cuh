// Conversions of the fnuz formats, which no NVIDIA GPU has, and of the e8m0 scale.

//@ own encodeFnuz
// The code of -0 is NaN, and is also the next after the largest value.
template <int MantissaBits, int Bias, uint32_t Limit>
__device__ inline uint8_t encodeFnuz(float x) {
  const uint32_t magnitude = encodeMagnitude<MantissaBits, Bias, Limit>(x);
  const uint32_t sign = magnitude ? (std::bit_cast<uint32_t>(x) >> 24) & 0x80 : 0;
  return (uint8_t)(x != x ? 0x80 : sign | magnitude);
}

//@ own decodeFnuz
template <int MantissaBits, int Bias>
__device__ inline float decodeFnuz(uint32_t code) {
  const uint32_t magnitude = code & 0x7f;
  const uint32_t normal = (magnitude << (23 - MantissaBits)) + ((127 - Bias) << 23);
  // A subnormal is twice the normal of the same bits, less the leading one that it does not have.
  const float subnormal = 2 * std::bit_cast<float>(normal) - 2.0f / (1 << Bias);
  const uint32_t bits = magnitude >> MantissaBits ? normal : std::bit_cast<uint32_t>(subnormal);
  return std::bit_cast<float>(code == 0x80 ? 0x7fffffff : bits | (code & 0x80) << 24);
}

//@ own __float2e4m3fnuz
__device__ inline __e4m3fnuz __float2e4m3fnuz(float x) {
  return {encodeFnuz<3, 8, 0x7f>(x)};
}

//@ own __float2e4m3fnuz_ieee
__device__ inline __e4m3fnuz __float2e4m3fnuz_ieee(float x) {
  return {encodeFnuz<3, 8, 0x80>(x)};
}

//@ own __e4m3fnuz2float
__device__ inline float __e4m3fnuz2float(__e4m3fnuz x) {
  return decodeFnuz<3, 8>(x.bits);
}

//@ own __float2e5m2fnuz
__device__ inline __e5m2fnuz __float2e5m2fnuz(float x) {
  return {encodeFnuz<2, 16, 0x7f>(x)};
}

//@ own __float2e5m2fnuz_ieee
__device__ inline __e5m2fnuz __float2e5m2fnuz_ieee(float x) {
  return {encodeFnuz<2, 16, 0x80>(x)};
}

//@ own __e5m2fnuz2float
__device__ inline float __e5m2fnuz2float(__e5m2fnuz x) {
  return decodeFnuz<2, 16>(x.bits);
}

//@ own encodeExponent
// The exponent of |x|, once `Carry` is added to its mantissa.
template <uint32_t Carry, uint32_t Limit>
__device__ inline __e8m0 encodeExponent(float x) {
  const uint32_t bits = std::bit_cast<uint32_t>(x) & 0x7fffffff;
  // The smallest value, 2^-127, is subnormal: its mantissa starts one bit lower.
  const uint32_t code = bits >> 23 ? (bits + Carry) >> 23 : (bits + (Carry >> 1)) >> 23;
  return {(uint8_t)(x != x ? 0xff : code < Limit ? code : Limit)};
}

//@ own __float2e8m0
__device__ inline __e8m0 __float2e8m0(float x) {
#if NV_SM_SPECIFIC >= 100
  uint16_t pair;
  asm("cvt.rp.satfinite.ue8m0x2.f32 %0, 0f00000000, %1;" : "=h"(pair) : "f"(::fabsf(x)));
  return {(uint8_t)pair};
#else
  return encodeExponent<0x7fffff, 0xfe>(x);
#endif
}

//@ own __float2e8m0_down
__device__ inline __e8m0 __float2e8m0_down(float x) {
#if NV_SM_SPECIFIC >= 100
  uint16_t pair;
  asm("cvt.rz.satfinite.ue8m0x2.f32 %0, 0f00000000, %1;" : "=h"(pair) : "f"(::fabsf(x)));
  return {(uint8_t)pair};
#else
  return encodeExponent<0, 0xfe>(x);
#endif
}

//@ own __float2e8m0_nearest
__device__ inline __e8m0 __float2e8m0_nearest(float x) {
  return encodeExponent<0x400000, 0xfe>(x);
}

//@ own __float2e8m0_ieee
__device__ inline __e8m0 __float2e8m0_ieee(float x) {
  return encodeExponent<0x7fffff, 0xff>(x);
}

//@ own __e8m02float
__device__ inline float __e8m02float(__e8m0 x) {
#if NV_SM_SPECIFIC >= 100
  uint32_t pair;
  asm("cvt.rn.bf16x2.ue8m0x2 %0, %1;" : "=r"(pair) : "h"((uint16_t)x.bits));
  return std::bit_cast<float>(pair << 16);
#else
  // The top mantissa bit makes 0 into 2^-127, and infinity into NaN.
  const uint32_t isEnd = x.bits == 0 || x.bits == 0xff;
  return std::bit_cast<float>((uint32_t)x.bits << 23 | isEnd << 22);
#endif
}
