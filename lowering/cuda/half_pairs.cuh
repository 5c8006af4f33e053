// Arithmetic on two lanes of f16 or bf16. f32 has more than twice their precision, so rounding once
// gives the same bits as going through it. `.rn` keeps ptxas from fusing a product and a sum.

//@ own pairAt
__device__ inline uint32_t pairAt(const void* lanes) {
  return *(const uint32_t*)lanes;
}

//@ own __add_halfx2
__device__ inline void __add_halfx2(const __half* a, const __half* b, __half* out) {
#if NV_SM >= 75
  asm("add.rn.f16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) out[i] = __float2half(__half2float(a[i]) + __half2float(b[i]));
#endif
}

//@ own __sub_halfx2
__device__ inline void __sub_halfx2(const __half* a, const __half* b, __half* out) {
#if NV_SM >= 75
  asm("sub.rn.f16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) out[i] = __float2half(__half2float(a[i]) - __half2float(b[i]));
#endif
}

//@ own __mul_halfx2
__device__ inline void __mul_halfx2(const __half* a, const __half* b, __half* out) {
#if NV_SM >= 75
  asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) out[i] = __float2half(__half2float(a[i]) * __half2float(b[i]));
#endif
}

//@ own __max_halfx2
__device__ inline void __max_halfx2(const __half* a, const __half* b, __half* out) {
#if NV_SM >= 80
  asm("max.NaN.f16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) out[i] = __float2half(fmax(__half2float(a[i]), __half2float(b[i])));
#endif
}

//@ own __min_halfx2
__device__ inline void __min_halfx2(const __half* a, const __half* b, __half* out) {
#if NV_SM >= 80
  asm("min.NaN.f16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) out[i] = __float2half(fmin(__half2float(a[i]), __half2float(b[i])));
#endif
}

//@ own __add_bfloatx2
__device__ inline void __add_bfloatx2(const __bfloat* a, const __bfloat* b, __bfloat* out) {
#if NV_SM >= 90
  asm("add.rn.bf16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) out[i] = __float2bfloat(__bfloat2float(a[i]) + __bfloat2float(b[i]));
#endif
}

//@ own __sub_bfloatx2
__device__ inline void __sub_bfloatx2(const __bfloat* a, const __bfloat* b, __bfloat* out) {
#if NV_SM >= 90
  asm("sub.rn.bf16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) out[i] = __float2bfloat(__bfloat2float(a[i]) - __bfloat2float(b[i]));
#endif
}

//@ own __mul_bfloatx2
__device__ inline void __mul_bfloatx2(const __bfloat* a, const __bfloat* b, __bfloat* out) {
#if NV_SM >= 90
  asm("mul.rn.bf16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) out[i] = __float2bfloat(__bfloat2float(a[i]) * __bfloat2float(b[i]));
#endif
}

//@ own __max_bfloatx2
__device__ inline void __max_bfloatx2(const __bfloat* a, const __bfloat* b, __bfloat* out) {
#if NV_SM >= 80
  asm("max.NaN.bf16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) {
    out[i] = __float2bfloat(fmax(__bfloat2float(a[i]), __bfloat2float(b[i])));
  }
#endif
}

//@ own __min_bfloatx2
__device__ inline void __min_bfloatx2(const __bfloat* a, const __bfloat* b, __bfloat* out) {
#if NV_SM >= 80
  asm("min.NaN.bf16x2 %0, %1, %2;" : "=r"(*(uint32_t*)out) : "r"(pairAt(a)), "r"(pairAt(b)));
#else
  for (int i = 0; i < 2; ++i) {
    out[i] = __float2bfloat(fmin(__bfloat2float(a[i]), __bfloat2float(b[i])));
  }
#endif
}
