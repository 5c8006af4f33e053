// RUN: %errors %s | filecheck %s

// CHECK: nv.alloc: makes a memref in #nv.memory<register> or #nv.memory<shared>, not memref<4xf32>; global buffers are a kernel's arguments
nv.kernel @k() {
  %b = nv.alloc : memref<4xf32>
}

// -----

// CHECK: nv.alloc: only shared memory can be dynamic
nv.kernel @k() {
  %b = nv.alloc dynamic : memref<4xf32, #nv.memory<register>>
}

// -----

// CHECK: nv.alloc: {{.*}} is empty; every size must be at least 1
nv.kernel @k() {
  %b = nv.alloc : memref<0xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: {{.*}} needs static sizes; only the first size of a row-major shared buffer can be ?, with `nv.alloc dynamic`
nv.kernel @k() {
  %b = nv.alloc : memref<?xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: {{.*}} needs static, positive strides and no offset
nv.kernel @k() {
  %b = nv.alloc : memref<4xf32, strided<[?]>, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: align must be a power of two from 16 to 1024, not 0
nv.kernel @k() {
  %b = nv.alloc align(0) : memref<4xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: align must be a power of two from 16 to 1024, not 24
nv.kernel @k() {
  %b = nv.alloc align(24) : memref<4xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: brings static shared memory to 49168 bytes, past the limit of 49152; write `nv.alloc dynamic` for more
nv.kernel @k() {
  %a = nv.alloc : memref<12288xf32, #nv.memory<shared>>
  %b = nv.alloc : memref<1xi8, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: brings shared memory to 262144 bytes, past the 232448 that a block can have on any architecture
nv.kernel @k() {
  %b = nv.alloc dynamic : memref<65536xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: only one shared buffer of a kernel can have a ? size
nv.kernel @k() {
  %a = nv.alloc dynamic : memref<?xf32, #nv.memory<shared>>
  %b = nv.alloc dynamic : memref<?xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: shared memory is allocated in a kernel; pass the buffer to this function
func.func @f() {
  %b = nv.alloc : memref<4xf32, #nv.memory<shared>>
  func.return
}

// -----

// CHECK: nv.dim: needs a memref, not f32
nv.kernel @k(%x: f32) {
  %n = nv.dim %x, 0 : f32
}

// -----

// CHECK: nv.dim: memref<?xf32> has no dimension 1; its rank is 1, and dimensions count from 0
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %n = nv.dim %x, 1 : memref<?xf32>
}

// -----

// CHECK: nv.load: needs a memref, not f32
nv.kernel @k(%x: f32, %i: index) {
  %r = nv.load %x[%i] : f32
}

// -----

// CHECK: nv.load: memref<?xf32> needs 1 index, not 2
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.load %x[%i, %i] : memref<?xf32>
}

// -----

// CHECK: nv.load: an index must be index, not i32
nv.kernel @k(%x: memref<?xf32>, %i: i32) {
  %r = nv.load %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.load: memref<?xf32> holds f32, not vector<4xf16>; nothing converts silently, so write an nv.cast or nv.bitcast
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.load %x[%i] : memref<?xf32>, vector<4xf16>
}

// -----

// CHECK: nv.store: %v is f64, but is used as f32
nv.kernel @k(%x: memref<?xf32>, %i: index, %v: f64) {
  nv.store %v, %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.load: a vector access needs a last dimension of stride 1
nv.kernel @k(%x: memref<8xf32, strided<[2]>>, %i: index) {
  %r = nv.load %x[%i] : memref<8xf32, strided<[2]>>, vector<4xf32>
}

// -----

// CHECK: nv.load: vector<4xf32> is longer than the last dimension of memref<3xf32>
nv.kernel @k(%x: memref<3xf32>, %i: index) {
  %r = nv.load %x[%i] : memref<3xf32>, vector<4xf32>
}

// -----

// CHECK: nv.load: the hint must be ca, cg, cs, lu, cv, nc or volatile, not 'wt'
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.load wt %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.store: the hint must be wb, cg, cs, wt or volatile, not 'nc'
nv.kernel @k(%x: memref<?xf32>, %i: index, %v: f32) {
  nv.store nc %v, %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.load: a buffer in registers takes no hint, not 'cs'
nv.kernel @k(%i: index) {
  %b = nv.alloc : memref<4xf32, #nv.memory<register>>
  %r = nv.load cs %b[%i] : memref<4xf32, #nv.memory<register>>
}

// -----

// CHECK: nv.load: 'cs' is for global memory; shared takes only 'volatile'
nv.kernel @k(%i: index) {
  %b = nv.alloc : memref<4xf32, #nv.memory<shared>>
  %r = nv.load cs %b[%i] : memref<4xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.smem_address: needs a buffer in #nv.memory<shared>, not memref<?xf32>
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %a = nv.smem_address %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.dereference: needs an !nv.ptr, not ui64; nv.address gives one
nv.kernel @k(%p: ui64) {
  %r = nv.dereference %p : ui64
}

// -----

// CHECK: nv.assign: the value must be f32, not f16
nv.kernel @k(%p: !nv.ptr<f32>, %v: f16) {
  nv.assign %v, %p : !nv.ptr<f32>
}

// -----

// CHECK: nv.offset: the count must be index, not i32
nv.kernel @k(%p: !nv.ptr<f32>, %n: i32) {
  %q = nv.offset %p, %n : !nv.ptr<f32>
}

// -----

// CHECK: nv.atomic: the kind must be add, min, max, and, or, xor or exchange, not 'mul'
nv.kernel @k(%x: memref<?xf32>, %i: index, %v: f32) {
  %r = nv.atomic mul %v, %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.atomic: expected add, min, max, and, or, xor or exchange
nv.kernel @k(%x: memref<?xf32>, %i: index, %v: f32) {
  %r = nv.atomic %v, %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.atomic: xor does not take f32. It takes i32, i64, ui32, ui64 or index
nv.kernel @k(%x: memref<?xf32>, %i: index, %v: f32) {
  %r = nv.atomic xor %v, %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.atomic: the value must be f32, not f64
nv.kernel @k(%x: memref<?xf32>, %i: index, %v: f64) {
  %r = nv.atomic add %v, %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.atomic: needs global or shared memory
nv.kernel @k(%i: index, %v: f32) {
  %b = nv.alloc : memref<4xf32, #nv.memory<register>>
  %r = nv.atomic add %v, %b[%i] : memref<4xf32, #nv.memory<register>>
}

// -----

// CHECK: nv.atomic_cas: the expected value must be f32, not i32
nv.kernel @k(%x: memref<?xf32>, %i: index, %v: f32, %w: i32) {
  %r = nv.atomic_cas %w, %v, %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.atomic_cas: the desired value must be f32, not i32
nv.kernel @k(%x: memref<?xf32>, %i: index, %v: f32, %w: i32) {
  %r = nv.atomic_cas %v, %w, %x[%i] : memref<?xf32>
}

// -----

// CHECK: nv.atomic_cas: compare-and-swap does not take i8
nv.kernel @k(%x: memref<?xi8>, %i: index, %v: i8) {
  %r = nv.atomic_cas %v, %v, %x[%i] : memref<?xi8>
}

// -----

// CHECK: nv.load: an index is a value such as %i; nv.constant makes one of a number
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.load %x[0] : memref<?xf32>
}

// -----

// CHECK: nv.buffer_cast: takes a memref to a memref, not f32 to memref<?xf32>
nv.kernel @k(%x: f32) {
  %r = nv.buffer_cast %x : f32 to memref<?xf32>
}

// -----

// CHECK: must have the same elements and memory space
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.buffer_cast %x : memref<?xf32> to memref<?xi32>
}

// -----

// CHECK: nv.buffer_cast: can only turn sizes and strides into ?, so not memref<?xf32> into memref<4xf32>
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.buffer_cast %x : memref<?xf32> to memref<4xf32>
}

// -----

// CHECK: nv.buffer_cast: can only turn sizes and strides into ?
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.buffer_cast %x : memref<?xf32> to memref<?xf32, strided<[2]>>
}

// -----

// CHECK: nv.buffer_cast: can only turn sizes and strides into ?
nv.kernel @k(%x: memref<?xf32, strided<[?]>>) {
  %r = nv.buffer_cast %x : memref<?xf32, strided<[?]>> to memref<?xf32>
}

// -----

// CHECK: nv.load: a vector access, or one with a hint, covers whole bytes, but vector<3xi4> has 12 bits
nv.kernel @k(%x: memref<?xi4>, %i: index) {
  %r = nv.load %x[%i] : memref<?xi4>, vector<3xi4>
}

// -----

// CHECK: nv.load: a vector access, or one with a hint, covers whole bytes, but i4 has 4 bits
nv.kernel @k(%x: memref<?xi4>, %i: index) {
  %r = nv.load cs %x[%i] : memref<?xi4>
}

// -----

// CHECK: nv.address: an element of memref<?xi4> has no address, since it shares its byte
nv.kernel @k(%x: memref<?xi4>, %i: index) {
  %r = nv.address %x[%i] : memref<?xi4>
}

// -----

// CHECK: nv.fence: the scope must be block, device or system, not 'cluster'
nv.kernel @k() {
  nv.fence cluster
}

// -----

// CHECK: nv.table: a table is a static, row-major, global memref of scalars, not memref<?xi32>
nv.kernel @k() {
  %t = nv.table [1, 2] : memref<?xi32>
}

// -----

// CHECK: nv.store: cannot take an nv.table, which is only for nv.load
nv.kernel @k(%i: index, %v: i32) {
  %t = nv.table [1, 2] : memref<2xi32>
  nv.store %v, %t[%i] : memref<2xi32>
}
