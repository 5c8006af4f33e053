// RUN: xdsl-opt -p nv-bufferize %s | xdsl-opt | filecheck %s
// RUN: xdsl-opt -f nv-mlir -p nv-bufferize %s | xdsl-opt | filecheck %s

!square = tensor<4x4xf32>
#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// CHECK: "memref.global"() <{constant, initial_value = dense<[1, 2]> : tensor<2xi32>, sym_name = "__constant_0", sym_visibility = "private"

// Each use of a tensor.empty has memory of its own, and an op that nothing needs is gone.
// CHECK-LABEL: @single_assignment(%x: memref<?x8xf32> {bufferization.writable = false}) -> memref<?x8xf32>
// CHECK-NEXT:    %[[C0:.*]] = arith.constant 0 : index
// CHECK-NEXT:    %rows = memref.dim %x, %[[C0]]
// CHECK-NEXT:    %sum = memref.alloc(%rows)
// CHECK-NEXT:    linalg.add ins(%x, %x : {{.*}}) outs(%sum :
// CHECK-NEXT:    %product = memref.alloc(%rows)
// CHECK-NEXT:    linalg.mul ins(%sum, %x : {{.*}}) outs(%product :
// CHECK-NEXT:    return %product
func.func @single_assignment(%x: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x8xf32>
  %empty = tensor.empty(%rows) : tensor<?x8xf32>
  %sum = linalg.add ins(%x, %x : tensor<?x8xf32>, tensor<?x8xf32>) outs(%empty : tensor<?x8xf32>) -> tensor<?x8xf32>
  %dead = linalg.sub ins(%sum, %x : tensor<?x8xf32>, tensor<?x8xf32>) outs(%empty : tensor<?x8xf32>) -> tensor<?x8xf32>
  %product = linalg.mul ins(%sum, %x : tensor<?x8xf32>, tensor<?x8xf32>) outs(%sum : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %product : tensor<?x8xf32>
}

// An init that is read is copied if it is an argument or is live afterwards, and else updated.
// CHECK-LABEL: @inits
// CHECK-NEXT:    %first = memref.alloc()
// CHECK-NEXT:    linalg.copy ins(%x : {{.*}}) outs(%first :
// CHECK-NEXT:    linalg.matmul ins(%x, %x : {{.*}}) outs(%first :
// CHECK-NEXT:    linalg.matmul ins(%x, %x : {{.*}}) outs(%first :
// CHECK-NEXT:    %third = memref.alloc()
// CHECK-NEXT:    linalg.copy ins(%first : {{.*}}) outs(%third :
// CHECK-NEXT:    linalg.matmul ins(%x, %x : {{.*}}) outs(%third :
// CHECK-NEXT:    %squared = memref.alloc()
// CHECK-NEXT:    linalg.copy ins(%third : {{.*}}) outs(%squared :
// CHECK-NEXT:    linalg.matmul ins(%third, %x : {{.*}}) outs(%squared :
// CHECK-NEXT:    return %first, %squared
func.func @inits(%x: !square) -> (!square, !square) {
  %first = linalg.matmul ins(%x, %x : !square, !square) outs(%x : !square) -> !square
  %second = linalg.matmul ins(%x, %x : !square, !square) outs(%first : !square) -> !square
  %third = linalg.matmul ins(%x, %x : !square, !square) outs(%second : !square) -> !square
  %squared = linalg.matmul ins(%third, %x : !square, !square) outs(%third : !square) -> !square
  return %second, %squared : !square, !square
}

// A shared fill is repeated, so an unused result has a buffer that only its fill and its op use.
// CHECK-LABEL: @fills
// CHECK:         %sums = memref.alloc()
// CHECK-NEXT:    linalg.fill ins(%zero : f32) outs(%sums :
// CHECK-NEXT:    %unused = memref.alloc()
// CHECK-NEXT:    linalg.fill ins(%zero : f32) outs(%unused :
// CHECK-NEXT:    linalg.generic {{.*}} outs(%sums, %unused :
func.func @fills(%x: !square) -> tensor<4xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %sums, %unused = "linalg.generic"(%x, %zeros, %zeros) <{indexing_maps = [#id, #row, #row], operandSegmentSizes = array<i32: 1, 2>,
      iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<reduction>]}> ({
  ^bb0(%in: f32, %a: f32, %b: f32):
    %sum = arith.addf %in, %a : f32
    %max = arith.maximumf %in, %b : f32
    linalg.yield %sum, %max : f32, f32
  }) : (!square, tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return %sums : tensor<4xf32>
}

// Rows are contiguous and columns are not. Arguments and constants are returned as they are.
// CHECK-LABEL: @views
// CHECK-NEXT:    %rows = memref.subview %x[2, 0] {{.*}} to memref<2x4xf32, strided<[4, 1], offset: 8>>
// CHECK-NEXT:    %flat = memref.collapse_shape %rows {{.*}} into memref<8xf32, strided<[1], offset: 8>>
// CHECK-NEXT:    %columns = memref.subview %x[0, 2] {{.*}} to memref<4x2xf32, strided<[4, 1], offset: 2>>
// CHECK-NEXT:    %[[DENSE:.*]] = memref.alloc() : memref<4x2xf32>
// CHECK-NEXT:    linalg.copy ins(%columns : {{.*}}) outs(%[[DENSE]] :
// CHECK-NEXT:    %packed = memref.collapse_shape %[[DENSE]] {{.*}} into memref<8xf32>
// CHECK-NEXT:    %table = memref.get_global @__constant_0
// CHECK-NEXT:    %[[COPY:.*]] = memref.alloc() : memref<8xf32>
// CHECK-NEXT:    linalg.copy ins(%flat : {{.*}}) outs(%[[COPY]] :
// CHECK-NEXT:    return %[[COPY]], %packed, %x, %table, %table
func.func @views(%x: !square) -> (tensor<8xf32>, tensor<8xf32>, !square, tensor<2xi32>, tensor<2xi32>) {
  %rows = "tensor.extract_slice"(%x) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 2, 0>, static_sizes = array<i64: 2, 4>, static_strides = array<i64: 1, 1>}> : (!square) -> tensor<2x4xf32>
  %flat = tensor.collapse_shape %rows [[0, 1]] : tensor<2x4xf32> into tensor<8xf32>
  %columns = "tensor.extract_slice"(%x) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 0, 2>, static_sizes = array<i64: 4, 2>, static_strides = array<i64: 1, 1>}> : (!square) -> tensor<4x2xf32>
  %packed = tensor.collapse_shape %columns [[0, 1]] : tensor<4x2xf32> into tensor<8xf32>
  %table = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %flat, %packed, %x, %table, %table : tensor<8xf32>, tensor<8xf32>, !square, tensor<2xi32>, tensor<2xi32>
}

