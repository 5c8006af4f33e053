// NVIDIA's own conversions, run on the host.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

using f16 = __half;
using bf16 = __nv_bfloat16;
using f32 = float;
using f64 = double;
using f8E4M3FN = __nv_fp8_e4m3;
using f8E5M2 = __nv_fp8_e5m2;
using f8E8M0FNU = __nv_fp8_e8m0;
using f6E2M3FN = __nv_fp6_e2m3;
using f6E3M2FN = __nv_fp6_e3m2;
using f4E2M1FN = __nv_fp4_e2m1;
using i16 = short;
using i32 = int;
using i64 = long long;
using ui16 = unsigned short;
using ui32 = unsigned;
using ui64 = unsigned long long;

#define CAST(From, To)                                                   \
  extern "C" void From##_##To(const From* in, To* out, int count) {      \
    for (int i = 0; i < count; ++i) out[i] = static_cast<To>(in[i]);     \
  }
