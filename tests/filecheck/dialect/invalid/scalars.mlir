// RUN: %errors %s | filecheck %s

// CHECK: nv.add: %b is f16, but is used as f32; nothing converts silently, so write an nv.cast
nv.kernel @k(%a: f32, %b: f16) {
  %r = nv.add %a, %b : f32
}

// -----

// CHECK: nv.mul: %b is f32, but is used as vector<4xf32>; nv.splat makes a vector of a scalar
nv.kernel @k(%a: vector<4xf32>, %b: f32) {
  %r = nv.mul %a, %b : vector<4xf32>
}

// -----

// CHECK: nv.add: operand 2 must be i32, not ui32
nv.kernel @k(%a: i32, %b: ui32) {
  %r = "nv.add"(%a, %b) : (i32, ui32) -> i32
}

// -----

// CHECK: nv.lt: the result must be i1, not f32
nv.kernel @k(%a: f32) {
  %r = "nv.lt"(%a, %a) : (f32, f32) -> f32
}

// -----

// CHECK: nv.add: takes 2 operands, not 1
nv.kernel @k(%a: f32) {
  %r = nv.add %a : f32
}

// -----

// CHECK: nv.exp: does not take i32. It takes f16, bf16, f32, f64, complex<f32> or complex<f64>
nv.kernel @k(%a: i32) {
  %r = nv.exp %a : i32
}

// -----

// CHECK: nv.neg: does not take f8E5M2; it only stores values, so nv.cast it to f32 first
nv.kernel @k(%a: f8E5M2) {
  %r = nv.neg %a : f8E5M2
}

// -----

// CHECK: nv.neg: does not take i4; it only stores values, so nv.cast it to i32 first
nv.kernel @k(%a: i4) {
  %r = nv.neg %a : i4
}

// -----

// CHECK: nv.add: does not take i1; nv.cast it to an integer, or use a logical or bitwise op
nv.kernel @k(%a: i1) {
  %r = nv.add %a, %a : i1
}

// -----

// CHECK: nv.add: does not take !nv.smem_address; nv.cast it to ui32 first
nv.kernel @k(%a: !nv.smem_address) {
  %r = nv.add %a, %a : !nv.smem_address
}

// -----

// CHECK: nv.complex: takes f32 or f64, not vector<2xf32>: there are no vectors of complex
nv.kernel @k(%a: vector<2xf32>) {
  %r = nv.complex %a, %a : vector<2xf32>
}

// -----

// CHECK: nv.where: the condition must be i1, not i32
nv.kernel @k(%c: i32, %a: f32) {
  %r = nv.where %c, %a, %a : f32
}

// -----

// CHECK: nv.where: the condition must be vector<4xi1>, not vector<2xi1>
nv.kernel @k(%c: vector<2xi1>, %a: vector<4xf32>) {
  %r = nv.where %c, %a, %a : vector<4xf32>
}

// -----

// CHECK: nv.where: takes 3 operands, not 2
nv.kernel @k(%c: i1, %a: f32) {
  %r = nv.where %c, %a : f32
}

// -----

// CHECK: nv.where: operand 3 must be f32, not f64
nv.kernel @k(%c: i1, %a: f32, %b: f64) {
  %r = "nv.where"(%c, %a, %b) : (i1, f32, f64) -> f32
}

// -----

// CHECK: nv.where: cannot choose a memref (memref<4xf32>); take a pointer with nv.address
nv.kernel @k(%c: i1, %a: memref<4xf32>) {
  %r = nv.where %c, %a, %a : memref<4xf32>
}
