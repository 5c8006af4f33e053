// RUN: xdsl-opt -f nv-mlir -t cuda %examples/programs/classifier.mlir | filecheck %s

// CHECK: extern "C" __global__ void main_kernel0(
// CHECK: extern "C" __global__ void main_kernel1(
// CHECK: extern "C" __global__ void main_kernel2(
// CHECK: expf(
// CHECK-NOT: __global__
