// RUN: xdsl-opt -p nv-merge-kernels %s | filecheck %s

// Names do not count. A constant does, and so does the order of operands; a public kernel stays.
// CHECK: nv.kernel @k0(%x
// CHECK-NOT: %less
// CHECK: nv.kernel @k1(%other
// CHECK: nv.kernel @k2(%swapped
// CHECK: nv.kernel @public
// CHECK: nv.launch @k0
// CHECK-NEXT: nv.launch @k0
// CHECK-NEXT: nv.launch @k1
// CHECK-NEXT: nv.launch @k2
// CHECK-NEXT: nv.launch @public
nv.kernel @k0(%x: memref<i32>, %n: i32) attributes {nv.private} {
  %c = nv.constant 1 : i32
  %v = nv.sub %n, %c : i32
  nv.store %v, %x[] : memref<i32>
}
nv.kernel @k1(%y: memref<i32>, %m: i32) attributes {nv.private} {
  %one = nv.constant 1 : i32
  %less = nv.sub %m, %one : i32
  nv.store %less, %y[] : memref<i32>
}
nv.kernel @k2(%other: memref<i32>, %n: i32) attributes {nv.private} {
  %c = nv.constant 2 : i32
  %v = nv.sub %n, %c : i32
  nv.store %v, %other[] : memref<i32>
}
nv.kernel @k3(%swapped: memref<i32>, %n: i32) attributes {nv.private} {
  %c = nv.constant 1 : i32
  %v = nv.sub %c, %n : i32
  nv.store %v, %swapped[] : memref<i32>
}
nv.kernel @public(%x: memref<i32>, %n: i32) {
  %c = nv.constant 1 : i32
  %v = nv.sub %n, %c : i32
  nv.store %v, %x[] : memref<i32>
}
nv.host @f(%x: memref<i32>, %n: i32) {
  nv.launch @k0(%x, %n) : memref<i32>, i32
  nv.launch @k1(%x, %n) : memref<i32>, i32
  nv.launch @k2(%x, %n) : memref<i32>, i32
  nv.launch @k3(%x, %n) : memref<i32>, i32
  nv.launch @public(%x, %n) : memref<i32>, i32
  nv.host.return
}