// Slices that cover a tensor.empty become one op, which needs no test for the first.
// CHECK-LABEL: @gather
// CHECK-NEXT:    %both = memref.alloc()
// CHECK-NEXT:    linalg.generic {{.*}} outs(%both :
// CHECK:           %[[I:.*]] = linalg.index 0
// CHECK:           %[[IS_RIGHT:.*]] = arith.cmpi sge, %[[I]]
// CHECK-NEXT:      scf.if %[[IS_RIGHT]]
// CHECK:             memref.load %y[
// CHECK:           } else {
// CHECK-NEXT:        memref.load %x[%[[I]]]
// CHECK-NOT:     linalg.copy
// CHECK:         return %both
func.func @gather(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %left = "tensor.insert_slice"(%x, %empty) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 0>, static_offsets = array<i64: 0>, static_sizes = array<i64: 4>, static_strides = array<i64: 1>}> : (tensor<4xf32>, tensor<8xf32>) -> tensor<8xf32>
  %both = "tensor.insert_slice"(%y, %left) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 0>, static_offsets = array<i64: 4>, static_sizes = array<i64: 4>, static_strides = array<i64: 1>}> : (tensor<4xf32>, tensor<8xf32>) -> tensor<8xf32>
  return %both : tensor<8xf32>
}

