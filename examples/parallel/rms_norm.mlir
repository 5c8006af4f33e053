// y = fp8(x / sqrt(mean(x * x) + epsilon) * weight), for each row.
!input = memref<?x?xbf16>
!output = memref<?x?xf8E4M3FN>

nv.kernel @rms_norm(%x: !input, %weight: memref<?xbf16>, %y: !output, %epsilon: f32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0.0 : f32
  %rows = nv.dim %x, 0 : !input
  %cols = nv.dim %x, 1 : !input
  %count = nv.cast %cols : index to f32
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %total = nv.for TIDx %c = %c0 to %cols step %c1 iter_args(%sum = %zero) -> (f32) {
      %in = nv.load %x[%r, %c] : !input
      %value = nv.cast %in : bf16 to f32
      %square = nv.mul %value, %value : f32
      %more = nv.add %sum, %square : f32
      nv.yield %more : f32
    }
    %mean = nv.div %total, %count : f32
    %padded = nv.add %mean, %epsilon : f32
    %scale = nv.rsqrt %padded : f32
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %in = nv.load %x[%r, %c] : !input
      %gain_in = nv.load %weight[%c] : memref<?xbf16>
      %value = nv.cast %in : bf16 to f32
      %gain = nv.cast %gain_in : bf16 to f32
      %unit = nv.mul %value, %scale : f32
      %scaled = nv.mul %unit, %gain : f32
      %out = nv.cast %scaled : f32 to f8E4M3FN
      nv.store %out, %y[%r, %c] : !output
    }
  }
}
