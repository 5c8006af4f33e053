// RUN: %errors -p nv-check-barriers %s | filecheck %s

// No block has a thread 48, so all threads take the branch.
// CHECK-LABEL: nv.kernel @within_launch_bounds
// CHECK: nv.barrier
nv.kernel @within_launch_bounds() launch_bounds(48) {
  %c48 = nv.constant 48 : index
  %t = nv.id TIDx
  %low = nv.lt %t, %c48 : index
  nv.if %low {
    nv.barrier
  }
}

// CHECK-LABEL: nv.kernel @within_block_size
// CHECK: nv.barrier
nv.kernel @within_block_size() block_size(64, 2) {
  %c2 = nv.constant 2 : index
  %t = nv.id TIDy
  %low = nv.lt %t, %c2 : index
  nv.if %low {
    nv.barrier
  }
}

// Divergence is not proved: %n may be past every thread.
// CHECK-LABEL: nv.kernel @depends_on_an_argument
// CHECK: nv.barrier
nv.kernel @depends_on_an_argument(%n: index) {
  %t = nv.id TIDx
  %low = nv.lt %t, %n : index
  nv.if %low {
    nv.barrier
  }
}

// CHECK-LABEL: nv.kernel @uniform_in_a_block
// CHECK: nv.barrier
nv.kernel @uniform_in_a_block() {
  %c48 = nv.constant 48 : index
  %b = nv.id BIDx
  %low = nv.lt %b, %c48 : index
  nv.if %low {
    nv.barrier
  }
}

// -----

// CHECK: nv.barrier: waits for the whole block, but threads 0 and 48 along TIDx go different ways at the nv.if around it
nv.kernel @k() {
  %c48 = nv.constant 48 : index
  %t = nv.id TIDx
  %low = nv.lt %t, %c48 : index
  nv.if %low {
    nv.barrier
  }
}

// -----

// CHECK: func.call: waits for the whole block, but threads 0 and 1 along TIDy go different ways at the nv.for around it
func.func @wait() {
  nv.barrier
  func.return
}
nv.kernel @k() {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %t = nv.id TIDy
  nv.for %i = %c0 to %t step %c1 {
    func.call @wait() : () -> ()
  }
}
