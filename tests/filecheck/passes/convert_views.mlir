// RUN: xdsl-opt -p convert-to-nv %s | filecheck %s

// A tile whose rows provably stay within the buffer's needs no division.
// CHECK-LABEL: @tile
// CHECK-NOT: nv.div
// CHECK: nv.load %x[
func.func @tile(%x: memref<4x6xf32>, %i: index, %j: index) -> f32 {
  %tile = memref.reinterpret_cast %x to offset: [7], sizes: [2, 3], strides: [6, 1]
      : memref<4x6xf32> to memref<2x3xf32, strided<[6, 1], offset: 7>>
  %v = memref.load %tile[%i, %j] : memref<2x3xf32, strided<[6, 1], offset: 7>>
  func.return %v : f32
}

// CHECK-LABEL: @flat
// CHECK: nv.div %i
// CHECK: nv.mod %i
func.func @flat(%x: memref<4x6xf32>, %i: index) -> f32 {
  %flat = memref.reinterpret_cast %x to offset: [0], sizes: [24], strides: [1]
      : memref<4x6xf32> to memref<24xf32>
  %v = memref.load %flat[%i] : memref<24xf32>
  func.return %v : f32
}

// CHECK-LABEL: @with_offset
// CHECK: nv.alloc : memref<11xf32, #nv.memory<register>>
// CHECK: nv.assert %fits, "too far"
func.func @with_offset(%v: f32, %i: index, %fits: i1) {
  %t = memref.alloc() : memref<8xf32, strided<[1], offset: 3>>
  cf.assert %fits, "too far"
  memref.store %v, %t[%i] : memref<8xf32, strided<[1], offset: 3>>
  func.return
}
