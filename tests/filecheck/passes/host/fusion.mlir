// RUN: xdsl-opt -f nv-mlir %s -p nv-make-host-programs | filecheck %s

!m = tensor<6x40xf32>
!turned = tensor<40x6xf32>
!half = tensor<6x40xf16>
!rows = tensor<6xf32>
!other = tensor<50xf32>
!square = tensor<128x128xf32>

// The sums join the launch that reads %x, past the unrelated op and through the reshape.
// CHECK-LABEL: nv.host @joins
// CHECK: nv.launch @joins_kernel0(%start, %x, %e, %sums)
// CHECK-NEXT: nv.launch @joins_kernel1(%u,
// CHECK-NEXT: nv.host.return
func.func @joins(%x: !m, %u: !other, %start: tensor<2x3xf32>)
    -> (tensor<2x3x40xf32>, !other, tensor<2x3xf32>) {
  %split = tensor.expand_shape %x [[0, 1], [2]] output_shape [2, 3, 40] : !m into tensor<2x3x40xf32>
  %e = math.exp %split : tensor<2x3x40xf32>
  %v = math.log %u : !other
  %sums = linalg.reduce { arith.addf } ins(%split : tensor<2x3x40xf32>)
      outs(%start : tensor<2x3xf32>) dimensions = [2]
  return %e, %v, %sums : tensor<2x3x40xf32>, !other, tensor<2x3xf32>
}

// A sum with two readers is stored before it is widened.
// CHECK-LABEL: nv.kernel @narrow_kernel0
// CHECK: nv.store {{.*}} : memref<6x40xf16>
// CHECK-NOT: memref<6x40xf32>
// CHECK-LABEL: nv.host @narrow
func.func @narrow(%x: !half, %y: !half, %start: !rows, %first: tensor<40xf32>) -> (!rows, tensor<40xf32>) {
  %sum = arith.addf %x, %y : !half
  %wide = arith.extf %sum : !half to !m
  %rows = linalg.reduce { arith.addf } ins(%wide : !m) outs(%start : !rows) dimensions = [1]
  %columns = linalg.reduce { arith.mulf } ins(%wide : !m) outs(%first : tensor<40xf32>) dimensions = [0]
  return %rows, %columns : !rows, tensor<40xf32>
}

// The temporary lives in the result that is its transposed copy.
// CHECK-LABEL: nv.host @in_result
// CHECK-NOT: nv.host.alloc -> memref<6x40xf32>
// CHECK: nv.host.return
func.func @in_result(%x: !m, %y: !m, %first: tensor<40xf32>, %start: !rows) -> (!turned, tensor<40xf32>, !rows) {
  %sum = arith.addf %x, %y : !m
  %empty = tensor.empty() : !turned
  %turned = linalg.transpose ins(%sum : !m) outs(%empty : !turned) permutation = [1, 0]
  %columns = linalg.reduce { arith.addf } ins(%sum : !m) outs(%first : tensor<40xf32>) dimensions = [0]
  %rows = linalg.reduce { arith.addf } ins(%sum : !m) outs(%start : !rows) dimensions = [1]
  return %turned, %columns, %rows : !turned, tensor<40xf32>, !rows
}

// The temporary keeps the layout of its operands.
// CHECK-LABEL: nv.host @like_operands
// CHECK-NOT: memref<6x40xf32>
// CHECK: nv.host.alloc -> memref<40x6xf32>
// CHECK-NOT: memref<6x40xf32>
// CHECK: nv.host.return
func.func @like_operands(%x: !turned, %y: !turned, %first: tensor<40xf32>, %start: !rows) -> (tensor<40xf32>, !rows) {
  %empty = tensor.empty() : !m
  %a = linalg.transpose ins(%x : !turned) outs(%empty : !m) permutation = [1, 0]
  %b = linalg.transpose ins(%y : !turned) outs(%empty : !m) permutation = [1, 0]
  %sum = arith.addf %a, %b : !m
  %columns = linalg.reduce { arith.addf } ins(%sum : !m) outs(%first : tensor<40xf32>) dimensions = [0]
  %rows = linalg.reduce { arith.addf } ins(%sum : !m) outs(%start : !rows) dimensions = [1]
  return %columns, %rows : tensor<40xf32>, !rows
}

// The launch of the sums also stores the matmul's operand.
// CHECK-LABEL: nv.kernel @factor_kernel0
// CHECK: nv.sub
// CHECK: nv.store {{.*}} : memref<128x128xf32>
// CHECK-LABEL: nv.kernel @factor_kernel1
// CHECK-NOT: nv.sub {{.*}}xf32>
// CHECK: nv.dot
func.func @factor(%x: !square, %w: !square, %start: tensor<128xf32>) -> !square {
  %sums = linalg.reduce { arith.addf } ins(%x : !square) outs(%start : tensor<128xf32>) dimensions = [1]
  %spread = linalg.broadcast ins(%sums : tensor<128xf32>) outs(%x : !square) dimensions = [1]
  %centred = arith.subf %x, %spread : !square
  %y = linalg.matmul ins(%centred, %w : !square, !square) outs(%w : !square) -> !square
  return %y : !square
}

// One thread's store gets a kernel of its own, so that the matmul's can become tiles.
// CHECK-LABEL: nv.kernel @serial_kernel0
// CHECK-NOT: nv.for
// CHECK-LABEL: nv.kernel @serial_kernel1
// CHECK-SAME: warps = 2
// CHECK: nv.dot
func.func @serial(%x: memref<128x128xf32>, %y: memref<128x128xf32>, %flag: memref<f32>, %v: f32) {
  memref.store %v, %flag[] : memref<f32>
  linalg.matmul {nv.schedule = #nv.schedule<warps = 2>}
      ins(%x, %x : memref<128x128xf32>, memref<128x128xf32>) outs(%y : memref<128x128xf32>)
  return
}

// The dialect's scalar ops in a function of tensors are fused like upstream's.
// CHECK-LABEL: nv.kernel @noise_kernel0
// CHECK: nv.rng_uniform
// CHECK: nv.exp
// CHECK-LABEL: nv.host @noise
func.func @noise(%seed: i64, %offset: i64) -> !other {
  %empty = tensor.empty() : !other
  %noise = linalg.map outs(%empty : !other) () {
    %i = linalg.index 0 : index
    %number = nv.rng_uniform %seed, %offset, %i : f32
    linalg.yield %number : f32
  }
  %e = math.exp %noise : !other
  return %e : !other
}
