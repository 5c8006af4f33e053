// RUN: xdsl-opt -p nv-simplify %s | filecheck %s

!x = memref<?x?xi32>
!t = !nv.tile<4x4xi32>

// Constant tiles fold as their elements do, and different ones stay different.

// CHECK-LABEL: nv.kernel @constants
// CHECK:      %[[SEVEN:.*]] = nv.constant 7 : !nv.tile<4x4xi32>
// CHECK-NEXT: nv.store %[[SEVEN]]
// CHECK-NEXT: %a = nv.load
// CHECK-NEXT: %b = nv.mul %a, %[[THREE:.*]] :
// CHECK-NEXT: %c = nv.mul %a, %four
// CHECK-NEXT: %e = nv.sub %b, %c
nv.kernel @constants(%x: !x, %i: index) {
  %half = nv.constant 3.5 : !nv.tile<16xf32>
  %flat = nv.cast %half : !nv.tile<16xf32> to !nv.tile<16xi32>
  %three = nv.reshape %flat : !nv.tile<16xi32> -> !t
  %four = nv.constant 4 : !t
  %sum = nv.add %three, %four : !t
  nv.store %sum, %x[%i, %i] : !x, !t
  %a = nv.load %x[%i, %i] : !x, !t
  %b = nv.mul %a, %three : !t
  %c = nv.mul %a, %four : !t
  %d = nv.mul %a, %four : !t
  %e = nv.sub %b, %d : !t
}

// A transposed square has the type of its operand, but not its elements.

// CHECK-LABEL: nv.kernel @rearranged
// CHECK:      %turned = nv.transpose %a[1, 0]
// CHECK-NEXT: nv.store %turned
// CHECK:      %[[ALL:.*]] = nv.splat %n : !nv.tile<4x4xi32>
// CHECK-NEXT: nv.store %[[ALL]]
nv.kernel @rearranged(%x: !x, %i: index, %n: i32) {
  %c0 = nv.constant 0 : i32
  %zeros = nv.splat %c0 : !t
  %a = nv.load %x[%i, %i] : !x, !t
  %same = nv.transpose %a[0, 1] : !t -> !t
  %still = nv.add %same, %zeros : !t
  %turned = nv.transpose %still[1, 0] : !t -> !t
  nv.store %turned, %x[%i, %i] : !x, !t
  %row = nv.splat %n : !nv.tile<1x4xi32>
  %all = nv.broadcast %row : !nv.tile<1x4xi32> -> !t
  nv.store %all, %x[%i, %i] : !x, !t
}

// CHECK-LABEL: nv.kernel @transposed_twice
// CHECK:      %[[ONCE:.*]] = nv.transpose %a[1, 0, 2]
// CHECK-NEXT: nv.store %[[ONCE]]
// CHECK-NEXT: nv.store %a,
nv.kernel @transposed_twice(%x: memref<?x?x?xi32>, %i: index) {
  %a = nv.load %x[%i, %i, %i] : memref<?x?x?xi32>, !nv.tile<2x4x8xi32>
  %b = nv.transpose %a[1, 2, 0] : !nv.tile<2x4x8xi32> -> !nv.tile<4x8x2xi32>
  %c = nv.transpose %b[0, 2, 1] : !nv.tile<4x8x2xi32> -> !nv.tile<4x2x8xi32>
  %d = nv.transpose %b[2, 0, 1] : !nv.tile<4x8x2xi32> -> !nv.tile<2x4x8xi32>
  nv.store %c, %x[%i, %i, %i] : memref<?x?x?xi32>, !nv.tile<4x2x8xi32>
  nv.store %d, %x[%i, %i, %i] : memref<?x?x?xi32>, !nv.tile<2x4x8xi32>
}
