// RUN: %errors %s | filecheck %s

// CHECK: nv.cp_async: copies 4, 8 or 16 bytes of whole elements, not 12
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 12 %x[%i] to %tile[%i] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.cp_async: copies only to shared memory
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 4 %tile[%i] to %x[%i] : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.cp_async: the count must be from 0 to 4 elements
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  %c5 = nv.constant 5 : index
  nv.cp_async 16 %x[%i] to %tile[%i] count %c5 : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.cp_async: starts 8 bytes into a row of %x, which is no multiple of 16
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  %c2 = nv.constant 2 : index
  nv.cp_async 16 %x[%c2] to %tile[%i] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.cp_async: takes no barrier
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 16 %x[%i] to %tile[%i] barrier %full : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.cp_async: cannot convert f32 to i32
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xi32, #nv.memory<shared>>
  nv.cp_async 4 %x[%i] to %tile[%i] : memref<?xf32>, memref<64xi32, #nv.memory<shared>>
}

// -----

// CHECK: nv.cp_async: copies between global and shared memory
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  nv.cp_async 4 %x[%i] to %x[%i] : memref<?xf32>, memref<?xf32>
}

// -----

// CHECK: nv.cp_async: copies from a memref to a memref
nv.kernel @k(%i: index) {
  nv.cp_async 4 %i[%i] to %i[%i] : index, index
}

// -----

// CHECK: nv.cp_async: copies elements of a fixed number of bytes, not index
nv.kernel @k(%x: memref<?xindex>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<8xindex, #nv.memory<shared>>
  nv.cp_async 8 %x[%i] to %tile[%i] : memref<?xindex>, memref<8xindex, #nv.memory<shared>>
}

// -----

