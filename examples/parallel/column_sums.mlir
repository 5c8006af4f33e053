// sums[c] = the sum over r of x[r, c]. A block takes 32 columns of 512 rows at a time, so the
// reduction runs through threads along TIDy, and then through blocks along BIDy.
nv.kernel @column_sums(%x: memref<?x?xf32>, %sums: memref<?xf32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %width = nv.constant 32 : index
  %height = nv.constant 512 : index
  %zero = nv.constant 0.0 : f32
  %rows = nv.dim %x, 0 : memref<?x?xf32>
  %cols = nv.dim %x, 1 : memref<?x?xf32>
  nv.for BIDx %left = %c0 to %cols step %width {
    %past = nv.add %left, %width : index
    %right = nv.min %past, %cols : index
    nv.for TIDx %c = %left to %right step %c1 {
      %total = nv.for BIDy %top = %c0 to %rows step %height iter_args(%sum = %zero) -> (f32) {
        %below = nv.add %top, %height : index
        %bottom = nv.min %below, %rows : index
        %more = nv.for TIDy %r = %top to %bottom step %c1 iter_args(%part = %sum) -> (f32) {
          %value = nv.load %x[%r, %c] : memref<?x?xf32>
          %next = nv.add %part, %value : f32
          nv.yield %next : f32
        }
        nv.yield %more : f32
      }
      nv.store %total, %sums[%c] : memref<?xf32>
    }
  }
}
