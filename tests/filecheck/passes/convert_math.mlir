// RUN: xdsl-opt --split-input-file -p convert-to-nv %s | filecheck %s

// CHECK-LABEL: func.func @same_op
func.func @same_op(%x: f32, %v: vector<4xf32>) -> (f32, f32, vector<4xf32>) {
  // CHECK-NEXT: %e = nv.exp %x : f32
  %e = math.exp %x : f32
  // CHECK-NEXT: %p = nv.pow %x, %e : f32
  %p = math.powf %x, %e : f32
  // CHECK-NEXT: %r = nv.sqrt %v : vector<4xf32>
  %r = math.sqrt %v : vector<4xf32>
  func.return %e, %p, %r : f32, f32, vector<4xf32>
}

// -----

// nv.round takes ties to even, and math.round away from zero.
// CHECK-LABEL: func.func @ties
func.func @ties(%x: f32) -> (f32, f32) {
  // CHECK-NEXT: %even = nv.round %x : f32
  %even = math.roundeven %x : f32
  // CHECK-NOT: nv.round
  // CHECK: nv.trunc %x : f32
  // CHECK: %away = nv.where
  %away = math.round %x : f32
  func.return %even, %away : f32, f32
}

// -----

// A half's fma goes through f64, so that it is rounded once.
// CHECK-LABEL: func.func @fused
func.func @fused(%x: f32, %h: f16) -> (f32, f16) {
  // CHECK-NEXT: nv.fma %x, %x, %x : f32
  %a = math.fma %x, %x, %x : f32
  // CHECK-NEXT: nv.cast %h : f16 to f64
  // CHECK-NEXT: nv.fma {{.*}} : f64
  // CHECK-NEXT: nv.cast {{.*}} : f64 to f16
  %b = math.fma %h, %h, %h : f16
  func.return %a, %b : f32, f16
}

// -----

// CHECK-LABEL: func.func @integers
func.func @integers(%n: i32, %i: index, %x: f32) -> (i32, index, f32) {
  // CHECK-NEXT: nv.cast %n : i32 to ui32
  // CHECK-NEXT: nv.popcount
  %ones = math.ctpop %n : i32
  // The magnitude of the lowest index overflows.
  // CHECK: nv.cast %i : index to i64
  // CHECK-NEXT: nv.abs {{.*}} : i64
  %size = math.absi %i : index
  // CHECK: nv.pow {{.*}} : f64
  // CHECK: nv.signbit %x
  %power = math.fpowi %x, %n : f32, i32
  func.return %ones, %size, %power : i32, index, f32
}

// -----

// CHECK-LABEL: func.func @complex_numbers
func.func @complex_numbers(%z: complex<f32>) -> (f32, complex<f32>) {
  // CHECK-NEXT: nv.abs %z : complex<f32>
  %size = "complex.abs"(%z) : (complex<f32>) -> f32
  // CHECK-NEXT: nv.real %z
  // CHECK-NEXT: nv.imag %z
  // CHECK-NEXT: nv.neg
  // CHECK-NEXT: nv.complex
  %mirror = "complex.conj"(%z) : (complex<f32>) -> complex<f32>
  func.return %size, %mirror : f32, complex<f32>
}
