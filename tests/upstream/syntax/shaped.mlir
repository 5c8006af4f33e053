func.func @memrefs(%x: memref<?x8xf32>, %i: index, %f: f32, %bytes: memref<256xi8>,
                   %shape: memref<1xindex>, %flat: memref<8xf32>) {
  %0 = memref.alloc(%i) {alignment = 16 : i64} : memref<?x8xf32>
  %1 = memref.alloca()[%i] : memref<8xf32, affine_map<(d)[s] -> (d + s)>>
  %2 = memref.load %x[%i, %i] {nontemporal = true} : memref<?x8xf32>
  memref.store %f, %x[%i, %i] : memref<?x8xf32>
  memref.copy %x, %0 : memref<?x8xf32> to memref<?x8xf32>
  %3 = memref.dim %x, %i : memref<?x8xf32>
  %4 = memref.cast %x : memref<?x8xf32> to memref<*xf32>
  %5 = memref.rank %4 : memref<*xf32>
  %6 = memref.assume_alignment %x, 16 : memref<?x8xf32>
  %7 = memref.subview %x[%i, 2] [1, %i] [1, 2] : memref<?x8xf32> to memref<?xf32, strided<[2], offset: ?>>
  %8 = memref.collapse_shape %x [[0, 1]] : memref<?x8xf32> into memref<?xf32>
  %9 = memref.expand_shape %8 [[0, 1]] output_shape [%i, 4] : memref<?xf32> into memref<?x4xf32>
  %10 = memref.reinterpret_cast %x to offset: [%i], sizes: [4, %i], strides: [%i, 1]
    : memref<?x8xf32> to memref<4x?xf32, strided<[?, 1], offset: ?>>
  %11 = memref.view %bytes[%i][%i] : memref<256xi8> to memref<?x2xf32>
  %12:6 = memref.extract_strided_metadata %x : memref<?x8xf32> -> memref<f32>, index, index, index, index, index
  %13 = memref.extract_aligned_pointer_as_index %x : memref<?x8xf32> -> index
  %14 = memref.reshape %x(%shape) : (memref<?x8xf32>, memref<1xindex>) -> memref<?xf32>
  %15 = memref.transpose %x (i, j) -> (j, i) : memref<?x8xf32> to memref<8x?xf32, strided<[1, 8]>>
  %16 = memref.memory_space_cast %flat : memref<8xf32> to memref<8xf32, #gpu.address_space<global>>
  %17 = memref.realloc %flat(%i) : memref<8xf32> to memref<?xf32>
  %18 = memref.atomic_rmw maxnumf %f, %flat[%i] : (f32, memref<8xf32>) -> f32
  %19 = memref.generic_atomic_rmw %flat[%i] : memref<8xf32> {
  ^bb0(%old: f32):
    memref.atomic_yield %old : f32
  }
  %20 = memref.alloca_scope -> (f32) { memref.alloca_scope.return %f : f32 }
  memref.alloca_scope { }
  memref.dealloc %0 : memref<?x8xf32>
  return
}

func.func @tensors(%x: tensor<?x8xf32>, %i: index, %f: f32, %shape: tensor<1xindex>, %m: memref<?x8xf32>) {
  %0 = tensor.empty(%i) : tensor<?x8xf32>
  %1 = tensor.dim %x, %i : tensor<?x8xf32>
  %2 = tensor.rank %x : tensor<?x8xf32>
  %3 = tensor.extract %x[%i, %i] : tensor<?x8xf32>
  %4 = tensor.insert %f into %x[%i, %i] : tensor<?x8xf32>
  %5 = tensor.extract_slice %x[%i, 0] [1, 4] [1, %i] : tensor<?x8xf32> to tensor<4xf32>
  %6 = tensor.insert_slice %5 into %x[0, %i] [1, 4] [1, 1] : tensor<4xf32> into tensor<?x8xf32>
  %7 = tensor.collapse_shape %x [[0, 1]] : tensor<?x8xf32> into tensor<?xf32>
  %8 = tensor.expand_shape %7 [[0, 1]] output_shape [%i, 2] : tensor<?xf32> into tensor<?x2xf32>
  %9 = tensor.reshape %x(%shape) : (tensor<?x8xf32>, tensor<1xindex>) -> tensor<?xf32>
  %10 = tensor.cast %x : tensor<?x8xf32> to tensor<2x8xf32>
  %11 = tensor.bitcast %x : tensor<?x8xf32> to tensor<?x8xi32>
  %12 = tensor.pad %x nofold low[%i, 0] high[1, 2] {
  ^bb0(%row: index, %column: index):
    tensor.yield %f : f32
  } {note} : tensor<?x8xf32> to tensor<?x10xf32>
  %13 = tensor.concat dim(0) %x, %10 : (tensor<?x8xf32>, tensor<2x8xf32>) -> tensor<?x8xf32>
  %14 = tensor.from_elements %f, %f : tensor<1x2xf32>
  %15 = tensor.splat %f[%i] : tensor<?xf32>
  %16 = tensor.splat %f : tensor<f32>
  %17 = tensor.expand_shape %16 [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
  %18 = tensor.generate %i {
  ^bb0(%n: index):
    tensor.yield %n : index
  } : tensor<?xindex>
  %19 = bufferization.alloc_tensor(%i) size_hint = %i {memory_space = 1 : i64} : tensor<?x8xf32>
  %20 = bufferization.alloc_tensor() copy(%x) : tensor<?x8xf32>
  %21 = bufferization.to_tensor %m restrict writable : memref<?x8xf32> to tensor<?x8xf32>
  %22 = bufferization.to_buffer %x read_only : tensor<?x8xf32> to memref<?x8xf32>
  %23 = bufferization.materialize_in_destination %x in %0 : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  bufferization.materialize_in_destination %x in restrict writable %m : (tensor<?x8xf32>, memref<?x8xf32>) -> ()
  %24 = bufferization.clone %m : memref<?x8xf32> to memref<?x8xf32>
  bufferization.dealloc_tensor %20 : tensor<?x8xf32>
  return
}
