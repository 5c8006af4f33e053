// y = x * transpose(w) + bias, summed in f32. A block of 256 threads takes 128 x 256 of y, and each
// of its 8 warps 64 x 64. The loop over k is written plainly, and becomes 3 stages of cp.async.
!matrix = memref<?x?xbf16>
!x_tile = memref<128x32xbf16, #nv.swizzle<64>, #nv.memory<shared>>
!w_tile = memref<256x32xbf16, #nv.swizzle<64>, #nv.memory<shared>>
!y_rows = memref<2x16x256xbf16, strided<[4224, 264, 1]>, #nv.memory<shared>>
!sums = memref<4x8xvector<4xf32>, #nv.memory<register>>
!of_x = memref<4xvector<8xbf16>, #nv.memory<register>>

// The bias of a column, or 0 past the last.
func.func private @bias_at(%bias: memref<?xf32>, %col: index) -> f32 {
  %cols = nv.dim %bias, 0 : memref<?xf32>
  %has_col = nv.lt %col, %cols : index
  %value = nv.if %has_col -> (f32) {
    %loaded = nv.load %bias[%col] : memref<?xf32>
    nv.yield %loaded : f32
  } else {
    %zero = nv.constant 0.0 : f32
    nv.yield %zero : f32
  }
  func.return %value : f32
}

