// total = the sum of x, with the same bits on every run. Only the last block to finish stores it.
nv.kernel @sum_all(%x: memref<?xf32>, %total: memref<f32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %chunk = nv.constant 4096 : index
  %zero = nv.constant 0.0 : f32
  %n = nv.dim %x, 0 : memref<?xf32>
  %result = nv.for BIDx %begin = %c0 to %n step %chunk iter_args(%sum = %zero) -> (f32) {
    %past = nv.add %begin, %chunk : index
    %end = nv.min %past, %n : index
    %more = nv.for TIDx %i = %begin to %end step %c1 iter_args(%part = %sum) -> (f32) {
      %value = nv.load %x[%i] : memref<?xf32>
      %next = nv.add %part, %value : f32
      nv.yield %next : f32
    }
    nv.yield %more : f32
  }
  nv.store %result, %total[] : memref<f32>
}
