// RUN: %errors -p nv-inline %s | filecheck %s

// CHECK-NOT: func.func @fill
func.func @fill(%y: memref<?xf32>, %n: index, %v: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  func.return
}

// CHECK: func.func @twice
func.func @twice(%v: f32) -> f32 {
  %r = nv.add %v, %v : f32
  func.return %r : f32
}

// A call without effects hides nothing from the analyses, so it stays.
// CHECK-LABEL: nv.kernel @parallel
// CHECK-NEXT: %w = func.call @twice(%value) {nv.pure}
// CHECK-NOT: func.call
// CHECK: nv.for TIDx %i = %c0 to %size
// CHECK-NEXT: nv.store %w, %out[%i]
nv.kernel @parallel(%out: memref<?xf32>, %size: index, %value: f32) {
  %w = func.call @twice(%value) : (f32) -> f32
  func.call @fill(%out, %size, %w) : (memref<?xf32>, index, f32) -> ()
}

// CHECK-LABEL: func.func @show
func.func @show(%v: f32) {
  nv.print %v : f32
  func.return
}

// CHECK-LABEL: nv.kernel @no_parallel_loops
// CHECK-NEXT: func.call @show(%v) :
nv.kernel @no_parallel_loops(%v: f32) {
  func.call @show(%v) : (f32) -> ()
}

// -----

// CHECK: func.func: {{.*}}, so only a kernel can call it
func.func @f(%n: index, %m: index) {
  nv.for TIDx %i = %n to %m step %n {
    nv.print %i : index
  }
  func.return
}

// -----

// CHECK: func.call: @f calls itself, so it cannot hold bound loops or barriers
func.func @f(%n: index, %m: index) {
  nv.for TIDx %i = %n to %m step %n {
    nv.print %i : index
  }
  func.call @f(%n, %m) : (index, index) -> ()
  func.return
}
nv.kernel @k(%n: index, %m: index) {
  func.call @f(%n, %m) : (index, index) -> ()
}

// -----

// CHECK: nv.for: is bound to TIDx, as a loop around it is
func.func @f(%n: index, %m: index) {
  nv.for TIDx %i = %n to %m step %n {
    nv.print %i : index
  }
  func.return
}
nv.kernel @k(%n: index, %m: index) {
  nv.for TIDx %j = %n to %m step %n {
    func.call @f(%n, %m) : (index, index) -> ()
  }
}
