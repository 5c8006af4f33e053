// RUN: %errors -f nv-mlir -p nv-bufferize %s | filecheck %s

// CHECK: tensor.gather: cannot be bufferized; docs/bufferization.md lists the ops that can
func.func @gather(%x: tensor<4xf32>, %at: tensor<2x1xindex>) -> tensor<2xf32> {
  %y = "tensor.gather"(%x, %at) <{gather_dims = array<i64: 0>}> : (tensor<4xf32>, tensor<2x1xindex>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// CHECK: func.func: cannot be bufferized for tensor<4xf32, "sparse">, which has an encoding
func.func private @encoded(tensor<4xf32, "sparse">)

// -----

// CHECK: tensor.extract: needs 2 indices, not 1
func.func @indices(%x: tensor<4x4xf32>, %i: index) -> f32 {
  %y = "tensor.extract"(%x, %i) : (tensor<4x4xf32>, index) -> f32
  return %y : f32
}

// -----

// CHECK: tensor.extract_slice: has sizes that do not make tensor<3xf32>
func.func @slice(%x: tensor<4xf32>) -> tensor<3xf32> {
  %y = tensor.extract_slice %x[0] [2] [1] : tensor<4xf32> to tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----

// CHECK: tensor.reshape: needs a ranked tensor, not tensor<*xf32>
func.func @unranked(%x: tensor<4xf32>, %shape: tensor<?xindex>) -> tensor<*xf32> {
  %y = tensor.reshape %x(%shape) : (tensor<4xf32>, tensor<?xindex>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// CHECK: bufferization.to_buffer: cannot give memref<4xf32, strided<[2]>>; use the identity layout
func.func @layout(%x: tensor<4xf32>) -> memref<4xf32, strided<[2]>> {
  %y = bufferization.to_buffer %x : tensor<4xf32> to memref<4xf32, strided<[2]>>
  return %y : memref<4xf32, strided<[2]>>
}

// -----

// CHECK: tensor.empty: is on tensors, so it must be in a func.func
%stray = tensor.empty() : tensor<4xf32>
