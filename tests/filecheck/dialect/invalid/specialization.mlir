// RUN: %errors %s | filecheck %s

// CHECK: nv.kernel: %n has no value in #nv.range<4, 3>, so there would be no variant
nv.kernel @k(%n: index {nv.specialize = #nv.range<4, 3>}) {}

// -----

// CHECK: nv.kernel: asks for 1000000000000 variants, past the limit of 4096
nv.kernel @k(%n: index {nv.specialize = #nv.range<1, 1000000000000>}) {}

// -----

// CHECK: nv.kernel: nv.specialize marks an integer, but %x is f32
nv.kernel @k(%x: f32 {nv.specialize = #nv.range<1, 2>}) {}

// -----

// CHECK: nv.kernel: nv.specialize takes #nv.range<1, 4> or #nv.values<2, 8>, not 3 : i64
nv.kernel @k(%n: i32 {nv.specialize = 3}) {}

// -----

// CHECK: nv.kernel: %n is ui8, and cannot be specialised on 256
nv.kernel @k(%n: ui8 {nv.specialize = #nv.range<1, 256>}) {}

// -----

// CHECK: nv.kernel: #nv.values<1, 1> has a value twice
nv.kernel @k(%n: i32 {nv.specialize = #nv.values<1, 1>}) {}

// -----

// CHECK: nv.kernel: nv.fallback is for a kernel with an argument marked nv.specialize
nv.kernel @k() attributes {nv.fallback} {}

// -----

// CHECK: nv.kernel: !nv.generic<T: f16, f32> must be the element of a memref
nv.kernel @k(%x: !nv.generic<T: f16, f32>) {}

// -----

// CHECK: nv.cast: !nv.generic<T: f16, f32> is in none of this function's arguments
nv.kernel @k(%x: f32) {
  %y = nv.cast %x : f32 to !nv.generic<T: f16, f32>
}

// -----

// CHECK: nv.sqrt: with T = i32: does not take i32
!T = !nv.generic<T: f32, i32>
nv.kernel @k(%m: memref<!T>, %x: !T) {
  %y = nv.sqrt %x : !T
}

// -----

// CHECK: nv.constant: the types of !nv.generic<T: f16, f32> round this differently; nv.cast it from f64
!T = !nv.generic<T: f16, f32>
nv.kernel @k(%m: memref<!T>) {
  %y = nv.constant 0.1 : !T
}

// -----

// CHECK: nv.alloc: takes one size for each ? of a row-major memref, not 1 for
nv.kernel @k(%n: index) {
  %b = nv.alloc (%n) : memref<?x?xf32, #nv.memory<register>>
}
