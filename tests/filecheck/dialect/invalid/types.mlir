// RUN: %errors %s | filecheck %s

// CHECK: nv.kernel: argument 1: i7 is not a type that a value can have; use i1, i8,
nv.kernel @k(%x: i7) {}

// -----

// CHECK: tensor<4xf32> is not a type that a value can have
nv.kernel @k(%x: tensor<4xf32>) {}

// -----

// CHECK: vector<2x2xf32> must have exactly one dimension, of fixed length
nv.kernel @k(%x: vector<2x2xf32>) {}

// -----

// CHECK: vector<[4]xf32> must have exactly one dimension, of fixed length
nv.kernel @k(%x: vector<[4]xf32>) {}

// -----

// CHECK: vector<257xf32> must have 1 to 256 lanes
nv.kernel @k(%x: vector<257xf32>) {}

// -----

// CHECK: must have lanes of i1, {{.*}}; use !nv.array for other elements
nv.kernel @k(%x: vector<2x!nv.smem_address>) {}

// -----

// CHECK: has an unknown memory space; use #nv.memory<register>
nv.kernel @k(%x: memref<4xf32, 3>) {}

// -----

// CHECK: expected a memory space: register, shared or global, not 'local'
nv.kernel @k(%x: memref<4xf32, #nv.memory<local>>) {}

// -----

// CHECK: needs no layout, or strided<[...]> with a stride for each dimension
nv.kernel @k(%x: memref<4xf32, affine_map<(d0) -> (d0)>>) {}

// -----

// CHECK: !nv.array needs 1 to 2^31 - 1 elements, not 0
nv.kernel @k(%x: !nv.array<0 x f32>) {}

// -----

// CHECK: !nv.ptr cannot hold this type: memref<4xf32> is not a type that a value can have
nv.kernel @k(%x: !nv.ptr<memref<4xf32>>) {}

// -----

// CHECK: !nv.ptr is past the limit of 16 levels and 1024 parts
nv.kernel @k(%x: !nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<!nv.ptr<f32>>>>>>>>>>>>>>>>>) {}

// -----

// CHECK: !nv.struct has two fields named 'a'
nv.kernel @k(%x: !nv.struct<a: i32, a: f32>) {}

// -----

// CHECK: !nv.struct cannot use the name 'a; b'; use ASCII letters, digits and _
nv.kernel @k(%x: !nv.struct<"a; b", a: i32>) {}

// -----

// CHECK: Expected ':' after the field's name, as in !nv.struct<key: i32>
nv.kernel @k(%x: !nv.struct<i32>) {}

// -----

// CHECK: !nv.opaque needs a C++ type's name, such as ns::Tile<float, 4>, not 'int; int'
nv.kernel @k(%x: !nv.opaque<"int; int", 4>) {}

// -----

// CHECK: !nv.opaque needs a positive size and a power of two that divides it as its alignment, not 12 and 8
nv.kernel @k(%x: !nv.opaque<"float3", 12, 8>) {}
