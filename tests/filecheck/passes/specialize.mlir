// RUN: xdsl-opt -p nv-specialize %s | xdsl-opt | filecheck %s

// CHECK: nv.kernel @fill_n2(%x: f32, %n: index {nv.fixed = [2 : i64]}) attributes {nv.family = "fill"}
// CHECK: %own = nv.alloc : memref<2xf32, #nv.memory<register>>
// CHECK: nv.for Unroll
// CHECK: nv.kernel @fill_n5(
// CHECK: memref<5xf32, #nv.memory<register>>
// CHECK-NOT: nv.kernel @fill
nv.kernel @fill(%x: f32, %n: index {nv.specialize = #nv.values<2, 5>}) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %own = nv.alloc (%n) : memref<?xf32, #nv.memory<register>>
  nv.for %i = %c0 to %n step %c1 {
    nv.store %x, %own[%i] : memref<?xf32, #nv.memory<register>>
  }
}

// Only a serial loop can be pipelined.
// CHECK:     nv.kernel @pipelined_n4(
// CHECK-NOT: Unroll
// CHECK:     nv.for %i {{.*}} stages(2)
// CHECK:     nv.for %k
nv.kernel @pipelined(%x: memref<?xf32>, %y: memref<?xf32>, %n: index {nv.specialize = #nv.values<4>}) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %i = %c0 to %n step %c1 stages(2) {
    %value = nv.load %x[%i] : memref<?xf32>
    nv.store %value, %y[%i] : memref<?xf32>
  }
  nv.for %k = %c0 to %n step %c1 {
    %tile = nv.load %x[%k] : memref<?xf32>, !nv.tile<64xf32>
    nv.store %tile, %y[%k] : memref<?xf32>, !nv.tile<64xf32>
  }
}
