// y = silu(gate) * up.
!matrix = memref<?x?xbf16>

nv.kernel @swiglu(%gate: !matrix, %up: !matrix, %y: !matrix) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.dim %y, 0 : !matrix
  %cols = nv.dim %y, 1 : !matrix
  nv.for BIDx %r = %c0 to %rows step %c1 {
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %gate_in = nv.load %gate[%r, %c] : !matrix
      %up_in = nv.load %up[%r, %c] : !matrix
      %g = nv.cast %gate_in : bf16 to f32
      %u = nv.cast %up_in : bf16 to f32
      %active = nv.silu %g : f32
      %product = nv.mul %active, %u : f32
      %out = nv.cast %product : f32 to bf16
      nv.store %out, %y[%r, %c] : !matrix
    }
  }
}
