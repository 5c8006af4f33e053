// examples/parallel/softmax.mlir, with leave to regroup its reductions, as the online form does.
!matrix = memref<?x?xbf16>

nv.kernel @long_softmax(%x: !matrix, %y: !matrix) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0.0 : f32
  %lowest = nv.constant -inf : f32
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %largest = nv.for TIDx %c = %c0 to %cols step %c1 iter_args(%so_far = %lowest) -> (f32) {
      %in = nv.load %x[%r, %c] : !matrix
      %value = nv.cast %in : bf16 to f32
      %larger = nv.max %so_far, %value : f32
      nv.yield %larger : f32
    } {nv.any_order}
    %total = nv.for TIDx %c = %c0 to %cols step %c1 iter_args(%sum = %zero) -> (f32) {
      %in = nv.load %x[%r, %c] : !matrix
      %value = nv.cast %in : bf16 to f32
      %shifted = nv.sub %value, %largest : f32
      %weight = nv.exp %shifted : f32
      %more = nv.add %sum, %weight : f32
      nv.yield %more : f32
    } {nv.any_order}
    %scale = nv.reciprocal %total : f32
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %in = nv.load %x[%r, %c] : !matrix
      %value = nv.cast %in : bf16 to f32
      %shifted = nv.sub %value, %largest : f32
      %weight = nv.exp %shifted : f32
      %share = nv.mul %weight, %scale : f32
      %out = nv.cast %share : f32 to bf16
      nv.store %out, %y[%r, %c] : !matrix
    }
  }
}
