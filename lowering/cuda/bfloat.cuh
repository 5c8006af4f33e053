// Conversions of bf16.

//@ own __float2bfloat
__device__ inline __bfloat __float2bfloat(float x) {
#if NV_SM >= 80
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  const uint32_t bits = std::bit_cast<uint32_t>(x), rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return std::bit_cast<__bfloat>((uint16_t)(x != x ? 0x7fff : rounded >> 16));
#endif
}

//@ own exactBfloat
// For a value that bf16 holds exactly.
__device__ inline __bfloat exactBfloat(float x) {
#if NV_SM >= 80
  uint16_t bits;
  asm("cvt.rz.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  return std::bit_cast<__bfloat>((uint16_t)(std::bit_cast<uint32_t>(x) >> 16));
#endif
}

//@ __bfloat2float
__device__ inline float __bfloat2float(__bfloat x) {
  return std::bit_cast<float>((uint32_t)x.bits << 16);
}

//@ own __double2bfloat
__device__ inline __bfloat __double2bfloat(double x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.bf16.f64 %0, %1;" : "=h"(bits) : "d"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  return __float2bfloat(roundToOdd(x));
#endif
}

//@ own __int2bfloat: int16_t
__device__ inline __bfloat __int2bfloat(int16_t x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.bf16.s16 %0, %1;" : "=h"(bits) : "h"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  return __float2bfloat((float)x);
#endif
}

//@ own __int2bfloat: uint16_t
__device__ inline __bfloat __int2bfloat(uint16_t x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.bf16.u16 %0, %1;" : "=h"(bits) : "h"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  return __float2bfloat((float)x);
#endif
}

//@ own __int2bfloat: int8_t int uint8_t
__device__ inline __bfloat __int2bfloat(int x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.bf16.s32 %0, %1;" : "=h"(bits) : "r"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  return __float2bfloat(roundToOdd(x));
#endif
}

//@ own __int2bfloat: uint32_t unsigned
__device__ inline __bfloat __int2bfloat(uint32_t x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.bf16.u32 %0, %1;" : "=h"(bits) : "r"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  return __float2bfloat(roundToOdd(x));
#endif
}

//@ own __int2bfloat: int64_t
__device__ inline __bfloat __int2bfloat(int64_t x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.bf16.s64 %0, %1;" : "=h"(bits) : "l"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  return __float2bfloat(roundToOdd(x));
#endif
}

//@ own __int2bfloat: uint64_t
__device__ inline __bfloat __int2bfloat(uint64_t x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.bf16.u64 %0, %1;" : "=h"(bits) : "l"(x));
  return std::bit_cast<__bfloat>(bits);
#else
  return __float2bfloat(roundToOdd(x));
#endif
}

//@ own __bfloat2double
__device__ inline double __bfloat2double(__bfloat x) {
#if NV_SM >= 90
  double result;
  asm("cvt.f64.bf16 %0, %1;" : "=d"(result) : "h"(std::bit_cast<uint16_t>(x)));
  return result;
#else
  return __bfloat2float(x);
#endif
}

//@ own __bfloat2int32
__device__ inline int __bfloat2int32(__bfloat x) {
#if NV_SM >= 90
  int result;
  asm("cvt.rzi.s32.bf16 %0, %1;" : "=r"(result) : "h"(std::bit_cast<uint16_t>(x)));
  return result;
#elif NV_CPU
  return saturateCast<int>(__bfloat2float(x));
#else
  return (int)__bfloat2float(x);
#endif
}

//@ own __bfloat2uint32
__device__ inline uint32_t __bfloat2uint32(__bfloat x) {
#if NV_SM >= 90
  uint32_t result;
  asm("cvt.rzi.u32.bf16 %0, %1;" : "=r"(result) : "h"(std::bit_cast<uint16_t>(x)));
  return result;
#elif NV_CPU
  return saturateCast<uint32_t>(__bfloat2float(x));
#else
  return (uint32_t)__bfloat2float(x);
#endif
}

//@ own __bfloat2int
__device__ inline int64_t __bfloat2int(__bfloat x) {
#if NV_SM >= 90
  int64_t result;
  asm("cvt.rzi.s64.bf16 %0, %1;" : "=l"(result) : "h"(std::bit_cast<uint16_t>(x)));
  return result;
#elif NV_CPU
  return saturateCast<int64_t>(__bfloat2float(x));
#else
  return (int64_t)__bfloat2float(x);
#endif
}

//@ own __bfloat2uint
__device__ inline uint64_t __bfloat2uint(__bfloat x) {
#if NV_SM >= 90
  uint64_t result;
  asm("cvt.rzi.u64.bf16 %0, %1;" : "=l"(result) : "h"(std::bit_cast<uint16_t>(x)));
  return result;
#elif NV_CPU
  return saturateCast<uint64_t>(__bfloat2float(x));
#else
  return (uint64_t)__bfloat2float(x);
#endif
}

//@ own __bfloat2index
__device__ inline nvfuser_index_t __bfloat2index(__bfloat x) {
#if NV_INDEX_BITS >= 64
  return __bfloat2int(x);
#else
  return __bfloat2int32(x);
#endif
}

//@ own __bfloat2bool
__device__ inline bool __bfloat2bool(__bfloat x) {
  return (std::bit_cast<uint16_t>(x) & 0x7fff) != 0;
}

//@ own __bool2bfloat
__device__ inline __bfloat __bool2bfloat(bool x) {
  return __int2bfloat((int)x);
}

//@ own __real_then_2bfloat: float
__device__ inline __bfloat __real_then_2bfloat(std::complex<float> z) {
  return __float2bfloat(std::real(z));
}

//@ own __real_then_2bfloat: double
__device__ inline __bfloat __real_then_2bfloat(std::complex<double> z) {
  return __double2bfloat(std::real(z));
}

//@ own __float2bfloatx2
__device__ inline void __float2bfloatx2(const float* in, __bfloat* out) {
#if NV_SM >= 80
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(*(uint32_t*)out) : "f"(in[0]), "f"(in[1]));
#else
  out[0] = __float2bfloat(in[0]);
  out[1] = __float2bfloat(in[1]);
#endif
}

//@ own __bfloat2floatx2
__device__ inline void __bfloat2floatx2(const __bfloat* in, float* out) {
  const uint32_t pair = *(const uint32_t*)in;
  *(uint32_t*)&out[0] = pair << 16;
  *(uint32_t*)&out[1] = pair & 0xffff0000;
}

//@ own __half2bfloat
__device__ inline __bfloat __half2bfloat(__half x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.bf16.f16 %0, %1;" : "=h"(bits) : "h"(std::bit_cast<uint16_t>(x)));
  return std::bit_cast<__bfloat>(bits);
#else
  return __float2bfloat(__half2float(x));
#endif
}

//@ own __bfloat2half
__device__ inline __half __bfloat2half(__bfloat x) {
#if NV_SM >= 90
  uint16_t bits;
  asm("cvt.rn.f16.bf16 %0, %1;" : "=h"(bits) : "h"(std::bit_cast<uint16_t>(x)));
  return std::bit_cast<__half>(bits);
#else
  return __float2half(__bfloat2float(x));
#endif
}
