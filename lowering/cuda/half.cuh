// Conversions of f16. Every GPU has these instructions; the other branches are their CPU twins.

//@ __float2half
__device__ inline __half __float2half(float x) {
#if NV_SM >= 75
  __half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
  return result;
#else
  const uint32_t sign = (std::bit_cast<uint32_t>(x) >> 16) & 0x8000;
  return {(uint16_t)(x != x ? 0x7fff : sign | encodeMagnitude<10, 15, 0x7c00>(x))};
#endif
}

//@ __half2float
__device__ inline float __half2float(__half x) {
#if NV_SM >= 75
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x.bits));
  return result;
#else
  const uint32_t sign = (uint32_t)(x.bits & 0x8000) << 16;
  const uint32_t magnitude = x.bits & 0x7fff;
  const uint32_t rebased = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224u : 112u) << 23);
  const uint32_t subnormal = std::bit_cast<uint32_t>((float)(int)magnitude * 0x1p-24f);
  return std::bit_cast<float>(sign | (magnitude < 0x400 ? subnormal : rebased));
#endif
}

//@ __double2half
__device__ inline __half __double2half(double x) {
#if NV_SM >= 75
  __half result;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(result.bits) : "d"(x));
  return result;
#else
  return __float2half(roundToOdd(x));
#endif
}

//@ __int2half: int16_t
__device__ inline __half __int2half(int16_t x) {
#if NV_SM >= 75
  __half result;
  asm("cvt.rn.f16.s16 %0, %1;" : "=h"(result.bits) : "h"(x));
  return result;
#else
  return __float2half((float)x);
#endif
}

//@ __int2half: uint16_t
__device__ inline __half __int2half(uint16_t x) {
#if NV_SM >= 75
  __half result;
  asm("cvt.rn.f16.u16 %0, %1;" : "=h"(result.bits) : "h"(x));
  return result;
#else
  return __float2half((float)x);
#endif
}

//@ __int2half: int8_t int uint8_t
__device__ inline __half __int2half(int x) {
#if NV_SM >= 75
  __half result;
  asm("cvt.rn.f16.s32 %0, %1;" : "=h"(result.bits) : "r"(x));
  return result;
#else
  return __float2half((float)x);  // Exact wherever the result is finite.
#endif
}

//@ __int2half: uint32_t unsigned
__device__ inline __half __int2half(uint32_t x) {
#if NV_SM >= 75
  __half result;
  asm("cvt.rn.f16.u32 %0, %1;" : "=h"(result.bits) : "r"(x));
  return result;
#else
  return __float2half((float)x);  // Exact wherever the result is finite.
#endif
}

//@ __int2half: int64_t
__device__ inline __half __int2half(int64_t x) {
#if NV_SM >= 75
  __half result;
  asm("cvt.rn.f16.s64 %0, %1;" : "=h"(result.bits) : "l"(x));
  return result;
#else
  return __float2half((float)x);  // Exact wherever the result is finite.
#endif
}

//@ __int2half: uint64_t
__device__ inline __half __int2half(uint64_t x) {
#if NV_SM >= 75
  __half result;
  asm("cvt.rn.f16.u64 %0, %1;" : "=h"(result.bits) : "l"(x));
  return result;
#else
  return __float2half((float)x);  // Exact wherever the result is finite.
#endif
}

//@ __half2double
__device__ inline double __half2double(__half x) {
#if NV_SM >= 75
  double result;
  asm("cvt.f64.f16 %0, %1;" : "=d"(result) : "h"(x.bits));
  return result;
#else
  return __half2float(x);
#endif
}

//@ __half2int32
__device__ inline int __half2int32(__half x) {
#if NV_SM >= 75
  int result;
  asm("cvt.rzi.s32.f16 %0, %1;" : "=r"(result) : "h"(x.bits));
  return result;
#else
  return saturateCast<int>(__half2float(x));
#endif
}

//@ own __half2uint32
__device__ inline uint32_t __half2uint32(__half x) {
#if NV_SM >= 75
  uint32_t result;
  asm("cvt.rzi.u32.f16 %0, %1;" : "=r"(result) : "h"(std::bit_cast<uint16_t>(x)));
  return result;
#else
  return saturateCast<uint32_t>(__half2float(x));
#endif
}

//@ __half2int
__device__ inline int64_t __half2int(__half x) {
#if NV_SM >= 75
  int64_t result;
  asm("cvt.rzi.s64.f16 %0, %1;" : "=l"(result) : "h"(x.bits));
  return result;
#else
  return saturateCast<int64_t>(__half2float(x));
#endif
}

//@ own __half2uint
__device__ inline uint64_t __half2uint(__half x) {
#if NV_SM >= 75
  uint64_t result;
  asm("cvt.rzi.u64.f16 %0, %1;" : "=l"(result) : "h"(std::bit_cast<uint16_t>(x)));
  return result;
#else
  return saturateCast<uint64_t>(__half2float(x));
#endif
}

//@ __half2index
__device__ inline nvfuser_index_t __half2index(__half x) {
#if NV_INDEX_BITS >= 64
  return __half2int(x);
#else
  return __half2int32(x);
#endif
}

//@ __half2bool
__device__ inline bool __half2bool(__half x) {
  return (x.bits & 0x7fff) != 0;
}

//@ __bool2half
__device__ inline __half __bool2half(bool x) {
  return __int2half((int)x);
}

//@ __real_then_2half: float
__device__ inline __half __real_then_2half(std::complex<float> z) {
  return __float2half(z.re);
}

//@ __real_then_2half: double
__device__ inline __half __real_then_2half(std::complex<double> z) {
  return __double2half(z.re);
}

//@ own __float2halfx2
__device__ inline void __float2halfx2(const float* in, __half* out) {
#if NV_SM >= 80
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(*(uint32_t*)out) : "f"(in[0]), "f"(in[1]));
#else
  out[0] = __float2half(in[0]);
  out[1] = __float2half(in[1]);
#endif
}

//@ own __half2floatx2
__device__ inline void __half2floatx2(const __half* in, float* out) {
#if NV_SM >= 75
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
      : "=f"(out[0]), "=f"(out[1]) : "r"(*(const uint32_t*)in));
#else
  out[0] = __half2float(in[0]);
  out[1] = __half2float(in[1]);
#endif
}
