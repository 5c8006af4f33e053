// LayerNorm of each row. Welford's method finds the mean and the variance in one pass.
!matrix = memref<?x?xf32>
!row = memref<?xf32>

nv.kernel @layer_norm(%x: !matrix, %weight: !row, %bias: !row, %y: !matrix, %epsilon: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0.0 : f32
  %one = nv.constant 1.0 : f32
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %count, %mean, %squares = nv.for TIDx %c = %c0 to %cols step %c1
        iter_args(%n = %zero, %m = %zero, %s = %zero) -> (f32, f32, f32) {
      %value = nv.load %x[%r, %c] : !matrix
      %next:3 = nv.combine (%na = %n, %ma = %m, %sa = %s), (%nb = %one, %mb = %value, %sb = %zero)
          -> (f32, f32, f32) {
        %both = nv.add %na, %nb : f32
        %share = nv.div %nb, %both : f32
        %gap = nv.sub %mb, %ma : f32
        %shift = nv.mul %gap, %share : f32
        %middle = nv.add %ma, %shift : f32
        // The count comes first: where it is 0, the square of the gap may overflow.
        %weighted = nv.mul %na, %shift : f32
        %between = nv.mul %weighted, %gap : f32
        %within = nv.add %sa, %sb : f32
        %all = nv.add %within, %between : f32
        nv.yield %both, %middle, %all : f32, f32, f32
      }
      nv.yield %next#0, %next#1, %next#2 : f32, f32, f32
    }
    %variance = nv.div %squares, %count : f32
    %padded = nv.add %variance, %epsilon : f32
    %scale = nv.rsqrt %padded : f32
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %value = nv.load %x[%r, %c] : !matrix
      %gain = nv.load %weight[%c] : !row
      %offset = nv.load %bias[%c] : !row
      %centred = nv.sub %value, %mean : f32
      %unit = nv.mul %centred, %scale : f32
      %scaled = nv.mul %unit, %gain : f32
      %out = nv.add %scaled, %offset : f32
      nv.store %out, %y[%r, %c] : !matrix
    }
  }
}
