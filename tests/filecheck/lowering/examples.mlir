// RUN: xdsl-opt -p lower-nv-to-cuda %examples/cast.mlir | filecheck %s --check-prefix=CAST
// CAST: "static __device__ uint16_t half_bits(float x) {"
// CAST-NEXT: "  return std::bit_cast<uint16_t>(__float2half(x));"

// RUN: xdsl-opt -t cuda %examples/quantize.mlir | filecheck %s --check-prefix=QUANTIZE
// QUANTIZE-NOT: #include
// QUANTIZE-NOT: __half
// QUANTIZE: cvt.rn.satfinite.e4m3x2.f32
// QUANTIZE: extern "C" __global__ void quantize(
// QUANTIZE: in = *(const Array<__bfloat, 16, 8>*)&x[begin];
// QUANTIZE: __float2e4m3x2(&scaled[lane], &out[lane]);
// QUANTIZE: y[i] = __float2e4m3(__bfloat2float(x[i]) * scale);

// RUN: xdsl-opt -p 'lower-nv-to-cuda{arch=sm_80 index-bits=32 namespace=mine}' -t cuda %examples/quantize.mlir | filecheck %s --check-prefix=OPTIONS
// OPTIONS: namespace mine {
// OPTIONS: using nvfuser_index_t = int;
// OPTIONS-NOT: cvt.rn.satfinite

// RUN: xdsl-opt -p 'lower-nv-to-cuda{helpers=false}' -t cuda %examples/transpose.mlir | filecheck %s --check-prefix=BARE
// BARE: namespace xdsl_nv {
// BARE-EMPTY:
// BARE-NEXT: extern "C" __global__ void transpose(const float* x, float* y) {
// BARE: __shared__ float tile[1056];
// BARE: full = toSmem(&slot[0]);
// BARE: mbarrier::init(full, 1024U);
// BARE: __syncthreads();
// BARE-NEXT: tile[row * 33 + col] = x[row * 32 + col];
// BARE-NEXT: const uint64_t state = mbarrier::arrive(full);
// BARE-NEXT: mbarrier::wait(full, state);
