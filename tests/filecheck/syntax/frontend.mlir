// RUN: xdsl-opt -f nv-mlir %s | xdsl-opt -f nv-mlir | filecheck %s
// RUN: xdsl-opt -f nv-mlir -p convert-linalg-to-nv,lower-nv-to-cuda -t cuda %s | filecheck %s --check-prefix CUDA

// xDSL's own parser takes neither memref.global nor scf.forall, and cannot verify this matmul.

// CHECK: initial_value = dense<[0x7FC00001, -0.0]> : tensor<2xf32>
memref.global "private" constant @table : memref<2xf32> = dense_resource<bits>

func.func private @twice(%x: f32) -> f32 {
  // CHECK: "arith.constant"() <{value = 2.000000e+00 : f32}>
  %two = arith.constant 2.0 : f32
  %y = arith.mulf %x, %two : f32
  return %y : f32
}

// CUDA: __global__ void scale(
func.func @scale(%y: memref<2xf32>) {
  %table = memref.get_global @table : memref<2xf32>
  // CHECK: "scf.forall"() <{staticUpperBound = array<i64: 2>,
  scf.forall (%i) in (2) {
    %x = memref.load %table[%i] : memref<2xf32>
    // CHECK: func.call @twice
    %v = func.call @twice(%x) : (f32) -> f32
    memref.store %v, %y[%i] : memref<2xf32>
  }
  return
}

// CUDA: __global__ void widening(
// CUDA: __half2float
func.func @widening(%a: memref<4x4xf16>, %b: memref<4x4xf16>, %c: memref<4x4xf32>) {
  // CHECK: "linalg.matmul"(%a, %b, %c)
  // CHECK-COUNT-2: "arith.extf"
  linalg.matmul ins(%a, %b : memref<4x4xf16>, memref<4x4xf16>) outs(%c : memref<4x4xf32>)
  return
}

{-# dialect_resources: { builtin: { bits: "0x040000000100C07F00000080" } } #-}
