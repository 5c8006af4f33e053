// RUN: %errors %s | filecheck %s

// CHECK: nv.id: expected an axis: BIDx, BIDy, BIDz, TIDx, TIDy, TIDz, DIDx or Stream, not 'TIDw'
nv.kernel @k() {
  %i = nv.id TIDw
}

// -----

// CHECK: nv.extent: the axis must be BIDx, BIDy, BIDz, TIDx, TIDy, TIDz, DIDx or Stream, not Serial
nv.kernel @k() {
  %i = "nv.extent"() <{axis = #nv.parallel<Serial>}> : () -> index
}

// -----

// CHECK: nv.warp_barrier: the mask must be ui32, not i32
nv.kernel @k(%m: i32) {
  nv.warp_barrier mask %m
}

// -----

// CHECK: nv.shuffle: the mode must be idx, up, down or xor, not 'left'
nv.kernel @k(%x: f32, %l: i32) {
  %r = nv.shuffle left %x, %l : f32
}

// -----

// CHECK: nv.shuffle: the lane must be an integer, not f32
nv.kernel @k(%x: f32) {
  %r = nv.shuffle up %x, %x : f32
}

// -----

// CHECK: nv.shuffle: the width must be 1, 2, 4, 8, 16 or 32, not 12
nv.kernel @k(%x: f32, %l: i32) {
  %r = nv.shuffle up %x, %l width 12 : f32
}

// -----

// CHECK: nv.shuffle: the width must be 1, 2, 4, 8, 16 or 32, not 0
nv.kernel @k(%x: f32, %l: i32) {
  %r = nv.shuffle up %x, %l width 0 : f32
}

// -----

// CHECK: nv.shuffle: cannot shuffle a memref
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.shuffle up %x, %i : memref<?xf32>
}

// -----

// CHECK: nv.vote: the mode must be any, all or ballot, not 'none'
nv.kernel @k(%p: i1) {
  %r = nv.vote none %p
}

// -----

// CHECK: nv.vote: the predicate must be i1, not i32
nv.kernel @k(%p: i32) {
  %r = nv.vote any %p
}

// -----

// CHECK: nv.mbarrier_inval: the barrier must be !nv.smem_address, not ui32
nv.kernel @k(%b: ui32) {
  nv.mbarrier_inval %b : ui32
}

// -----

// CHECK: nv.mbarrier_init: the count must be ui32, not i32
nv.kernel @k(%b: !nv.smem_address, %n: i32) {
  nv.mbarrier_init %b, %n : !nv.smem_address, i32
}

// -----

// CHECK: nv.mbarrier_init: the count must be from 1 to 1048575, not 0
nv.kernel @k(%b: !nv.smem_address) {
  %n = nv.constant 0 : ui32
  nv.mbarrier_init %b, %n : !nv.smem_address, ui32
}

// -----

// CHECK: nv.mbarrier_arrive: the state must be ui64, not i64
nv.kernel @k(%b: !nv.smem_address) {
  %s = nv.mbarrier_arrive %b : !nv.smem_address -> i64
}

// -----

// CHECK: nv.mbarrier_arrive_expect_tx: the byte count must be ui32, not ui64
nv.kernel @k(%b: !nv.smem_address, %n: ui64) {
  nv.mbarrier_arrive_expect_tx %b, %n : !nv.smem_address, ui64
}

// -----

// CHECK: nv.mbarrier_arrive_expect_tx: the state must be ui64, not ui32
nv.kernel @k(%b: !nv.smem_address, %n: ui32) {
  %s = nv.mbarrier_arrive_expect_tx %b, %n : !nv.smem_address, ui32 -> ui32
}

// -----

// CHECK: nv.mbarrier_wait: the state must be ui64, not ui32
nv.kernel @k(%b: !nv.smem_address, %s: ui32) {
  nv.mbarrier_wait %b, %s : !nv.smem_address, ui32
}

// -----

// CHECK: nv.mbarrier_wait: expected a type for each of the 2 operands, not 1
nv.kernel @k(%b: !nv.smem_address, %s: ui64) {
  nv.mbarrier_wait %b, %s : !nv.smem_address
}

// -----

// CHECK: nv.mbarrier_wait_parity: the parity must be ui32, not i1
nv.kernel @k(%b: !nv.smem_address, %p: i1) {
  nv.mbarrier_wait_parity %b, %p : !nv.smem_address, i1
}

// -----

// CHECK: nv.mbarrier_wait_parity: the parity must be from 0 to 1, not 2
nv.kernel @k(%b: !nv.smem_address) {
  %p = nv.constant 2 : ui32
  nv.mbarrier_wait_parity %b, %p : !nv.smem_address, ui32
}

// -----

// CHECK: nv.mbarrier_inval: an mbarrier needs 8 aligned bytes; keep it in ui64, not ui32
nv.kernel @k(%i: index) {
  %s = nv.alloc : memref<4xui32, #nv.memory<shared>>
  %b = nv.smem_address %s[%i] : memref<4xui32, #nv.memory<shared>>
  nv.mbarrier_inval %b : !nv.smem_address
}
