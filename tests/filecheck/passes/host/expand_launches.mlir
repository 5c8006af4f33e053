// RUN: %errors -p lower-nv-to-cuda,nv-expand-launches %s | filecheck %s

// The second launch uses the shape that the first has computed.
// CHECK-LABEL: nv.host @f
// CHECK: %[[ROWS:.*]] = nv.dim %y, 0
// CHECK: nv.host.option "grid.x"
// CHECK: nv.host.enqueue @fill(%y, %v) [[SHAPE:grid.*]] :
// CHECK-NEXT: nv.host.enqueue @fill(%y, %v) [[SHAPE]] :
nv.kernel @fill(%y: memref<?xf32>, %v: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : memref<?xf32>
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
}
nv.host @f(%y: memref<?xf32>, %v: f32) {
  nv.launch @fill(%y, %v) : memref<?xf32>, f32
  nv.launch @fill(%y, %v) : memref<?xf32>, f32
  nv.host.return
}

// -----

// CHECK: nv.launch: @missing is no kernel that lower-nv-to-cuda has lowered
nv.host @f() {
  nv.launch @missing()
  nv.host.return
}

// -----

// CHECK: nv.launch: @k takes (f32)
nv.kernel @k(%v: f32) {
}
nv.host @f(%n: i32) {
  nv.launch @k(%n) : i32
  nv.host.return
}
