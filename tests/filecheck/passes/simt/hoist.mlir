// RUN: %errors -p nv-hoist %s | filecheck %s

// CHECK-LABEL: @as_far_as_operands_allow
// CHECK: %square = nv.mul %v, %v
// CHECK-NEXT: nv.for %i
// CHECK-NEXT: %row = nv.mul %i, %n
// CHECK-NEXT: nv.for %j
// CHECK-NEXT: %at = nv.add %row, %j
// CHECK-NEXT: nv.store %square
nv.kernel @as_far_as_operands_allow(%y: memref<?xf32>, %n: index, %v: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %i = %c0 to %n step %c1 {
    nv.for %j = %c0 to %n step %c1 {
      %square = nv.mul %v, %v : f32
      %row = nv.mul %i, %n : index
      %at = nv.add %row, %j : index
      nv.store %square, %y[%at] : memref<?xf32>
    }
  }
}

// CHECK-LABEL: @merges_across_loops
// CHECK: %a = nv.add %n, %n
// CHECK: nv.print %a :
// CHECK: nv.print %a :
nv.kernel @merges_across_loops(%n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %i = %c0 to %n step %c1 {
    %a = nv.add %n, %n : index
    nv.print %a : index
  }
  nv.for %j = %c0 to %n step %c1 {
    %b = nv.add %n, %n : index
    nv.print %b : index
  }
}

// The loop may have no iterations, so nothing that can fault leaves it.
// CHECK-LABEL: @load_stays
// CHECK: nv.for %i
// CHECK-NEXT: %v = nv.load
nv.kernel @load_stays(%x: memref<?xf32>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %i = %c0 to %n step %c1 {
    %v = nv.load %x[%c0] : memref<?xf32>
    nv.print %v : f32
  }
}

// CHECK-LABEL: @branch_outside_loops
// CHECK-NEXT: nv.if %c
// CHECK-NEXT: %square = nv.mul
nv.kernel @branch_outside_loops(%c: i1, %v: f32) {
  nv.if %c {
    %square = nv.mul %v, %v : f32
    nv.print %square : f32
  }
}

// CHECK-LABEL: @already_split
// CHECK: nv.for TIDx %i
// CHECK-NEXT: %a = nv.add
nv.kernel @already_split(%n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    %a = nv.add %n, %n : index
    nv.print %a : index
  }
}

// A step of a reduction stays in its branch. Other arithmetic on indices leaves it.
// CHECK-LABEL: @counts_in_a_branch
// CHECK: %next = nv.add %i, %c1
// CHECK-NEXT: nv.if
// CHECK-NEXT: %more = nv.add %count, %next
nv.kernel @counts_in_a_branch(%x: memref<?xi1>, %y: memref<1xindex>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %total = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%count = %c0) -> (index) {
    %is_set = nv.load %x[%i] : memref<?xi1>
    %new = nv.if %is_set -> (index) {
      %next = nv.add %i, %c1 : index
      %more = nv.add %count, %next : index
      nv.yield %more : index
    } else {
      nv.yield %count : index
    }
    nv.yield %new : index
  }
  nv.store %total, %y[%c0] : memref<1xindex>
}
