// RUN: %errors %s | filecheck %s

// CHECK: nv.wgmma: multiplies f32, f16, bf16, fp8 or 8-bit integers by the same, not f16 by bf16
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xbf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: accumulates bf16 in f32, not in f16
!a = memref<64x64xbf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xbf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf16, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: for f16, N must be a multiple of 8 up to 256, not 12
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 12 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: for i8, N must be 8, 24 or a multiple of 16 up to 256, not 40
!a = memref<64x128xi8, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x128xi8, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xi32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 40 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: needs A in registers or in a buffer with #nv.swizzle
!a = memref<64x64xf16, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: needs B in a shared buffer with #nv.swizzle
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.memory<register>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: needs the accumulator in #nv.memory<register>
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<shared>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: memref<64x64xf16, {{.*}}> needs 2 indices, not 1
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: transposes only f16 and bf16 in shared memory, not B in
!a = memref<64x128xi8, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x128xi8, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xi32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], trans %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: transposes only f16 and bf16 in shared memory, not A in
!a = memref<8xf16, #nv.memory<register>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 trans %a[%i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: A takes 64x16 elements, which do not fit in
!a = memref<32x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: B takes 2x16x64 elements, which do not fit in
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<64xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 128 %a[%i, %i], trans %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: the accumulator takes 32 elements, which do not fit in
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<16xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: needs a multiple of 8 rows in each tile of
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<2x68x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: needs the accumulator in row-major rows of whole 32-bit words
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<2x33xf16, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i, %i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: `accumulate` must be i1, not index
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] accumulate %i : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: B takes 64 from index 8 of dimension 0 of %b, whose size is 64
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %c = nv.constant 8 : index
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%c, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma: A starts at index 8 of dimension 1 of %a; it must be a multiple of 16
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %c = nv.constant 8 : index
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %c], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: nv.wgmma_wait: can leave 0 to 63 groups pending, not 64
nv.kernel @k() {
  nv.wgmma_wait 64
}

// -----

// CHECK: nv.named_barrier: the number must be from 1 to 15, not 0; 0 is nv.barrier's
nv.kernel @k() {
  nv.named_barrier 0 threads 64
}

// -----

// CHECK: nv.named_barrier: counts whole warps: a multiple of 32 threads up to 1024, not 48
nv.kernel @k() {
  nv.named_barrier arrive 1 threads 48
}

// -----

// CHECK: nv.set_max_registers: the count must be a multiple of 8 from 24 to 256, not 100
nv.kernel @k() {
  nv.set_max_registers increase 100
}

// -----

// CHECK: nv.set_max_registers: expected decrease or increase
nv.kernel @k() {
  nv.set_max_registers to 40
}