nv.kernel @gemm_sm80(%x: !matrix, %w: !matrix, %bias: memref<?xf32>, %y: !matrix {nv.restrict})
    launch_bounds(256) {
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
  %cells = nv.constant 8192 : index
  %padding = nv.constant 0.0 : bf16
  %x_rows = nv.dim %x, 0 : !matrix
  %x_cols = nv.dim %x, 1 : !matrix
  %w_rows = nv.dim %w, 0 : !matrix
  %w_cols = nv.dim %w, 1 : !matrix
  %y_height = nv.dim %y, 0 : !matrix
  %y_width = nv.dim %y, 1 : !matrix
  %x_tile = nv.alloc : !x_tile
  %w_tile = nv.alloc : !w_tile
  %y_rows = nv.alloc : !y_rows

  // This warp's corner of the block's part of y.
  %thread = nv.id TIDx
  %lane = nv.mod %thread, %c32 : index
  %warp = nv.div %thread, %c32 : index
  %warp_down = nv.div %warp, %c4 : index
  %warp_across = nv.mod %warp, %c4 : index
  %warp_top = nv.mul %warp_down, %c64 : index
  %warp_left = nv.mul %warp_across, %c64 : index
  // The 8 elements of a 16 x 16 square that this lane names to ldmatrix.
  %lane_row = nv.mod %lane, %c16 : index
  %lane_half = nv.div %lane, %c16 : index
  %lane_col = nv.mul %lane_half, %c8 : index
  %x_row = nv.add %warp_top, %lane_row : index
  // For w the blocks go across first, so that the two words of a fragment come together.
  %in_block = nv.mod %lane, %c8 : index
  %block = nv.div %lane_row, %c8 : index
  %w_down = nv.add %lane_col, %in_block : index
  %w_row = nv.add %warp_left, %w_down : index
  %w_col = nv.mul %block, %c8 : index
  // The first column of its sums.
  %pair = nv.mod %lane, %c4 : index
  %in_pairs = nv.mul %pair, %c2 : index
  %sum_col = nv.add %warp_left, %in_pairs : index

  nv.for BIDy %top = %c0 to %x_rows step %c128 {
    nv.for BIDx %left = %c0 to %w_rows step %c256 {
      %sums = nv.alloc : !sums
      %first_col = nv.add %left, %sum_col : index
      nv.for Unroll %n = %c0 to %c8 step %c1 {
        %across = nv.mul %n, %c8 : index
        %even = nv.add %first_col, %across : index
        %odd = nv.add %even, %c1 : index
        %b0 = func.call @bias_at(%bias, %even) : (memref<?xf32>, index) -> f32
        %b1 = func.call @bias_at(%bias, %odd) : (memref<?xf32>, index) -> f32
        %start = nv.construct %b0, %b1, %b0, %b1 : vector<4xf32>
        nv.for Unroll %m = %c0 to %c4 step %c1 {
          nv.store %start, %sums[%m, %n] : !sums
        }
      }

      nv.for %k = %c0 to %x_cols step %c32 stages(3) {
        nv.for TIDx %r = %c0 to %c128 step %c1 {
          nv.for %c = %c0 to %c32 step %c1 {
            %i = nv.add %top, %r : index
            %j = nv.add %k, %c : index
            %has_row = nv.lt %i, %x_rows : index
            %has_col = nv.lt %j, %x_cols : index
            %is_inside = nv.logical_and %has_row, %has_col : i1
            %value = nv.if %is_inside -> (bf16) {
              %loaded = nv.load %x[%i, %j] : !matrix
              nv.yield %loaded : bf16
            } else {
              nv.yield %padding : bf16
            }
            nv.store %value, %x_tile[%r, %c] : !x_tile
          }
        }
        nv.for TIDx %r = %c0 to %c256 step %c1 {
          nv.for %c = %c0 to %c32 step %c1 {
            %i = nv.add %left, %r : index
            %j = nv.add %k, %c : index
            %has_row = nv.lt %i, %w_rows : index
            %has_col = nv.lt %j, %w_cols : index
            %is_inside = nv.logical_and %has_row, %has_col : i1
            %value = nv.if %is_inside -> (bf16) {
              %loaded = nv.load %w[%i, %j] : !matrix
              nv.yield %loaded : bf16
            } else {
              nv.yield %padding : bf16
            }
            nv.store %value, %w_tile[%r, %c] : !w_tile
          }
        }
        nv.barrier
        nv.for Unroll %step = %c0 to %c32 step %c16 {
          %of_x = nv.alloc : !of_x
          nv.for Unroll %m = %c0 to %c4 step %c1 {
            %down = nv.mul %m, %c16 : index
            %row = nv.add %x_row, %down : index
            %col = nv.add %step, %lane_col : index
            %a = nv.ldmatrix %x_tile[%row, %col] : !x_tile, vector<8xbf16>
            nv.store %a, %of_x[%m] : !of_x
          }
          nv.for Unroll %n = %c0 to %c8 step %c2 {
            %down = nv.mul %n, %c8 : index
            %row = nv.add %w_row, %down : index
            %col = nv.add %step, %w_col : index
            %both = nv.ldmatrix %w_tile[%row, %col] : !w_tile, vector<8xbf16>
            %two = nv.bitcast %both : vector<8xbf16> to !nv.array<2 x vector<4xbf16>>
            nv.for Unroll %which = %c0 to %c2 step %c1 {
              %b = nv.extract %two[%which] : !nv.array<2 x vector<4xbf16>>
              %own = nv.add %n, %which : index
              nv.for Unroll %m = %c0 to %c4 step %c1 {
                %a = nv.load %of_x[%m] : !of_x
                %sum = nv.load %sums[%m, %own] : !sums
                %more = nv.mma %a, %b, %sum : vector<8xbf16>, vector<4xbf16>, vector<4xf32>
                nv.store %more, %sums[%m, %own] : !sums
              }
            }
          }
        }
        nv.barrier
      }

      // Through shared memory, 16 rows of each warp at a time, so that whole rows are stored.
      %group = nv.div %lane, %c4 : index
      %lower_group = nv.add %group, %c8 : index
      nv.for Unroll %m = %c0 to %c4 step %c1 {
        nv.for Unroll %n = %c0 to %c8 step %c1 {
          %sum = nv.load %sums[%m, %n] : !sums
          %out = nv.cast %sum : vector<4xf32> to vector<4xbf16>
          %pairs = nv.bitcast %out : vector<4xbf16> to !nv.array<2 x vector<2xbf16>>
          %upper = nv.extract %pairs[%c0] : !nv.array<2 x vector<2xbf16>>
          %lower = nv.extract %pairs[%c1] : !nv.array<2 x vector<2xbf16>>
          %across = nv.mul %n, %c8 : index
          %col = nv.add %sum_col, %across : index
          nv.store %upper, %y_rows[%warp_down, %group, %col] : !y_rows, vector<2xbf16>
          nv.store %lower, %y_rows[%warp_down, %lower_group, %col] : !y_rows, vector<2xbf16>
        }
        nv.barrier
        %down = nv.mul %m, %c16 : index
        %first_row = nv.add %top, %down : index
        nv.for TIDx %cell = %c0 to %cells step %c1 {
          %part = nv.div %cell, %c256 : index
          %c = nv.mod %cell, %c256 : index
          %half = nv.div %part, %c16 : index
          %r = nv.mod %part, %c16 : index
          %half_top = nv.mul %half, %c64 : index
          %in_block_row = nv.add %half_top, %r : index
          %i = nv.add %first_row, %in_block_row : index
          %j = nv.add %left, %c : index
          %has_row = nv.lt %i, %y_height : index
          %has_col = nv.lt %j, %y_width : index
          %is_inside = nv.logical_and %has_row, %has_col : i1
          nv.if %is_inside {
            %value = nv.load %y_rows[%half, %r, %c] : !y_rows
            nv.store %value, %y[%i, %j] : !matrix
          }
        }
        nv.barrier
      }
    }
  }
}
