// RUN: %errors -p nv-outline-kernels,nv-outline-kernels %s | filecheck %s

// Each kernel takes what it uses. A value that outlives its kernel goes through a buffer, and pure
// ops on the host's values are computed again.
// CHECK-LABEL: nv.kernel @f_kernel0(%x: memref<8xf32>, %y: memref<8xf32>, %first: memref<f32> {nv.restrict})
// CHECK-SAME: nv.private
// CHECK: nv.store %{{.*}}, %first[]
// CHECK-LABEL: nv.kernel @f_kernel1(%n: index, %first: memref<f32> {nv.restrict}, %z: memref<8xf32>)
// CHECK: %half = nv.div %n
// CHECK: nv.load %first[]
// CHECK-LABEL: nv.host @f
// CHECK-NEXT: %first = nv.host.alloc -> memref<f32>
// CHECK-NEXT: nv.launch @f_kernel0(%x, %y, %first)
// CHECK-NEXT: nv.launch @f_kernel1(%n, %first, %z)
// CHECK-NEXT: nv.host.return
nv.host @f(%x: memref<8xf32>, %y: memref<8xf32>, %z: memref<8xf32>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c2 = nv.constant 2 : index
  %half = nv.div %n, %c2 : index
  %first = nv.load %x[%c0] : memref<8xf32>
  nv.segmenter_set
  nv.for TIDx %i = %c0 to %c2 step %c1 {
    nv.store %first, %y[%i] : memref<8xf32>
  }
  nv.segmenter_set
  nv.for TIDx %i = %c0 to %half step %c1 {
    nv.store %first, %z[%i] : memref<8xf32>
  }
  nv.host.return
}

// -----

// The host computes no floats, so a kernel makes the condition, and the host reads it.
// CHECK-LABEL: nv.kernel @g_kernel0
// CHECK: nv.lt
// CHECK-LABEL: nv.host @g
// CHECK: nv.assert %ok, "stays here"
// CHECK: nv.launch @g_kernel0
// CHECK-NEXT: %[[SMALL:.*]] = nv.load %{{.*}}[] : memref<i1>
// CHECK-NEXT: nv.if %[[SMALL]]
// CHECK-NEXT: nv.host.print %x
nv.host @g(%x: memref<8xf32>, %a: f32, %b: f32, %ok: i1) {
  nv.assert %ok, "stays here"
  %small = nv.lt %a, %b : f32
  nv.if %small {
    nv.host.print %x : memref<8xf32>
  }
  nv.host.return
}

// -----

// CHECK: nv.host.print: is for the host, so it cannot stand in a parallel loop
nv.host @h(%x: memref<8xf32>, %n: index) {
  nv.for BIDx %i = %n to %n step %n {
    nv.host.print %x : memref<8xf32>
  }
  nv.host.return
}

// -----

// CHECK: nv.alloc: is used by two launches, which only global memory outlives
nv.host @h(%x: memref<8xf32>, %v: f32) {
  %own = nv.alloc : memref<f32, #nv.memory<register>>
  nv.store %v, %own[] : memref<f32, #nv.memory<register>>
  nv.host.print %x : memref<8xf32>
  nv.store %v, %own[] : memref<f32, #nv.memory<register>>
  nv.host.return
}
