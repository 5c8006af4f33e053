// y = gelu(x + bias). Rows go to blocks, and columns to threads.
nv.kernel @bias_gelu(%x: memref<?x?xbf16>, %bias: memref<?xbf16>, %y: memref<?x?xbf16>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.dim %x, 0 : memref<?x?xbf16>
  %cols = nv.dim %x, 1 : memref<?x?xbf16>
  nv.for BIDx %r = %c0 to %rows step %c1 {
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %in = nv.load %x[%r, %c] : memref<?x?xbf16>
      %offset = nv.load %bias[%c] : memref<?xbf16>
      %sum = nv.add %in, %offset : bf16
      %out = nv.gelu %sum : bf16
      nv.store %out, %y[%r, %c] : memref<?x?xbf16>
    }
  }
}
