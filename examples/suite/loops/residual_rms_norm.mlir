// sum = x + residual, and y = sum / sqrt(mean(sum * sum) + epsilon) * weight, for each row.
!matrix = memref<?x?xbf16>

nv.kernel @residual_rms_norm(%x: !matrix, %residual: !matrix, %weight: memref<?xbf16>,
                             %sum: !matrix, %y: !matrix, %epsilon: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0.0 : f32
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  %count = nv.cast %cols : index to f32
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %total = nv.for TIDx %c = %c0 to %cols step %c1 iter_args(%so_far = %zero) -> (f32) {
      %in = nv.load %x[%r, %c] : !matrix
      %skip = nv.load %residual[%r, %c] : !matrix
      %both = nv.add %in, %skip : bf16
      nv.store %both, %sum[%r, %c] : !matrix
      %value = nv.cast %both : bf16 to f32
      %square = nv.mul %value, %value : f32
      %more = nv.add %so_far, %square : f32
      nv.yield %more : f32
    }
    %mean = nv.div %total, %count : f32
    %padded = nv.add %mean, %epsilon : f32
    %scale = nv.rsqrt %padded : f32
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %both = nv.load %sum[%r, %c] : !matrix
      %gain_in = nv.load %weight[%c] : memref<?xbf16>
      %value = nv.cast %both : bf16 to f32
      %gain = nv.cast %gain_in : bf16 to f32
      %unit = nv.mul %value, %scale : f32
      %scaled = nv.mul %unit, %gain : f32
      %out = nv.cast %scaled : f32 to bf16
      nv.store %out, %y[%r, %c] : !matrix
    }
  }
}
