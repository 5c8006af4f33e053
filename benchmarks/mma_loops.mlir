// y = x * transpose(w), by tile copies and Mma loops, with the accumulator in shared memory.
!in = memref<?x?xf16>
!out = memref<?x?xf32>
!tile = memref<32x32xf16, #nv.swizzle<64>, #nv.memory<shared>>
!sums = memref<32x32xf32, #nv.memory<shared>>

func.func private @fetch(%from: !in, %top: index, %left: index, %tile: !tile) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %side = nv.constant 32 : index
  %c32 = nv.constant 32 : index
  %rows = nv.dim %from, 0 : !in
  %cols = nv.dim %from, 1 : !in
  nv.for TIDx %r = %c0 to %side step %c1 {
    nv.for %c = %c0 to %c32 step %c1 {
      %i = nv.add %top, %r : index
      %j = nv.add %left, %c : index
      %has_row = nv.lt %i, %rows : index
      %has_col = nv.lt %j, %cols : index
      %is_inside = nv.logical_and %has_row, %has_col : i1
      %value = nv.if %is_inside -> (f16) {
        %loaded = nv.load %from[%i, %j] : !in
        nv.yield %loaded : f16
      } else {
        %zero = nv.constant 0.0 : f16
        nv.yield %zero : f16
      }
      nv.store %value, %tile[%r, %c] : !tile
    }
  }
  func.return
}

nv.kernel @matmul(%x: !in, %w: !in, %y: !out {nv.restrict}) launch_bounds(256) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %side = nv.constant 32 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  %rows = nv.dim %y, 0 : !out
  %cols = nv.dim %y, 1 : !out
  %depth = nv.dim %x, 1 : !in
  %x_tile = nv.alloc : !tile
  %w_tile = nv.alloc : !tile
  %sums = nv.alloc dynamic : !sums
  nv.for BIDy %top = %c0 to %rows step %side {
    nv.for BIDx %left = %c0 to %cols step %side {
      nv.for TIDx %c = %c0 to %side step %c1 {
        nv.for %r = %c0 to %side step %c1 {
          nv.store %zero, %sums[%r, %c] : !sums
        }
      }
      nv.for %k = %c0 to %depth step %c32 stages(3) {
        func.call @fetch(%x, %top, %k, %x_tile) : (!in, index, index, !tile) -> ()
        func.call @fetch(%w, %left, %k, %w_tile) : (!in, index, index, !tile) -> ()
        nv.for Mma %m = %c0 to %side step %c1 {
          nv.for Mma %n = %c0 to %side step %c1 {
            %so_far = nv.load %sums[%m, %n] : !sums
            %sum = nv.for Mma %d = %c0 to %c32 step %c1 iter_args(%s = %so_far) -> (f32) {
              %a = nv.load %x_tile[%m, %d] : !tile
              %b = nv.load %w_tile[%n, %d] : !tile
              %wide_a = nv.cast %a : f16 to f32
              %wide_b = nv.cast %b : f16 to f32
              %term = nv.mul %wide_a, %wide_b : f32
              %more = nv.add %s, %term : f32
              nv.yield %more : f32
            }
            nv.store %sum, %sums[%m, %n] : !sums
          }
        }
      }
      nv.for TIDx %c = %c0 to %side step %c1 {
        nv.for %r = %c0 to %side step %c1 {
          %i = nv.add %top, %r : index
          %j = nv.add %left, %c : index
          %has_row = nv.lt %i, %rows : index
          %has_col = nv.lt %j, %cols : index
          %is_inside = nv.logical_and %has_row, %has_col : i1
          nv.if %is_inside {
            %sum = nv.load %sums[%r, %c] : !sums
            nv.store %sum, %y[%i, %j] : !out
          }
        }
      }
    }
  }
}