// A tensor that a loop only updates is copied once, and is carried by neither loop nor branch.
// CHECK-LABEL: @updated
// CHECK-NEXT:    %so_far = memref.alloc()
// CHECK-NEXT:    linalg.copy ins(%x : {{.*}}) outs(%so_far :
// CHECK-NEXT:    scf.for %i = %n to %n step %n {
// CHECK-NEXT:      scf.if %c {
// CHECK-NEXT:        memref.store %v, %so_far[%i]
// CHECK-NOT:     linalg.copy
// CHECK:         return %so_far
func.func @updated(%x: tensor<4xf32>, %n: index, %c: i1, %v: f32) -> tensor<4xf32> {
  %last = scf.for %i = %n to %n step %n iter_args(%so_far = %x) -> (tensor<4xf32>) {
    %next = scf.if %c -> (tensor<4xf32>) {
      %changed = tensor.insert %v into %so_far[%i] : tensor<4xf32>
      scf.yield %changed : tensor<4xf32>
    } else {
      scf.yield %so_far : tensor<4xf32>
    }
    scf.yield %next : tensor<4xf32>
  }
  return %last : tensor<4xf32>
}

// The next iteration reads %own again, so it is not updated. The carried tensor is not copied.
// CHECK-LABEL: @back_edge
// CHECK:         scf.for {{.*}} iter_args(%so_far = %x)
// CHECK-NEXT:      %next = memref.alloc()
// CHECK-NEXT:      linalg.copy ins(%own : {{.*}}) outs(%next :
// CHECK-NEXT:      linalg.matmul ins(%so_far, %x : {{.*}}) outs(%next :
// CHECK-NEXT:      scf.yield %next
func.func @back_edge(%x: !square, %n: index) -> !square {
  %own = arith.negf %x : !square
  %last = scf.for %i = %n to %n step %n iter_args(%so_far = %x) -> (!square) {
    %next = linalg.matmul ins(%so_far, %x : !square, !square) outs(%own : !square) -> !square
    scf.yield %next : !square
  }
  return %last : !square
}

// CHECK-LABEL: func.func private @printMemrefF32(memref<*xf32>)
// CHECK-LABEL: @printing
// CHECK-NEXT:    %any = "memref.cast"(%x) : (memref<4x4xf32>) -> memref<*xf32>
// CHECK-NEXT:    call @printMemrefF32(%any)
func.func private @printMemrefF32(tensor<*xf32>)
func.func @printing(%x: !square) {
  %any = tensor.cast %x : !square to tensor<*xf32>
  func.call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}

// A function without tensors keeps even its dead code.
// CHECK-LABEL: @untouched(%x: memref<4xf32>) {
// CHECK-NEXT:    %dead = arith.constant
func.func @untouched(%x: memref<4xf32>) {
  %dead = arith.constant 0 : index
  return
}

// A new buffer becomes the tensor itself, unless it is written afterwards.
// CHECK-LABEL: @finished_buffer
// CHECK:         memref.store %v, %done[%i]
// CHECK-NEXT:    %b = memref.alloc
// CHECK-NEXT:    linalg.copy ins(%open : {{.*}}) outs(%b :
// CHECK-NEXT:    memref.store %v, %open[%i]
// CHECK-NEXT:    return %done, %b
func.func @finished_buffer(%v: f32, %i: index) -> (tensor<4xf32>, tensor<4xf32>) {
  %done = memref.alloc() : memref<4xf32>
  %open = memref.alloc() : memref<4xf32>
  memref.store %v, %done[%i] : memref<4xf32>
  %a = bufferization.to_tensor %done : memref<4xf32> to tensor<4xf32>
  %b = bufferization.to_tensor %open : memref<4xf32> to tensor<4xf32>
  memref.store %v, %open[%i] : memref<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}
