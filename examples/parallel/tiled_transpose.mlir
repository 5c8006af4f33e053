// y = x transposed, through a tile in shared memory, so that both are walked along their rows.
// The padding spreads a column of the tile over all banks. The barriers are left to the compiler.
!matrix = memref<?x?xf32>
!tile = memref<32x33xf32, #nv.memory<shared>>

nv.kernel @tiled_transpose(%x: !matrix {nv.restrict}, %y: !matrix {nv.restrict}) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %side = nv.constant 32 : index
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  %tile = nv.alloc : !tile
  nv.for BIDy %top = %c0 to %rows step %side {
    nv.for BIDx %left = %c0 to %cols step %side {
      %rows_left = nv.sub %rows, %top : index
      %cols_left = nv.sub %cols, %left : index
      %height = nv.min %rows_left, %side : index
      %width = nv.min %cols_left, %side : index
      nv.for TIDy %i = %c0 to %height step %c1 {
        nv.for TIDx %j = %c0 to %width step %c1 {
          %r = nv.add %top, %i : index
          %c = nv.add %left, %j : index
          %value = nv.load %x[%r, %c] : !matrix
          nv.store %value, %tile[%i, %j] : !tile
        }
      }
      nv.for TIDy %j = %c0 to %width step %c1 {
        nv.for TIDx %i = %c0 to %height step %c1 {
          %r = nv.add %top, %i : index
          %c = nv.add %left, %j : index
          %value = nv.load %tile[%i, %j] : !tile
          nv.store %value, %y[%c, %r] : !matrix
        }
      }
    }
  }
}
