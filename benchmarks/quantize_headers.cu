// examples/quantize.mlir as one would write it with CUDA's headers.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

extern "C" __global__ void quantize(const __nv_bfloat16* x, long long n, __nv_fp8_e4m3* y,
                                    float scale) {
  const long long begin = ((long long)blockIdx.x * blockDim.x + threadIdx.x) * 16;
  if (begin + 16 <= n) {
    const uint4 in[2] = {*(const uint4*)&x[begin], *(const uint4*)&x[begin + 8]};
    uint4 out;
#pragma unroll
    for (int pair = 0; pair < 8; ++pair) {
      const float2 wide = __bfloat1622float2(((const __nv_bfloat162*)in)[pair]);
      ((__nv_fp8x2_e4m3*)&out)[pair] = __nv_fp8x2_e4m3(make_float2(wide.x * scale, wide.y * scale));
    }
    *(uint4*)&y[begin] = out;
  } else {
#pragma unroll 1
    for (long long i = begin; i < n; ++i) {
      y[i] = __nv_fp8_e4m3(__bfloat162float(x[i]) * scale);
    }
  }
}
