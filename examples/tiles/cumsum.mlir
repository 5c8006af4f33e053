// The running sums along each row. A block takes 4 rows, and carries their totals from tile to tile.
!matrix = memref<?x?xf32>
!tile = !nv.tile<4x512xf32>
!column = !nv.tile<4x1xf32>

nv.kernel @cumsum(%x: !matrix, %y: !matrix {nv.restrict}) {
  %c0 = nv.constant 0 : index
  %c4 = nv.constant 4 : index
  %c512 = nv.constant 512 : index
  %zeros = nv.constant 0.0 : !column
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  nv.for BIDx %top = %c0 to %rows step %c4 {
    %totals = nv.for %left = %c0 to %cols step %c512 iter_args(%before = %zeros) -> (!column) {
      %values = nv.load %x[%top, %left] : !matrix, !tile
      %within = nv.scan %values axis 1 : !tile (%earlier, %later) {
        %sum = nv.add %earlier, %later : f32
        nv.yield %sum : f32
      }
      %carry = nv.broadcast %before : !column -> !tile
      %sums = nv.add %carry, %within : !tile
      nv.store %sums, %y[%top, %left] : !matrix, !tile
      %last = nv.slice %sums[0, 511] : !tile -> !column
      nv.yield %last : !column
    }
  }
}
