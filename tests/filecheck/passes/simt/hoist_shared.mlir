// RUN: %errors -p nv-hoist-shared %s | filecheck %s

// CHECK-LABEL: @shared_moves_and_registers_stay
// CHECK: %tile = nv.alloc
// CHECK-NEXT: nv.for BIDx %i
// CHECK-NEXT: nv.if %c
// CHECK-NEXT: %own = nv.alloc
// CHECK-NEXT: %square = nv.mul
nv.kernel @shared_moves_and_registers_stay(%n: index, %c: i1, %v: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.if %c {
      %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
      %own = nv.alloc : memref<4xf32, #nv.memory<register>>
      %square = nv.mul %v, %v : f32
      nv.store %square, %tile[%c0] : memref<64xf32, #nv.memory<shared>>
      nv.store %square, %own[%c0] : memref<4xf32, #nv.memory<register>>
    }
  }
}

// CHECK-LABEL: @two_buffers_stay_two
// CHECK: %a = nv.alloc
// CHECK-NEXT: %b = nv.alloc
// CHECK-NEXT: nv.if %c
// CHECK-NEXT: nv.store %v, %a[%i]
// CHECK: nv.store %v, %b[%i]
nv.kernel @two_buffers_stay_two(%i: index, %c: i1, %v: f32) {
  nv.if %c {
    %a = nv.alloc : memref<64xf32, #nv.memory<shared>>
    nv.store %v, %a[%i] : memref<64xf32, #nv.memory<shared>>
  } else {
    %b = nv.alloc : memref<64xf32, #nv.memory<shared>>
    nv.store %v, %b[%i] : memref<64xf32, #nv.memory<shared>>
  }
}
