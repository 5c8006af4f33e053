// y = x, by TMA in and out through a swizzled tile. One thread starts both copies, so a block is
// one thread; an SM holds enough of them to keep memory busy.
!matrix = memref<?x?xbf16>
!tile = memref<128x64xbf16, #nv.swizzle<128>, #nv.memory<shared>>
!slot = memref<1xui64, #nv.memory<shared>>

nv.kernel @tma_copy(%x: !matrix, %y: !matrix {nv.restrict}) {
  %c0 = nv.constant 0 : index
  %height = nv.constant 128 : index
  %width = nv.constant 64 : index
  %one = nv.constant 1 : ui32
  %bytes = nv.constant 16384 : ui32
  %parity = nv.constant 0 : ui32
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  %tile = nv.alloc : !tile
  %slot = nv.alloc : !slot
  %full = nv.smem_address %slot[%c0] : !slot
  nv.for BIDy %top = %c0 to %rows step %height {
    nv.for BIDx %left = %c0 to %cols step %width {
      nv.mbarrier_init %full, %one : !nv.smem_address, ui32
      nv.proxy_fence shared
      nv.mbarrier_arrive_expect_tx %full, %bytes : !nv.smem_address, ui32
      nv.tma_copy %x[%top, %left] to %tile[] barrier %full : !matrix, !tile
      nv.mbarrier_wait_parity %full, %parity : !nv.smem_address, ui32
      nv.mbarrier_inval %full : !nv.smem_address

      nv.tma_copy %tile[] to %y[%top, %left] : !tile, !matrix
      nv.bulk_commit
      nv.bulk_wait read 0
    }
  }
}
