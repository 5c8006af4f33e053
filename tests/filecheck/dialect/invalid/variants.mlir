// RUN: %errors %s | filecheck %s

// CHECK: nv.kernel: {nv.aligned} marks a memref, unlike %x
nv.kernel @k(%x: f32 {nv.aligned}) {}

// -----

// CHECK: %x is marked nv.aligned, but memref<?x3xf32> has rows of 12 bytes, which is no multiple of 16
nv.kernel @k(%x: memref<?x3xf32> {nv.aligned}) {}

// -----

// CHECK: %x is marked nv.aligned, but {{.*}} has a last stride of 2 elements, not 1
nv.kernel @k(%x: memref<?xf32, strided<[2]>> {nv.aligned}) {}

// -----

// CHECK: %x is marked nv.aligned, but memref<f32> has no dimension
nv.kernel @k(%x: memref<f32> {nv.aligned}) {}

// -----

// CHECK: nv.transposed orders the dimensions of a fast variant's strided memref, unlike on %x
nv.kernel @k(%x: memref<?x?xf32, strided<[?, 1]>> {nv.transposed = [1, 0]}) {}

// -----

// CHECK: nv.host.is_aligned: needs a memref in global memory, not f32
nv.host @main(%x: f32) {
  %fits = nv.host.is_aligned %x : f32 -> i1
  nv.host.return
}

// -----

// CHECK: nv.cuda_source: @k has a variant @k_fast, which is missing
nv.cuda_source arch(sm_90) index_bits(64) functions(@k) {
  kernel {name = "k", lowest_arch = "sm_75", parameter_bytes = 0 : i64, variants = ["k_fast"]}
}

// -----

// CHECK: nv.cuda_source: @other does not stand for @k
nv.cuda_source arch(sm_90) index_bits(64) functions(@k, @other) {
  kernel {name = "k", lowest_arch = "sm_75", parameter_bytes = 0 : i64, variants = ["other"]}
  kernel {name = "other", lowest_arch = "sm_75", parameter_bytes = 0 : i64}
}

// -----

// CHECK: nv.kernel: 'size(0, 1)' asks size for something that does not exist
nv.kernel @k(%x: memref<?xf32>) attributes {nv.sizes = [#nv.size_range<"size(0, 1)", 1, 2>]} {}

// -----

// CHECK: nv.kernel: a size range depends on the arguments alone, and not on threads()
nv.kernel @k(%x: memref<?xf32>) attributes {nv.sizes = [#nv.size_range<"threads(0)", 1, 2>]} {}

// -----

// CHECK: nv.kernel: a size range takes its least value and then its greatest, both in 64 bits, not 2 and 1
nv.kernel @k(%x: memref<?xf32>) attributes {nv.sizes = [#nv.size_range<"size(0, 0)", 2, 1>]} {}
