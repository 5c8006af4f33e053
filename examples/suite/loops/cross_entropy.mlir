// loss[r] = log(the sum of exp(logits[r])) - logits[r, target[r]].
!matrix = memref<?x?xbf16>

nv.kernel @cross_entropy(%logits: !matrix, %target: memref<?xi32>, %loss: memref<?xf32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0.0 : f32
  %lowest = nv.constant -inf : f32
  %rows = nv.dim %logits, 0 : !matrix
  %cols = nv.dim %logits, 1 : !matrix
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %largest = nv.for TIDx %c = %c0 to %cols step %c1 iter_args(%so_far = %lowest) -> (f32) {
      %in = nv.load %logits[%r, %c] : !matrix
      %value = nv.cast %in : bf16 to f32
      %larger = nv.max %so_far, %value : f32
      nv.yield %larger : f32
    }
    %total = nv.for TIDx %c = %c0 to %cols step %c1 iter_args(%sum = %zero) -> (f32) {
      %in = nv.load %logits[%r, %c] : !matrix
      %value = nv.cast %in : bf16 to f32
      %shifted = nv.sub %value, %largest : f32
      %weight = nv.exp %shifted : f32
      %more = nv.add %sum, %weight : f32
      nv.yield %more : f32
    }
    %class = nv.load %target[%r] : memref<?xi32>
    %column = nv.cast %class : i32 to index
    %chosen_in = nv.load %logits[%r, %column] : !matrix
    %chosen = nv.cast %chosen_in : bf16 to f32
    %log = nv.log %total : f32
    %gap = nv.sub %largest, %chosen : f32
    %out = nv.add %log, %gap : f32
    nv.store %out, %loss[%r] : memref<?xf32>
  }
}
