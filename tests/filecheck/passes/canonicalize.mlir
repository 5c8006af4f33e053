// RUN: xdsl-opt -p canonicalize %s | filecheck %s

// CHECK-LABEL: @rounds_after_each_op
// CHECK-NEXT: %[[r:.*]] = nv.constant 2048.0 : f16
// CHECK-NEXT: func.return %[[r]]
func.func @rounds_after_each_op() -> f16 {
  %big = nv.constant 2048.0 : f16
  %one = nv.constant 1.0 : f16
  %a = nv.add %big, %one : f16
  %b = nv.add %a, %one : f16
  func.return %b : f16
}

// CHECK-LABEL: @aggregates
// CHECK-NEXT: nv.constant [6.0, -0.5] : vector<2xf4E2M1FN>
// CHECK-NEXT: func.return
func.func @aggregates() -> vector<2xf4E2M1FN> {
  %entry = nv.constant [7, [100.0, 0.0]] : !nv.struct<key: i32, v: vector<2xf32>>
  %v = nv.extract %entry[v] : !nv.struct<key: i32, v: vector<2xf32>>
  %x = nv.constant -0.6 : f32
  %w = nv.insert %x, %v[1] : vector<2xf32>
  %r = nv.cast %w : vector<2xf32> to vector<2xf4E2M1FN>
  func.return %r : vector<2xf4E2M1FN>
}

// CHECK-LABEL: @what_has_no_exact_result_stays
// CHECK: nv.exp
// CHECK: nv.div
// CHECK: nv.lshift
// CHECK: nv.cast
func.func @what_has_no_exact_result_stays() -> (f32, i32, i32, i8) {
  %x = nv.constant 300.0 : f32
  %zero = nv.constant 0 : i32
  %width = nv.constant 32 : i32
  %a = nv.exp %x : f32
  %b = nv.div %width, %zero : i32
  %c = nv.lshift %width, %width : i32
  %d = nv.cast %x : f32 to i8
  func.return %a, %b, %c, %d : f32, i32, i32, i8
}

// CHECK-LABEL: @what_could_change_a_bit_stays
// CHECK: nv.add %x, %zero
// CHECK-NEXT: nv.mul %x, %zero
// CHECK-NEXT: nv.sub %x, %x
// CHECK-NEXT: f32 to f16
// CHECK-NEXT: f16 to f32
// CHECK-NEXT: f8E5M2 to f32
// CHECK-NEXT: f32 to f8E5M2
func.func @what_could_change_a_bit_stays(%x: f32, %y: f8E5M2) -> (f32, f32, f32, f32, f8E5M2) {
  %zero = nv.constant 0.0 : f32
  %a = nv.add %x, %zero : f32
  %b = nv.mul %x, %zero : f32
  %c = nv.sub %x, %x : f32
  %half = nv.cast %x : f32 to f16
  %d = nv.cast %half : f16 to f32
  %wide = nv.cast %y : f8E5M2 to f32
  %e = nv.cast %wide : f32 to f8E5M2
  func.return %a, %b, %c, %d, %e : f32, f32, f32, f32, f8E5M2
}

// CHECK-LABEL: @lossless_chains
// CHECK-NEXT: %[[d:.*]] = nv.cast %h : f16 to f64
// CHECK-NEXT: func.return %h, %[[d]], %h, %n
func.func @lossless_chains(%h: f16, %n: i8) -> (f16, f64, f16, i8) {
  %wide = nv.cast %h : f16 to f32
  %a = nv.cast %wide : f32 to f16
  %b = nv.cast %wide : f32 to f64
  %bits = nv.bitcast %h : f16 to ui16
  %c = nv.bitcast %bits : ui16 to f16
  %long = nv.cast %n : i8 to i64
  %d = nv.cast %long : i64 to i8
  func.return %a, %b, %c, %d : f16, f64, f16, i8
}

// CHECK-LABEL: @integer_identities
// CHECK-NEXT: %[[zero:.*]] = nv.constant 0 : i32
// CHECK-NEXT: func.return %n, %[[zero]]
func.func @integer_identities(%n: i32) -> (i32, i32) {
  %one = nv.constant 1 : i32
  %ones = nv.constant -1 : i32
  %a = nv.mul %one, %n : i32
  %b = nv.bitwise_and %a, %ones : i32
  %c = nv.sub %b, %n : i32
  %d = nv.add %b, %c : i32
  func.return %d, %c : i32, i32
}

// CHECK-LABEL: @control_flow
// CHECK-NEXT: nv.print %y
// CHECK-NEXT: func.return %y, %x
func.func @control_flow(%x: f32, %y: f32, %n: index) -> (f32, f32) {
  %never = nv.lt %n, %n : index
  %a = nv.if %never -> (f32) {
    nv.yield %x : f32
  } else {
    nv.print %y : f32
    nv.yield %y : f32
  }
  %c1 = nv.constant 1 : index
  %b = nv.for %i = %n to %n step %c1 iter_args(%v = %x) -> (f32) {
    nv.print %v : f32
    nv.yield %y : f32
  }
  func.return %a, %b : f32, f32
}

// As a constant, this step would not verify.
// CHECK-LABEL: @step_of_zero
// CHECK: nv.constant -0.0 : f32
// CHECK: %step = nv.div
nv.kernel @step_of_zero(%n: index, %y: memref<?xf32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %minus_zero = nv.constant -0 : f32
  %step = nv.div %c0, %c1 : index
  nv.for %i = %c0 to %n step %step {
    nv.store %minus_zero, %y[%i] : memref<?xf32>
  }
}
