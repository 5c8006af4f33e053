// RUN: %errors %s | filecheck %s

// CHECK: nv.constant: 128 is out of range for i8: -128 to 127
nv.kernel @k() {
  %c = nv.constant 128 : i8
}

// -----

// CHECK: nv.constant: -1 is out of range for ui32: 0 to 4294967295
nv.kernel @k() {
  %c = nv.constant -1 : ui32
}

// -----

// CHECK: nv.constant: i32 needs an integer, not 1.5
nv.kernel @k() {
  %c = nv.constant 1.5 : i32
}

// -----

// CHECK: nv.constant: 465.0 is out of range for f8E4M3FN, whose largest is 448.0
nv.kernel @k() {
  %c = nv.constant 465.0 : f8E4M3FN
}

// -----

// CHECK: nv.constant: inf is out of range for f8E4M3FN
nv.kernel @k() {
  %c = nv.constant inf : f8E4M3FN
}

// -----

// CHECK: nv.constant: 0x10000 has more bits than f16
nv.kernel @k() {
  %c = nv.constant 0x10000 : f16
}

// -----

// CHECK: nv.constant: a complex number is no value of f32
nv.kernel @k() {
  %c = nv.constant (1.0, 2.0) : f32
}

// -----

// CHECK: nv.constant: vector<4xi32> takes 4 values, not 3
nv.kernel @k() {
  %c = nv.constant [1, 2, 3] : vector<4xi32>
}

// -----

// CHECK: nv.constant: !nv.ptr<f32> has no constants; they are scalars, and vectors, arrays and structs of them
nv.kernel @k() {
  %c = nv.constant 0 : !nv.ptr<f32>
}

// -----

// CHECK: nv.constant: nan is out of range for f4E2M1FN
nv.kernel @k() {
  %c = nv.constant nan : f4E2M1FN
}

// -----

// CHECK: nv.constant: 0.0 is out of range for f8E8M0FNU
nv.kernel @k() {
  %c = nv.constant 0.0 : f8E8M0FNU
}

// -----

// CHECK: nv.constant: 8 is out of range for i4: -8 to 7
nv.kernel @k() {
  %c = nv.constant 8 : i4
}

// -----

// CHECK: nv.constant: !nv.struct<a: i8, b: f32> takes 2 values, not 1
nv.kernel @k() {
  %c = nv.constant [1] : !nv.struct<a: i8, b: f32>
}

// -----

// CHECK: nv.constant: lists are nested more than 17 deep
nv.kernel @k() {
  %c = nv.constant [[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]] : i32
}

// -----

// CHECK: nv.constant: expected a number, true, false, inf or nan
nv.kernel @k() {
  %c = nv.constant pi : f32
}

// -----

// CHECK: nv.constant: an exponent needs a point before it: 1.0e
nv.kernel @k() {
  %c = nv.constant 1e5 : f32
}

// -----

// CHECK: nv.constant: the result must be i32, not i64
nv.kernel @k() {
  %c = "nv.constant"() <{value = #nv.value<1 : i32>}> : () -> i64
}
