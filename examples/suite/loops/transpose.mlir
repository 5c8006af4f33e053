// y = x transposed, an element at a time.
!matrix = memref<?x?xf32>

nv.kernel @transpose(%x: !matrix, %y: !matrix) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  nv.for BIDx %r = %c0 to %rows step %c1 {
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %value = nv.load %x[%r, %c] : !matrix
      nv.store %value, %y[%c, %r] : !matrix
    }
  }
}
