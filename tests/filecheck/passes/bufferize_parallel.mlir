// RUN: xdsl-opt -f nv-mlir -p nv-bufferize %s | xdsl-opt -f nv-mlir | filecheck %s

// Each iteration works in its own tile of the result, and allocates nothing.
// CHECK-LABEL: @tiles
// CHECK:         %y = "memref.alloc"()
// CHECK-NEXT:    "scf.forall"() {{.*}}operandSegmentSizes = array<i32: 0, 0, 0, 0>
// CHECK-NOT:       memref.alloc
// CHECK:           %tile = "memref.subview"(%y, %i)
// CHECK-NEXT:      "linalg.fill"(%zero, %tile)
// CHECK-NOT:       memref.alloc
// CHECK:           "linalg.matvec"(%rows, %x, %tile)
// CHECK-NOT:       linalg.copy
// CHECK:         return %y
func.func @tiles(%a: tensor<8x4xf32>, %x: tensor<4xf32>) -> tensor<8xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<8xf32>
  %y = scf.forall (%i) = (0) to (8) step (2) shared_outs(%out = %empty) -> tensor<8xf32> {
    %rows = tensor.extract_slice %a[%i, 0] [2, 4] [1, 1] : tensor<8x4xf32> to tensor<2x4xf32>
    %tile = tensor.extract_slice %out[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%tile : tensor<2xf32>) -> tensor<2xf32>
    %sums = linalg.matvec ins(%rows, %x : tensor<2x4xf32>, tensor<4xf32>) outs(%zeros : tensor<2xf32>) -> tensor<2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sums into %out[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
    }
  }
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @softmax
// CHECK-NEXT:    %y = "memref.alloc"()
// CHECK-NEXT:    "linalg.softmax"(%x, %y) <{dimension = 1 : i64}>
// CHECK-NEXT:    return %y
func.func @softmax(%x: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<8x4xf32>) outs(%x : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}
