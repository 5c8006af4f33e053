// RUN: xdsl-opt -t cuda %S/../../../examples/upstream/transpose.mlir | filecheck %s

// CHECK: __global__ void __launch_bounds__(256) transpose(
// CHECK: __shared__ float tile[1056];
// CHECK: __syncthreads();