// CHECK: nv.cp_async: memref<?xf32> needs 1 index, not 2
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 4 %x[%i, %i] to %tile[%i] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.cp_async: needs a last dimension of stride 1
nv.kernel @k(%x: memref<?xf32, strided<[2]>>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 4 %x[%i] to %tile[%i] : memref<?xf32, strided<[2]>>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.cp_async_wait: can leave 0 to 63 groups pending, not 64
nv.kernel @k() {
  nv.cp_async_wait 64
}

// -----

// CHECK: nv.bulk_copy: needs `barrier %address`
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.bulk_copy %x[%i] to %tile[%i] count %i : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.bulk_copy: takes no barrier on the way to global memory
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.bulk_copy %tile[%i] to %x[%i] count %i barrier %full : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.bulk_copy: needs `count %elements`
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.bulk_copy %tile[%i] to %x[%i] : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.bulk_copy: moves a multiple of 16 bytes, not 252
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  %c63 = nv.constant 63 : index
  nv.bulk_copy %tile[%i] to %x[%i] count %c63 : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.bulk_copy: moves 512 bytes, more than
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  %c128 = nv.constant 128 : index
  nv.bulk_copy %tile[%i] to %x[%i] count %c128 : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.bulk_copy: cannot swizzle
nv.kernel @k(%x: memref<?x?xf16>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<8x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
  nv.bulk_copy %tile[%i, %i] to %x[%i, %i] count %i : memref<8x64xf16, #nv.swizzle<128>, #nv.memory<shared>>, memref<?x?xf16>
}

// -----

// CHECK: nv.tma_copy: needs %tile made by `nv.alloc align(128)`
nv.kernel @k(%x: memref<?x?xf16>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc : memref<8x64xf16, #nv.memory<shared>>
  nv.tma_copy %x[%i, %i] to %tile[] barrier %full : memref<?x?xf16>, memref<8x64xf16, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: a TMA tile has rows of a multiple of 16 bytes, not 24
nv.kernel @k(%x: memref<?x?xf16>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<8x12xf16, #nv.memory<shared>>
  nv.tma_copy %x[%i, %i] to %tile[] barrier %full : memref<?x?xf16>, memref<8x12xf16, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: a TMA tile has sides of at most 256, not 257
nv.kernel @k(%x: memref<?x?xf16>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<257x8xf16, #nv.memory<shared>>
  nv.tma_copy %x[%i, %i] to %tile[] barrier %full : memref<?x?xf16>, memref<257x8xf16, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: memref<8x63xf16> has a stride of 126 bytes
nv.kernel @k(%x: memref<8x63xf16>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<8x64xf16, #nv.memory<shared>>
  nv.tma_copy %x[%i, %i] to %tile[] barrier %full : memref<8x63xf16>, memref<8x64xf16, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: TMA takes 1 to 5 dimensions, not the 6
nv.kernel @k(%x: memref<?x?x?x?x?x?xf16>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<8x64xf16, #nv.memory<shared>>
  nv.tma_copy %x[%i, %i, %i, %i, %i, %i] to %tile[] barrier %full : memref<?x?x?x?x?x?xf16>, memref<8x64xf16, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: TMA has a NaN for f16, f32, f64 or bf16, not for i32
nv.kernel @k(%x: memref<?x?xi32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<8x8xi32, #nv.memory<shared>>
  nv.tma_copy nan %x[%i, %i] to %tile[] barrier %full : memref<?x?xi32>, memref<8x8xi32, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: TMA moves elements of 1, 2, 4 or 8 bytes
nv.kernel @k(%x: memref<?x?xcomplex<f64>>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<8x8xcomplex<f64>, #nv.memory<shared>>
  nv.tma_copy %x[%i, %i] to %tile[] barrier %full : memref<?x?xcomplex<f64>>, memref<8x8xcomplex<f64>, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: needs a row-major or swizzled tile
nv.kernel @k(%x: memref<?x?xf16>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<8x64xf16, strided<[72, 1]>, #nv.memory<shared>>
  nv.tma_copy %x[%i, %i] to %tile[] barrier %full : memref<?x?xf16>, memref<8x64xf16, strided<[72, 1]>, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: needs a tile of static sizes, and of no more dimensions than
nv.kernel @k(%x: memref<?x?xf16>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<2x8x64xf16, #nv.memory<shared>>
  nv.tma_copy %x[%i, %i] to %tile[] barrier %full : memref<?x?xf16>, memref<2x8x64xf16, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: takes the tile whole
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.tma_copy %tile[%i] to %x[%i] : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.tma_copy: needs each tile at a multiple of 128 bytes
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<2x8xf32, #nv.memory<shared>>
  nv.tma_copy %tile[%i] to %x[%i] : memref<2x8xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.tma_copy: cannot store a tile at a negative index
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  %minus4 = nv.constant -4 : index
  nv.tma_copy %tile[] to %x[%minus4] : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}

// -----

// CHECK: nv.mbarrier_arrive_expect_tx: makes %slot expect 128 bytes, but the copies beside it bring 256
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  %slot = nv.alloc : memref<1xui64, #nv.memory<shared>>
  %full = nv.smem_address %slot[%i] : memref<1xui64, #nv.memory<shared>>
  %c128 = nv.constant 128 : ui32
  nv.mbarrier_arrive_expect_tx %full, %c128 : !nv.smem_address, ui32
  nv.tma_copy %x[%i] to %tile[] barrier %full : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: a swizzle spans 32, 64 or 128 bytes, not 16
nv.kernel @k() {
  %tile = nv.alloc : memref<8x8xf16, #nv.swizzle<16>, #nv.memory<shared>>
}

// -----

// CHECK: needs rows of 128 bytes, which is 64 elements
nv.kernel @k() {
  %tile = nv.alloc : memref<8x32xf16, #nv.swizzle<128>, #nv.memory<shared>>
}

// -----

// CHECK: is swizzled, so it needs static sizes and #nv.memory<shared>
nv.kernel @k(%x: memref<8x64xf16, #nv.swizzle<128>>) {
}

// -----

// CHECK: is swizzled, so it needs scalars of a fixed number of bytes
nv.kernel @k() {
  %tile = nv.alloc : memref<8x64xi4, #nv.swizzle<32>, #nv.memory<shared>>
}

// -----

// CHECK: nv.ldmatrix: needs a buffer in #nv.memory<shared>
nv.kernel @k(%x: memref<?x?xf16>, %i: index) {
  %a = nv.ldmatrix %x[%i, %i] : memref<?x?xf16>, vector<8xf16>
}

// -----

// CHECK: nv.ldmatrix: moves a vector of 2, 4 or 8 f16, not vector<6xf16>
nv.kernel @k(%i: index) {
  %tile = nv.alloc : memref<8x64xf16, #nv.memory<shared>>
  %a = nv.ldmatrix %tile[%i, %i] : memref<8x64xf16, #nv.memory<shared>>, vector<6xf16>
}

// -----

// CHECK: nv.ldmatrix: needs elements of 16 bits to transpose, not i8
nv.kernel @k(%i: index) {
  %tile = nv.alloc : memref<8x16xi8, #nv.memory<shared>>
  %a = nv.ldmatrix trans %tile[%i, %i] : memref<8x16xi8, #nv.memory<shared>>, vector<4xi8>
}

// -----

// CHECK: nv.ldmatrix: needs contiguous rows of a multiple of 16 bytes
nv.kernel @k(%i: index) {
  %tile = nv.alloc : memref<8x12xf16, #nv.memory<shared>>
  %a = nv.ldmatrix %tile[%i, %i] : memref<8x12xf16, #nv.memory<shared>>, vector<2xf16>
}

// -----

// CHECK: nv.mma: multiplies f32, f16, bf16, fp8 or 8-bit integers by the same, not
nv.kernel @k(%a: vector<8xf16>, %b: vector<4xbf16>, %c: vector<4xf32>) {
  %d = nv.mma %a, %b, %c : vector<8xf16>, vector<4xbf16>, vector<4xf32>
}

// -----

// CHECK: nv.mma: needs fragments of A and B with 4 and 2 (K = 8) or 8 and 4 (K = 16) lanes
nv.kernel @k(%a: vector<8xf16>, %b: vector<2xf16>, %c: vector<4xf32>) {
  %d = nv.mma %a, %b, %c : vector<8xf16>, vector<2xf16>, vector<4xf32>
}

// -----

// CHECK: nv.mma: accumulates bf16 in a vector of 4 f32, not in vector<4xbf16>
nv.kernel @k(%a: vector<8xbf16>, %b: vector<4xbf16>, %c: vector<4xbf16>) {
  %d = nv.mma %a, %b, %c : vector<8xbf16>, vector<4xbf16>, vector<4xbf16>
}

// -----

// CHECK: nv.tma_copy: memref<63xf32> has rows of 252 bytes, but TMA stores whole pieces of 16
nv.kernel @k(%x: memref<63xf32>, %i: index) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.tma_copy %tile[] to %x[%i] : memref<64xf32, #nv.memory<shared>>, memref<63xf32>
}
