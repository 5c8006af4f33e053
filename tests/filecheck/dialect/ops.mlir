// RUN: xdsl-opt %s | xdsl-opt | filecheck %s
// RUN: xdsl-opt --print-op-generic %s | xdsl-opt | filecheck %s

// CHECK: nv.kernel @constants() {
nv.kernel @constants() {
  // CHECK-NEXT: nv.constant 18446744073709551615 : ui64
  %largest = nv.constant 18446744073709551615 : ui64
  // CHECK-NEXT: nv.constant -128 : i8
  %bits = nv.constant 0x80 : i8
  // CHECK-NEXT: nv.constant [0.0, -0.0] : vector<2xf32>
  %zeros = nv.constant [0.0, -0.0] : vector<2xf32>
  // CHECK-NEXT: nv.constant 16777216.0 : vector<4xf32>
  %large = nv.constant 16777216.0 : vector<4xf32>
  // CHECK-NEXT: nv.constant 0x7E01 : f16
  %payload = nv.constant 0x7E01 : f16
  // CHECK-NEXT: nv.constant -inf : f8E5M2
  %lowest = nv.constant -inf : f8E5M2
  // CHECK-NEXT: nv.constant (0.0, 1.0) : complex<f64>
  %i = nv.constant (0, 1) : complex<f64>
}

// CHECK: nv.kernel @memory(%x: memref<?x8xf32, strided<[?, 1]>> {nv.restrict}, %i: index) launch_bounds(256, 2) {
nv.kernel @memory(%x: memref<?x8xf32, strided<[?, 1]>> {nv.restrict}, %i: index) launch_bounds(256, 2) {
  // CHECK-NEXT: %rest = nv.alloc dynamic align(128) : memref<?xf32, #nv.memory<shared>>
  %rest = nv.alloc dynamic align(128) : memref<?xf32, #nv.memory<shared>>
  // CHECK-NEXT: %v = nv.load nc %x[%i, %i] {note} : memref<?x8xf32, strided<[?, 1]>>, vector<4xf32>
  %v = nv.load nc %x[%i, %i] {note} : memref<?x8xf32, strided<[?, 1]>>, vector<4xf32>
  // CHECK-NEXT: %lane = nv.extract %v[%i] : vector<4xf32>
  %lane = nv.extract %v[%i] : vector<4xf32>
  // CHECK-NEXT: %old = nv.atomic max %lane, %rest[%i] : memref<?xf32, #nv.memory<shared>>
  %old = nv.atomic max %lane, %rest[%i] : memref<?xf32, #nv.memory<shared>>
  // CHECK-NEXT: nv.print "größe \"{}\"\n", %old : f32
  nv.print "größe \"{}\"\n", %old : f32
  // CHECK-NEXT: nv.printf "%4d: %.2f%%", %i, %old : index, f32
  nv.printf "%4d: %.2f%%", %i, %old : index, f32
  %is_same = nv.eq %old, %lane : f32
  // CHECK: nv.assert %is_same, "größe \"%s\""
  nv.assert %is_same, "größe \"%s\""
}

// An op that ends in optional operands leaves the next op's results alone.
// CHECK: nv.kernel @neighbours(%c: i1) {
nv.kernel @neighbours(%c: i1) {
  // CHECK-NEXT: nv.barrier
  nv.barrier
  // CHECK-NEXT: %a, %b = nv.if %c -> (i1, i1) {
  %a, %b = nv.if %c -> (i1, i1) {
    nv.yield %c, %c : i1, i1
  } else {
    nv.yield %c, %c : i1, i1
  }
  // CHECK: nv.print "done"
  nv.print "done"
  // CHECK-NEXT: %lanes = nv.vote ballot %a
  %lanes = nv.vote ballot %a
}
