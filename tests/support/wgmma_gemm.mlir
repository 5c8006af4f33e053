// y = x * transpose(w), in tiles of 128 x 256. Two warpgroups multiply 64 rows each, and a third
// keeps four stages of shared memory filled for them.
!matrix = memref<?x?xbf16>
!x_tiles = memref<4x128x64xbf16, #nv.swizzle<128>, #nv.memory<shared>>
!w_tiles = memref<4x256x64xbf16, #nv.swizzle<128>, #nv.memory<shared>>
!barriers = memref<4xui64, #nv.memory<shared>>
!accumulator = memref<128xf32, #nv.memory<register>>

nv.kernel @gemm(%x: !matrix, %w: !matrix, %y: memref<?x?xf32> {nv.restrict}) block_size(384) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c2 = nv.constant 2 : index
  %c4 = nv.constant 4 : index
  %c8 = nv.constant 8 : index
  %c16 = nv.constant 16 : index
  %c32 = nv.constant 32 : index
  %c64 = nv.constant 64 : index
  %c128 = nv.constant 128 : index
  %c256 = nv.constant 256 : index
  %one = nv.constant 1 : ui32
  %two = nv.constant 2 : ui32
  %x_tiles = nv.alloc dynamic : !x_tiles
  %w_tiles = nv.alloc dynamic : !w_tiles
  %filled = nv.alloc : !barriers
  %emptied = nv.alloc : !barriers

  %thread = nv.id TIDx
  %in_group = nv.mod %thread, %c128 : index
  %is_leader = nv.eq %in_group, %c0 : index
  // The shuffle tells ptxas that a warp agrees on it, so descriptors stay in uniform registers.
  %own_group = nv.div %thread, %c128 : index
  %narrow = nv.cast %own_group : index to ui32
  %agreed = nv.shuffle idx %narrow, %c0 : ui32
  %group = nv.cast %agreed : ui32 to index
  %down = nv.id BIDx
  %across = nv.id BIDy
  %top = nv.mul %down, %c128 : index
  %left = nv.mul %across, %c256 : index
  %depth = nv.dim %x, 1 : !matrix
  %steps = nv.ceildiv %depth, %c64 : index

  %has_stage = nv.lt %thread, %c4 : index
  nv.if %has_stage {
    %full = nv.smem_address %filled[%thread] : !barriers
    %empty = nv.smem_address %emptied[%thread] : !barriers
    nv.mbarrier_init %full, %one : !nv.smem_address, ui32
    nv.mbarrier_init %empty, %two : !nv.smem_address, ui32
    nv.proxy_fence shared
  }
  nv.barrier

  %is_producer = nv.eq %group, %c2 : index
  nv.if %is_producer {
    nv.set_max_registers decrease 40
    nv.if %is_leader {
      nv.for %step = %c0 to %steps step %c1 {
        %stage = nv.mod %step, %c4 : index
        %round = nv.div %step, %c4 : index
        %phase = nv.cast %round : index to ui32
        %next_phase = nv.add %phase, %one : ui32
        %parity = nv.bitwise_and %next_phase, %one : ui32
        %empty = nv.smem_address %emptied[%stage] : !barriers
        nv.mbarrier_wait_parity %empty, %parity : !nv.smem_address, ui32
        %full = nv.smem_address %filled[%stage] : !barriers
        %bytes = nv.constant 49152 : ui32
        nv.mbarrier_arrive_expect_tx %full, %bytes : !nv.smem_address, ui32
        %k = nv.mul %step, %c64 : index
        nv.tma_copy %x[%top, %k] to %x_tiles[%stage] barrier %full : !matrix, !x_tiles
        nv.tma_copy %w[%left, %k] to %w_tiles[%stage] barrier %full : !matrix, !w_tiles
      }
    }
  } else {
    nv.set_max_registers increase 232
    %acc = nv.alloc : !accumulator
    %zero = nv.constant 0.0 : f32
    nv.for Unroll %n = %c0 to %c128 step %c1 {
      nv.store %zero, %acc[%n] : !accumulator
    }
    %first_row = nv.mul %group, %c64 : index
    nv.for %step = %c0 to %steps step %c1 {
      %stage = nv.mod %step, %c4 : index
      %round = nv.div %step, %c4 : index
      %phase = nv.cast %round : index to ui32
      %parity = nv.bitwise_and %phase, %one : ui32
      %full = nv.smem_address %filled[%stage] : !barriers
      nv.mbarrier_wait_parity %full, %parity : !nv.smem_address, ui32
      nv.wgmma_fence
      nv.for Unroll %k = %c0 to %c64 step %c16 {
        nv.wgmma 256 %x_tiles[%stage, %first_row, %k], %w_tiles[%stage, %c0, %k] to %acc[%c0]
          : !x_tiles, !w_tiles, !accumulator
      }
      nv.wgmma_commit
      // This step stays in flight, and the one before it gives its stage back.
      nv.wgmma_wait 1
      %is_later = nv.gt %step, %c0 : index
      %releases = nv.logical_and %is_later, %is_leader : i1
      nv.if %releases {
        %last_step = nv.sub %step, %c1 : index
        %last_stage = nv.mod %last_step, %c4 : index
        %empty = nv.smem_address %emptied[%last_stage] : !barriers
        nv.mbarrier_arrive %empty : !nv.smem_address
      }
    }
    nv.wgmma_wait 0

    %warp = nv.div %thread, %c32 : index
    %lane = nv.mod %thread, %c32 : index
    %quad = nv.div %lane, %c4 : index
    %in_quad = nv.mod %lane, %c4 : index
    %warp_down = nv.mul %warp, %c16 : index
    %lane_down = nv.add %warp_down, %quad : index
    %lane_across = nv.mul %in_quad, %c2 : index
    %lane_top = nv.add %top, %lane_down : index
    %lane_left = nv.add %left, %lane_across : index
    nv.for Unroll %n = %c0 to %c128 step %c2 {
      %eighth = nv.div %n, %c4 : index
      %half = nv.bitwise_and %n, %c2 : index
      %further_down = nv.mul %half, %c4 : index
      %further_across = nv.mul %eighth, %c8 : index
      %row = nv.add %lane_top, %further_down : index
      %col = nv.add %lane_left, %further_across : index
      %pair = nv.load %acc[%n] : !accumulator, vector<2xf32>
      nv.store %pair, %y[%row, %col] : memref<?x?xf32>, vector<2xf32>
    }
  }
}
