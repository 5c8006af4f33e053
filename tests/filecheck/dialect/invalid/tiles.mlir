// RUN: %errors %s | filecheck %s

// CHECK: nv.load: needs a memref, not f32
func.func @f(%i: index, %s: f32) {
  %r = nv.load %s[%i] : f32, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.load: a tile belongs to the whole block, but memref<4x8xf32, #nv.memory<register>> to one thread; use shared
func.func @f(%i: index, %own: memref<4x8xf32, #nv.memory<register>>) {
  %r = nv.load %own[%i, %i] : memref<4x8xf32, #nv.memory<register>>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.gather: what it moves must be a tile, not f32
func.func @f(%at: !nv.tile<4x8xindex>, %x: memref<?x?xf32>, %i: index) {
  %r = nv.gather %x[%at, %i] : memref<?x?xf32>, f32
  func.return
}

// -----

// CHECK: nv.store: memref<?x?xf32> holds f32, not f16; nothing converts silently
func.func @f(%h: !nv.tile<4x8xf16>, %x: memref<?x?xf32>, %i: index) {
  nv.store %h, %x[%i, %i] : memref<?x?xf32>, !nv.tile<4x8xf16>
  func.return
}

// -----

// CHECK: nv.load: lacks the operand for its mask or its fill
func.func @f(%x: memref<?x?xf32>) {
  %r = "nv.load"(%x) <{masked}> : (memref<?x?xf32>) -> !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.load: memref<?x?xf32> needs 2 indices, not 1
func.func @f(%x: memref<?x?xf32>, %i: index) {
  %r = nv.load %x[%i] : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.load: an index must be index, not f32
func.func @f(%x: memref<?x?xf32>, %i: index, %s: f32) {
  %r = nv.load %x[%i, %s] : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.load: takes scalar indices; nv.gather and nv.scatter take tiles of them
func.func @f(%at: !nv.tile<4x8xindex>, %x: memref<?x?xf32>, %i: index) {
  %r = nv.load %x[%at, %i] : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.gather: a tile of indices must be a tile of 4 x 8 x index, not !nv.tile<8xindex>
func.func @f(%at: !nv.tile<4x8xindex>, %x: memref<?x?xf32>, %few: !nv.tile<8xindex>) {
  %r = nv.gather %x[%at, %few] : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.load: !nv.tile<4x8xf32> has more axes than memref<?xf32>; use nv.reshape
func.func @f(%i: index, %y: memref<?xf32>) {
  %r = nv.load %y[%i] : memref<?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.scatter: at least one index must be a tile; nv.load and nv.store take scalars
func.func @f(%t: !nv.tile<4x8xf32>, %x: memref<?x?xf32>, %i: index) {
  nv.scatter %t, %x[%i, %i] : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.store: the mask must be a tile of 4 x 8 x i1, not i1
func.func @f(%t: !nv.tile<4x8xf32>, %x: memref<?x?xf32>, %i: index, %b: i1) {
  nv.store %t, %x[%i, %i] mask %b : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.store: only a load or a gather takes a value after `else`
func.func @f(%t: !nv.tile<4x8xf32>, %x: memref<?x?xf32>, %i: index, %s: f32) {
  nv.store %t, %x[%i, %i] else %s : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.load: the value after `else` must be f32, not !nv.tile<4x8xf32>
func.func @f(%t: !nv.tile<4x8xf32>, %m: !nv.tile<4x8xi1>, %x: memref<?x?xf32>, %i: index) {
  %r = nv.load %x[%i, %i] mask %m else %t : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.load: a tile takes no hint, not 'cs'
func.func @f(%x: memref<?x?xf32>, %i: index) {
  %r = nv.load cs %x[%i, %i] : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.load: only a tile takes a mask or `else`, not f32; use nv.if
func.func @f(%x: memref<?x?xf32>, %i: index, %b: i1) {
  %r = nv.load %x[%i, %i] mask %b : memref<?x?xf32>
  func.return
}

// -----

// CHECK: nv.atomic_cas: takes no mask and no `else`
func.func @f(%x: memref<?x?xf32>, %i: index, %s: f32, %b: i1) {
  %r = nv.atomic_cas %s, %s, %x[%i, %i] mask %b : memref<?x?xf32>
  func.return
}

// -----

// CHECK: nv.atomic: the kind must be add, min, max, and, or, xor or exchange, not 'mul'
func.func @f(%t: !nv.tile<4x8xf32>, %at: !nv.tile<4x8xindex>, %x: memref<?x?xf32>, %i: index) {
  %r = nv.atomic mul %t, %x[%at, %i] : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.atomic: add does not take i8. It takes i32,
func.func @f(%at: !nv.tile<4x8xindex>, %i: index, %bytes: memref<?x?xi8>, %by: !nv.tile<4x8xi8>) {
  %r = nv.atomic add %by, %bytes[%at, %i] : memref<?x?xi8>, !nv.tile<4x8xi8>
  func.return
}

// -----

// CHECK: nv.atomic: the value must be a tile of 4 x 8 x f32, not f32
func.func @f(%at: !nv.tile<4x8xindex>, %x: memref<?x?xf32>, %i: index, %s: f32) {
  %r = nv.atomic add %s, %x[%at, %i] : memref<?x?xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.iota: the result must be a tile, not index
func.func @f() {
  %r = nv.iota axis 0 : index
  func.return
}

// -----

// CHECK: nv.iota: !nv.tile<4x8xindex> has no axis 2; use 0 to 1
func.func @f() {
  %r = nv.iota axis 2 : !nv.tile<4x8xindex>
  func.return
}

// -----

// CHECK: nv.iota: counts in integers, not f32; nv.cast the result
func.func @f() {
  %r = nv.iota axis 0 : !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.iota: i8 cannot count to 255; use a wider integer
func.func @f() {
  %r = nv.iota axis 0 : !nv.tile<256xi8>
  func.return
}

// -----

// CHECK: nv.reshape: the operand must be a tile, not f32
func.func @f(%s: f32) {
  %r = nv.reshape %s : f32 -> !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.reshape: cannot change f32 to f16; write an nv.cast
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.reshape %t : !nv.tile<4x8xf32> -> !nv.tile<32xf16>
  func.return
}

// -----

// CHECK: nv.reshape: 4 x 8 and 16 must have the same number of elements
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.reshape %t : !nv.tile<4x8xf32> -> !nv.tile<16xf32>
  func.return
}

// -----

// CHECK: nv.broadcast: keeps the number of axes; nv.reshape adds axes of side 1
func.func @f(%v: !nv.tile<8xf32>) {
  %r = nv.broadcast %v : !nv.tile<8xf32> -> !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.broadcast: only a side of 1 can grow, so 4 x 8 cannot become 8 x 8
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.broadcast %t : !nv.tile<4x8xf32> -> !nv.tile<8x8xf32>
  func.return
}

// -----

// CHECK: nv.transpose: [1, 1] must name each axis from 0 to 1 once
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.transpose %t[1, 1] : !nv.tile<4x8xf32> -> !nv.tile<8x8xf32>
  func.return
}

// -----

// CHECK: nv.transpose: the result must be a tile of 8 x 4 x f32, not !nv.tile<4x8xf32>
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.transpose %t[1, 0] : !nv.tile<4x8xf32> -> !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.slice: keeps the number of axes; nv.reshape drops axes of side 1
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.slice %t[0, 0] : !nv.tile<4x8xf32> -> !nv.tile<8xf32>
  func.return
}

// -----

// CHECK: nv.slice: needs 2 offsets, not 1
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.slice %t[0] : !nv.tile<4x8xf32> -> !nv.tile<4x4xf32>
  func.return
}

// -----

// CHECK: nv.slice: 8 to 12 is outside axis 1, of side 8
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.slice %t[0, 8] : !nv.tile<4x8xf32> -> !nv.tile<4x4xf32>
  func.return
}

// -----

// CHECK: nv.slice: the offset 2 must be a multiple of the slice's side, 4
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.slice %t[0, 2] : !nv.tile<4x8xf32> -> !nv.tile<4x4xf32>
  func.return
}

// -----

// CHECK: nv.convert_layout: the result must be a tile of 4 x 8 x f32, not !nv.tile<8x4xf32>
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.convert_layout %t : !nv.tile<4x8xf32> -> !nv.tile<8x4xf32>
  func.return
}

// -----

// CHECK: nv.concat: operand 2 must be a tile of 4 x 8 x f32, not !nv.tile<1x8xf32>
func.func @f(%t: !nv.tile<4x8xf32>, %row: !nv.tile<1x8xf32>) {
  %r = nv.concat %t, %row axis 0 : !nv.tile<4x8xf32>, !nv.tile<1x8xf32> -> !nv.tile<8x8xf32>
  func.return
}

// -----

// CHECK: nv.concat: the result must be a tile of 4 x 16 x f32, not !nv.tile<8x8xf32>
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.concat %t, %t axis 1 : !nv.tile<4x8xf32>, !nv.tile<4x8xf32> -> !nv.tile<8x8xf32>
  func.return
}

// -----

// CHECK: nv.item: takes a tile of one element, not !nv.tile<4x8xf32>; use nv.reduce or nv.slice first
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.item %t : !nv.tile<4x8xf32> -> f32
  func.return
}

// -----

// CHECK: nv.item: the result must be f32, not f64
func.func @f(%one: !nv.tile<1xf32>) {
  %r = nv.item %one : !nv.tile<1xf32> -> f64
  func.return
}

// -----

// CHECK: nv.dot: takes 3 operands, not 2
func.func @f(%t: !nv.tile<4x8xf32>, %u: !nv.tile<8x4xf32>) {
  %r = nv.dot %t, %u : !nv.tile<4x8xf32>, !nv.tile<8x4xf32>
  func.return
}

// -----

// CHECK: nv.dot: operand 3 must be a tile, not f32
func.func @f(%t: !nv.tile<4x8xf32>, %u: !nv.tile<8x4xf32>, %s: f32) {
  %r = nv.dot %t, %u, %s : !nv.tile<4x8xf32>, !nv.tile<8x4xf32>, f32
  func.return
}

// -----

// CHECK: nv.dot: multiplies tiles of two axes, not !nv.tile<4x8xf32> and !nv.tile<8xf32>; loop over a batch
func.func @f(%t: !nv.tile<4x8xf32>, %v: !nv.tile<8xf32>) {
  %r = nv.dot %t, %v, %t : !nv.tile<4x8xf32>, !nv.tile<8xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.dot: cannot multiply 4 x 8 by 4 x 8: K is 8 in one and 4 in the other
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.dot %t, %t, %t : !nv.tile<4x8xf32>, !nv.tile<4x8xf32>, !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.dot: cannot multiply f16 by f32; nv.cast both to one of: f16; bf16; f8E4M3FN or f8E5M2; i8 or ui8; f32; f64; i32; i64
func.func @f(%u: !nv.tile<8x4xf32>, %h: !nv.tile<4x8xf16>, %sq: !nv.tile<4x4xf32>) {
  %r = nv.dot %h, %u, %sq : !nv.tile<4x8xf16>, !nv.tile<8x4xf32>, !nv.tile<4x4xf32>
  func.return
}

// -----

// CHECK: nv.dot: tf32 is for operands of f32, not f16
func.func @f(%h: !nv.tile<4x8xf16>, %sq: !nv.tile<4x4xf32>, %hu: !nv.tile<8x4xf16>) {
  %r = nv.dot tf32 %h, %hu, %sq : !nv.tile<4x8xf16>, !nv.tile<8x4xf16>, !nv.tile<4x4xf32>
  func.return
}

// -----

// CHECK: nv.dot: the accumulator must be a tile of 4 x 4 x f32, not !nv.tile<4x4xf16>
func.func @f(%h: !nv.tile<4x8xf16>, %hu: !nv.tile<8x4xf16>, %sh: !nv.tile<4x4xf16>) {
  %r = nv.dot %h, %hu, %sh : !nv.tile<4x8xf16>, !nv.tile<8x4xf16>, !nv.tile<4x4xf16>
  func.return
}

// -----

// CHECK: nv.dot: the result must be a tile of 4 x 4 x f32, not !nv.tile<4x8xf32>
func.func @f(%t: !nv.tile<4x8xf32>, %u: !nv.tile<8x4xf32>, %sq: !nv.tile<4x4xf32>) {
  %r = nv.dot %t, %u, %sq : !nv.tile<4x8xf32>, !nv.tile<8x4xf32>, !nv.tile<4x4xf32> -> !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.reduce: takes at least one tile
func.func @f() {
  "nv.reduce"() <{axis = #builtin.int<0>}> ({}) : () -> ()
  func.return
}

// -----

// CHECK: nv.reduce: gives 1 result, not 2
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r, %w = nv.reduce %t axis 0 : !nv.tile<4x8xf32> -> !nv.tile<1x8xf32>, !nv.tile<1x8xf32> (%p, %q) {
    %sum = nv.add %p, %q : f32
    nv.yield %sum : f32
  }
  func.return
}

// -----

// CHECK: nv.reduce: result 1 must be a tile of 1 x 8 x f32, not !nv.tile<8xf32>
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.reduce %t axis 0 : !nv.tile<4x8xf32> -> !nv.tile<8xf32> (%p, %q) {
    %sum = nv.add %p, %q : f32
    nv.yield %sum : f32
  }
  func.return
}

// -----

// CHECK: nv.scan: operand 2 must be a tile of 4 x 8 x f32, not !nv.tile<8x4xf32>
func.func @f(%t: !nv.tile<4x8xf32>, %u: !nv.tile<8x4xf32>) {
  %r, %w = nv.scan %t, %u axis 0 : !nv.tile<4x8xf32>, !nv.tile<8x4xf32> (%p, %q, %c, %d) {
    nv.yield %p, %q : f32, f32
  }
  func.return
}

// -----

// CHECK: nv.scan: the region takes 2 values, not 1: an element of each tile, and then another of each
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.scan %t axis 0 : !nv.tile<4x8xf32> (%p) {
  }
  func.return
}

// -----

// CHECK: nv.scan: the combiner must end in an nv.yield of (f32), not ()
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.scan %t axis 0 : !nv.tile<4x8xf32> (%p, %q) {
  }
  func.return
}

// -----

// CHECK: nv.item: cannot use a tile in the region of nv.scan
func.func @f(%t: !nv.tile<4x8xf32>, %one: !nv.tile<1xf32>) {
  %r = nv.scan %t axis 0 : !nv.tile<4x8xf32> (%p, %q) {
    %w = nv.item %one : !nv.tile<1xf32> -> f32
    nv.yield %w : f32
  }
  func.return
}

// -----

// CHECK: nv.load: touches memory or other threads, which nv.scan cannot
func.func @f(%t: !nv.tile<4x8xf32>, %i: index, %y: memref<?xf32>) {
  %r = nv.scan %t axis 0 : !nv.tile<4x8xf32> (%p, %q) {
    %w = nv.load %y[%i] : memref<?xf32>
    nv.yield %w : f32
  }
  func.return
}

// -----

// CHECK: nv.add: %s is f32, but is used as !nv.tile<4x8xf32>; nv.splat makes a tile of a scalar
func.func @f(%t: !nv.tile<4x8xf32>, %s: f32) {
  %r = nv.add %t, %s : !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.add: %row is !nv.tile<1x8xf32>, but is used as !nv.tile<4x8xf32>; nothing broadcasts silently, so write an nv.broadcast
func.func @f(%t: !nv.tile<4x8xf32>, %row: !nv.tile<1x8xf32>) {
  %r = nv.add %t, %row : !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.add: %h is !nv.tile<4x8xf16>, but is used as !nv.tile<4x8xf32>; nothing converts silently, so write an nv.cast
func.func @f(%t: !nv.tile<4x8xf32>, %h: !nv.tile<4x8xf16>) {
  %r = nv.add %t, %h : !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.exp: does not take !nv.tile<4x8xi32>
func.func @f(%n: !nv.tile<4x8xi32>) {
  %r = nv.exp %n : !nv.tile<4x8xi32>
  func.return
}

// -----

// CHECK: nv.cast: cannot turn f32 into !nv.tile<4x8xf32>; use nv.splat or nv.item
func.func @f(%s: f32) {
  %r = nv.cast %s : f32 to !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.cast: the result must be !nv.tile<4x8xf16>, not !nv.tile<8x4xf16>
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.cast %t : !nv.tile<4x8xf32> to !nv.tile<8x4xf16>
  func.return
}

// -----

// CHECK: nv.bitcast: f32 has 32 bits but f16 has 16
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.bitcast %t : !nv.tile<4x8xf32> to !nv.tile<4x8xf16>
  func.return
}

// -----

// CHECK: nv.where: the condition must be i1, not !nv.tile<4x8xi1>
func.func @f(%m: !nv.tile<4x8xi1>, %s: f32) {
  %r = nv.where %m, %s, %s : f32
  func.return
}

// -----

// CHECK: nv.rng_uniform: the element must be !nv.tile<4x8xindex>, not index; nv.splat makes a tile of a scalar
func.func @f(%i: index, %seed: ui64) {
  %r = nv.rng_uniform %seed, %seed, %i : !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.constant: f32 takes one value, not a list
func.func @f() {
  %r = nv.constant [1.0, 2.0] : !nv.tile<2xf32>
  func.return
}

// -----

// CHECK: nv.print: works on one thread's values, not on a tile (!nv.tile<4x8xf32>); pass the elements through a shared buffer, or use nv.item
func.func @f(%t: !nv.tile<4x8xf32>) {
  nv.print %t : !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.combine: works on one thread's values, not on a tile
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.combine (%p = %t), (%q = %t) -> (!nv.tile<4x8xf32>) {
    nv.yield %p : !nv.tile<4x8xf32>
  }
  func.return
}

// -----

// CHECK: nv.extract: works on one thread's values, not on a tile
func.func @f(%t: !nv.tile<4x8xf32>) {
  %r = nv.extract %t[0] : !nv.tile<4x8xf32>
  func.return
}

// -----

// CHECK: nv.for: is bound to BIDx, so it cannot carry a tile; carry it in a serial loop
func.func @f(%t: !nv.tile<4x8xf32>, %i: index) {
  %r = nv.for BIDx %k = %i to %i step %i iter_args(%p = %t) -> (!nv.tile<4x8xf32>) {
    %q = nv.add %p, %t : !nv.tile<4x8xf32>
    nv.yield %q : !nv.tile<4x8xf32>
  }
  func.return
}

// -----

// CHECK: nv.kernel: argument 1: !nv.tile<4x8xf32> belongs to a whole block, so it cannot be a kernel's argument, a buffer's element or a part of another type
nv.kernel @k(%t: !nv.tile<4x8xf32>) {
}

// -----

// CHECK: nv.alloc: !nv.tile<4x8xf32> belongs to a whole block, so it cannot be a kernel's argument, a buffer's element or a part of another type
nv.kernel @k() {
  %r = nv.alloc : memref<2x!nv.tile<4x8xf32>, #nv.memory<shared>>
}

// -----

// CHECK: !nv.array cannot hold this type: !nv.tile<4x8xf32> belongs to a whole block, so it cannot be a kernel's argument, a buffer's element or a part of another type
nv.kernel @k(%t: !nv.array<2 x !nv.tile<4x8xf32>>) {
}

// -----

// CHECK: nv.iota: gives a tile, which only a kernel's block can hold
nv.host @h() {
  %r = nv.iota axis 0 : !nv.tile<4x8xindex>
  nv.host.return
}

// -----

// CHECK: nv.dot: with T = f64: the accumulator must be a tile of 4 x 4 x f64, not !nv.tile<4x4xf32>
!T = !nv.generic<T: f16, f64>
nv.kernel @k(%x: memref<?x?x!T>, %i: index) {
  %a = nv.load %x[%i, %i] : memref<?x?x!T>, !nv.tile<4x4x!T>
  %c = nv.constant 0.0 : !nv.tile<4x4xf32>
  %r = nv.dot %a, %a, %c : !nv.tile<4x4x!T>, !nv.tile<4x4x!T>, !nv.tile<4x4xf32>
}
