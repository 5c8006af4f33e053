// RUN: xdsl-opt --print-op-generic %s | xdsl-opt | filecheck %s --check-prefix=IR
// RUN: xdsl-opt -p 'lower-nv-to-cuda{arch=sm_90a}' -t cuda %s | filecheck %s
// RUN: %errors -p 'lower-nv-to-cuda{arch=sm_90}' %s | filecheck %s --check-prefix=PLAIN

!tiles = memref<4x64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
!held = memref<8xf16, #nv.memory<register>>
!acc = memref<64xf32, #nv.memory<register>>

// IR: nv.set_max_registers decrease 120
// IR: nv.wgmma 128 %held[%c0], trans %tiles[%stage, %c16, %c0] to %acc[%c0] accumulate %adds :
// IR: nv.wgmma_wait 1
// IR: nv.named_barrier arrive 3 threads 256

// PLAIN: nv.set_max_registers: needs sm_90a, but arch is sm_90

// The fence holds both buffers, and only the wait before the load holds the accumulator. A stage
// is 512 chunks of 16 bytes, and 16 rows are 128.
// CHECK:      __launch_bounds__(256, 1) k(
// CHECK:      tensorCore::pin<4>(held);
// CHECK-NEXT: tensorCore::pin<64>(acc);
// CHECK-NEXT: tensorCore::fenceWgmma();
// CHECK:      tensorCore::describe<128,{{\s+}}8192>(tiles,{{\s+}}(uint32_t)stage * 512 + 128),
// CHECK:      tensorCore::waitWgmma<1>();
// CHECK-NEXT: }
// CHECK-NEXT: tensorCore::waitWgmma<0>();
// CHECK-NEXT: tensorCore::pin<64>(acc);
// CHECK-NEXT: tensorCore::namedBarrier<3, 256, false>();
nv.kernel @k(%y: memref<1xf32>, %stages: index, %adds: i1) block_size(256) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  nv.set_max_registers decrease 120
  %tiles = nv.alloc : !tiles
  %held = nv.alloc : !held
  %acc = nv.alloc : !acc
  nv.for %stage = %c0 to %stages step %c1 {
    nv.wgmma_fence
    nv.wgmma 128 %held[%c0], trans %tiles[%stage, %c16, %c0] to %acc[%c0] accumulate %adds
      : !held, !tiles, !acc
    nv.wgmma_commit
    nv.wgmma_wait 1
  }
  nv.wgmma_wait 0
  nv.named_barrier arrive 3 threads 256
  %sum = nv.load %acc[%c0] : !acc
  nv.store %sum, %y[%c0] : memref<1xf32>
}
