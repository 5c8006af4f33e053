// The column of each row's largest value. As in NumPy, a NaN is the largest, and the first wins.
!matrix = memref<?x?xf32>

nv.kernel @argmax(%x: !matrix, %found: memref<?xi32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %lowest = nv.constant -inf : f32
  %first = nv.constant 0 : i32
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %largest, %column = nv.for TIDx %c = %c0 to %cols step %c1
        iter_args(%best = %lowest, %at = %first) -> (f32, i32) {
      %value = nv.load %x[%r, %c] : !matrix
      %here = nv.cast %c : index to i32
      %next:2 = nv.combine (%a = %best, %i = %at), (%b = %value, %j = %here) -> (f32, i32) {
        %a_is_nan = nv.isnan %a : f32
        %b_is_nan = nv.isnan %b : f32
        %earlier = nv.lt %i, %j : i32
        %greater = nv.gt %a, %b : f32
        %equal = nv.eq %a, %b : f32
        %wins_tie = nv.logical_and %equal, %earlier : i1
        %beats_number = nv.logical_or %greater, %wins_tie : i1
        %beats_nan = nv.logical_and %a_is_nan, %earlier : i1
        %beats_other = nv.logical_or %a_is_nan, %beats_number : i1
        %wins = nv.where %b_is_nan, %beats_nan, %beats_other : i1
        %kept = nv.where %wins, %a, %b : f32
        %place = nv.where %wins, %i, %j : i32
        nv.yield %kept, %place : f32, i32
      }
      nv.yield %next#0, %next#1 : f32, i32
    }
    nv.store %column, %found[%r] : memref<?xi32>
  }
}
