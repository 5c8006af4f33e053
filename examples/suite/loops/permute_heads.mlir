// From (batch, token, head, feature) to (batch, head, token, feature).
!array = memref<?x?x?x?xbf16>

nv.kernel @permute_heads(%x: !array, %y: !array) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %batch = nv.dim %x, 0 : !array
  %tokens = nv.dim %x, 1 : !array
  %heads = nv.dim %x, 2 : !array
  %features = nv.dim %x, 3 : !array
  nv.for BIDy %b = %c0 to %batch step %c1 {
    nv.for BIDx %t = %c0 to %tokens step %c1 {
      nv.for TIDy %h = %c0 to %heads step %c1 {
        nv.for TIDx %i = %c0 to %features step %c1 {
          %value = nv.load %x[%b, %t, %h, %i] : !array
          nv.store %value, %y[%b, %h, %t, %i] : !array
        }
      }
    }
  }
}
