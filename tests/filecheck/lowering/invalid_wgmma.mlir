// RUN: %errors -p 'lower-nv-to-cuda{arch=sm_90a}' %s | filecheck %s

// CHECK: nv.set_max_registers: takes effect only where the registers at the start are known; give the kernel a block_size
nv.kernel @k() {
  nv.set_max_registers decrease 40
}

// -----

// CHECK: nv.set_max_registers: cannot increase to 232: the 384 threads start with 168 registers each, and can have at most 168
nv.kernel @k() block_size(384) {
  nv.set_max_registers increase 232
}

// -----

// CHECK: nv.set_max_registers: cannot decrease to 200: the 384 threads start with 168 registers each
nv.kernel @k() block_size(384) {
  nv.set_max_registers decrease 200
}

// -----

// CHECK: nv.wgmma: needs the accumulator in registers, which have no run-time indices; index %acc by constants
!a = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!b = memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!acc = memref<32xf32, #nv.memory<register>>
nv.kernel @k(%i: index) {
  %a = nv.alloc : !a
  %b = nv.alloc : !b
  %acc = nv.alloc : !acc
  nv.wgmma 64 %a[%i, %i], %b[%i, %i] to %acc[%i] : !a, !b, !acc
}

// -----

// CHECK: func.func: {{.*}}, so only a kernel can call it
func.func @wait() {
  nv.wgmma_wait 0
  func.return
}

// -----

!tile = memref<64x16xf16, #nv.swizzle<32>, #nv.memory<shared>>
!accumulator = memref<4xf32, #nv.memory<register>>

// CHECK: nv.wgmma: needs a warpgroup of 128 threads, but the block has only 64
nv.kernel @k() block_size(64) {
  %c0 = nv.constant 0 : index
  %tile = nv.alloc : !tile
  %acc = nv.alloc : !accumulator
  nv.wgmma_fence
  nv.wgmma 8 %tile[%c0, %c0], %tile[%c0, %c0] to %acc[%c0] : !tile, !tile, !accumulator
  nv.wgmma_commit
  nv.wgmma_wait 0
}
