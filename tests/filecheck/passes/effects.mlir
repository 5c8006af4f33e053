// RUN: xdsl-opt -p cse,canonicalize,dce %s | filecheck %s

// CHECK-LABEL: @regions_that_differ_only_in_a_type
// CHECK: f32 to f16
// CHECK: f32 to f8E5M2
nv.kernel @regions_that_differ_only_in_a_type(%c: i1, %x: f32) {
  %a = nv.if %c -> (f32) {
    %narrow = nv.cast %x : f32 to f16
    %wide = nv.cast %narrow : f16 to f32
    nv.yield %wide : f32
  } else {
    nv.yield %x : f32
  }
  %b = nv.if %c -> (f32) {
    %narrow = nv.cast %x : f32 to f8E5M2
    %wide = nv.cast %narrow : f8E5M2 to f32
    nv.yield %wide : f32
  } else {
    nv.yield %x : f32
  }
  nv.print %a, %b : f32, f32
}

// CHECK-LABEL: @ballot_in_a_branch
// CHECK: nv.vote ballot
// CHECK: nv.if
// CHECK-NEXT: nv.vote ballot
nv.kernel @ballot_in_a_branch(%c: i1, %p: i1) {
  %outer = nv.vote ballot %p
  nv.if %c {
    %inner = nv.vote ballot %p
    nv.print %outer, %inner : ui32, ui32
  }
}

// CHECK-LABEL: @spin_loop
// CHECK: nv.while
// CHECK-NEXT: nv.load volatile
nv.kernel @spin_loop(%flag: memref<i1>) {
  nv.while {
    %busy = nv.load volatile %flag[] : memref<i1>
    nv.condition(%busy)
  } do {}
}

// CHECK-LABEL: @zeros_of_both_signs
// CHECK-NEXT: nv.constant 0.0
// CHECK-NEXT: nv.constant -0.0
// CHECK-NEXT: %a = nv.add
// CHECK-NEXT: %b = nv.add
// CHECK-NEXT: nv.print %a, %b, %a
nv.kernel @zeros_of_both_signs(%x: f32) {
  %plus = nv.constant 0.0 : f32
  %minus = nv.constant -0.0 : f32
  %a = nv.add %x, %plus : f32
  %b = nv.add %x, %minus : f32
  %again = nv.add %x, %plus : f32
  %unused = nv.mul %x, %x : f32
  nv.print %a, %b, %again : f32, f32, f32
}
