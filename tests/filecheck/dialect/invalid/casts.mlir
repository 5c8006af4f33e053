// RUN: %errors %s | filecheck %s

// CHECK: nv.cast: there is no cast from f8E4M3FN to i32; cast f8E4M3FN to f32, then f32 to i32
nv.kernel @k(%x: f8E4M3FN) {
  %r = nv.cast %x : f8E4M3FN to i32
}

// -----

// CHECK: nv.cast: there is no cast from {{.*}}; cast vector<4xf8E4M3FN> to vector<4xf32>, then vector<4xf32> to vector<4xf8E5M2>
nv.kernel @k(%x: vector<4xf8E4M3FN>) {
  %r = nv.cast %x : vector<4xf8E4M3FN> to vector<4xf8E5M2>
}

// -----

// CHECK: nv.cast: there is no cast from i64 to !nv.smem_address; cast i64 to ui32, then ui32 to !nv.smem_address
nv.kernel @k(%x: i64) {
  %r = nv.cast %x : i64 to !nv.smem_address
}

// -----

// CHECK: nv.cast: vector<4xf32> and vector<2xf16> must have the same number of lanes
nv.kernel @k(%x: vector<4xf32>) {
  %r = nv.cast %x : vector<4xf32> to vector<2xf16>
}

// -----

// CHECK: nv.cast: converts scalars and vectors, not !nv.ptr<f32>; nv.bitcast reinterprets other types
nv.kernel @k(%x: !nv.ptr<f32>) {
  %r = nv.cast %x : !nv.ptr<f32> to ui64
}

// -----

// CHECK: nv.cast: the mode must be saturate, ieee, down or nearest, not 'wrap'
nv.kernel @k(%x: f32) {
  %r = nv.cast wrap %x : f32 to i32
}

// -----

// CHECK: nv.cast: 'saturate' is for casts to i8, {{.*}}, not f16
nv.kernel @k(%x: f32) {
  %r = nv.cast saturate %x : f32 to f16
}

// -----

// CHECK: nv.cast: 'ieee' is for casts to f16, {{.*}}, not i32
nv.kernel @k(%x: f32) {
  %r = nv.cast ieee %x : f32 to i32
}

// -----

// CHECK: nv.cast: 'down' is for casts to f8E8M0FNU, not f8E5M2
nv.kernel @k(%x: f32) {
  %r = nv.cast down %x : f32 to f8E5M2
}

// -----

// CHECK: nv.cast: there is no cast from i4 to i1; cast i4 to i32, then i32 to i1
nv.kernel @k(%x: i4) {
  %r = nv.cast %x : i4 to i1
}

// -----

// CHECK: nv.cast: there is no cast from f4E2M1FN to ui4; cast f4E2M1FN to f32, then f32 to ui4
nv.kernel @k(%x: f4E2M1FN) {
  %r = nv.cast %x : f4E2M1FN to ui4
}

// -----

// CHECK: nv.bitcast: f4E2M1FN has 4 bits but ui8 has 8
nv.kernel @k(%x: f4E2M1FN) {
  %r = nv.bitcast %x : f4E2M1FN to ui8
}

// -----

// CHECK: nv.bitcast: !nv.array<2 x i4> has padding
nv.kernel @k(%x: !nv.array<2 x i4>) {
  %r = nv.bitcast %x : !nv.array<2 x i4> to i16
}

// -----

// CHECK: nv.bitcast: f32 has 32 bits but f16 has 16; the sizes must be equal, or use nv.cast to convert
nv.kernel @k(%x: f32) {
  %r = nv.bitcast %x : f32 to f16
}

// -----

// CHECK: nv.bitcast: i1 has no defined bits; nv.cast it to or from an integer
nv.kernel @k(%x: i1) {
  %r = nv.bitcast %x : i1 to i8
}

// -----

// CHECK: nv.bitcast: the width of index is not fixed yet; nv.cast it to or from i32 or i64
nv.kernel @k(%x: i64) {
  %r = nv.bitcast %x : i64 to index
}

// -----

// CHECK: nv.bitcast: !nv.struct<a: i8, b: i32> has padding, whose bits are undefined; convert its fields
nv.kernel @k(%x: !nv.struct<a: i8, b: i32>) {
  %r = nv.bitcast %x : !nv.struct<a: i8, b: i32> to i64
}

// -----

// CHECK: nv.bitcast: cannot reinterpret a memref (memref<2xf32>)
nv.kernel @k(%x: memref<2xf32>) {
  %r = nv.bitcast %x : memref<2xf32> to i64
}

// -----

// CHECK: nv.bitcast: cannot make a memref (memref<2xf32>); use !nv.ptr
nv.kernel @k(%x: i64) {
  %r = nv.bitcast %x : i64 to memref<2xf32>
}
