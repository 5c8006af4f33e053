// RUN: %errors %s | filecheck %s

// CHECK: nv.splat: the result must be a vector, not f32
nv.kernel @k(%x: f32) {
  %r = nv.splat %x : f32
}

// -----

// CHECK: nv.splat: the operand must be f32, not f16
nv.kernel @k(%x: f16) {
  %r = nv.splat %x : vector<4xf32>
}

// -----

// CHECK: nv.construct: makes a vector, !nv.array or !nv.struct, not f32
nv.kernel @k(%x: f32) {
  %r = nv.construct %x : f32
}

// -----

// CHECK: nv.construct: vector<4xf32> needs 4 elements, not 2
nv.kernel @k(%x: f32) {
  %r = nv.construct %x, %x : vector<4xf32>
}

// -----

// CHECK: nv.construct: element 0 must be i32, not f32
nv.kernel @k(%x: f32) {
  %r = nv.construct %x, %x : !nv.struct<key: i32, value: f32>
}

// -----

// CHECK: nv.extract: takes a vector, !nv.array or !nv.struct, not f32
nv.kernel @k(%x: f32) {
  %r = nv.extract %x[0] : f32
}

// -----

// CHECK: nv.extract: position 4 is outside vector<4xf32>; use 0 to 3
nv.kernel @k(%v: vector<4xf32>) {
  %r = nv.extract %v[4] : vector<4xf32>
}

// -----

// CHECK: nv.extract: vector<4xf32> has no field 'x'; use 0 to 3 or an index value
nv.kernel @k(%v: vector<4xf32>) {
  %r = nv.extract %v[x] : vector<4xf32>
}

// -----

// CHECK: nv.extract: the position must be index, not i32
nv.kernel @k(%v: vector<4xf32>, %i: i32) {
  %r = nv.extract %v[%i] : vector<4xf32>
}

// -----

// CHECK: nv.extract: needs exactly one position, as a property or as an operand
nv.kernel @k(%v: vector<4xf32>) {
  %r = "nv.extract"(%v) : (vector<4xf32>) -> f32
}

// -----

// CHECK: nv.extract: the position in !nv.struct<key: i32, value: f32> must be a field: key or value
nv.kernel @k(%s: !nv.struct<key: i32, value: f32>) {
  %r = nv.extract %s[size] : !nv.struct<key: i32, value: f32>
}

// -----

// CHECK: nv.insert: the inserted value must be f32, not f64
nv.kernel @k(%v: vector<4xf32>, %x: f64) {
  %r = nv.insert %x, %v[0] : vector<4xf32>
}
