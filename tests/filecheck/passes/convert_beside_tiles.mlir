// RUN: xdsl-opt -p convert-to-nv %s | filecheck %s

// Functions that take and give tiles may have upstream's ops too.

!t = !nv.tile<8xf32>

// CHECK-LABEL: func.func @scaled(%t: !nv.tile<8xf32>) -> !nv.tile<8xf32>
// CHECK-NEXT:  nv.constant 2.0 : f32
func.func @scaled(%t: !t) -> !t {
  %two = arith.constant 2.0 : f32
  %twos = nv.splat %two : !t
  %twice = nv.mul %t, %twos : !t
  func.return %twice : !t
}

// CHECK-LABEL: nv.kernel @k
// CHECK-NEXT:  %i = nv.constant 0 : index
// CHECK-NEXT:  %a = nv.load %x[%i] : memref<?xf32>, !nv.tile<8xf32>
// CHECK-NEXT:  %b = func.call @scaled(%a)
nv.kernel @k(%x: memref<?xf32>) {
  %i = arith.constant 0 : index
  %a = nv.load %x[%i] : memref<?xf32>, !t
  %b = func.call @scaled(%a) : (!t) -> !t
  nv.store %b, %x[%i] : memref<?xf32>, !t
}
