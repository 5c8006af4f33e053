// Conversions of 32 lanes through NVIDIA's headers, by their paired functions. Their fp6 gives each
// lane a byte, so unlike ours it spends nothing on packing.
#include <cuda_fp4.h>
#include <cuda_fp6.h>

template <typename Pair>
struct alignas(16) Lanes {
  Pair pairs[16];
};

#define CONVERT(name, From, To, expression)                                   \
  extern "C" __global__ void name(const Lanes<From>* in, Lanes<To>* out) {    \
    const Lanes<From> lanes = in[blockIdx.x];                                 \
    Lanes<To> result;                                                         \
    _Pragma("unroll") for (int n = 0; n < 16; ++n) {                          \
      const From x = lanes.pairs[n];                                          \
      result.pairs[n] = expression;                                           \
    }                                                                         \
    out[blockIdx.x] = result;                                                 \
  }

#define FORMAT(name, Pair)                                                    \
  CONVERT(f32_##name, float2, Pair, Pair(x))                                  \
  CONVERT(f16_##name, __half2, Pair, Pair(x))                                 \
  CONVERT(bf16_##name, __nv_bfloat162, Pair, Pair(x))                         \
  CONVERT(name##_f32, Pair, float2, float2(x))                                \
  CONVERT(name##_f16, Pair, __half2, __half2(x))                              \
  CONVERT(name##_bf16, Pair, __nv_bfloat162, __float22bfloat162_rn(float2(x)))

FORMAT(f4E2M1FN, __nv_fp4x2_e2m1)
FORMAT(f6E2M3FN, __nv_fp6x2_e2m3)
FORMAT(f6E3M2FN, __nv_fp6x2_e3m2)
