// The seven-point Laplacian. u has a halo of one element on each side.
!field = memref<?x?x?xf32>

nv.kernel @stencil(%u: !field, %out: !field) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c2 = nv.constant 2 : index
  %six = nv.constant 6.0 : f32
  %planes = nv.dim %out, 0 : !field
  %rows = nv.dim %out, 1 : !field
  %cols = nv.dim %out, 2 : !field
  nv.for BIDy %i = %c0 to %planes step %c1 {
    nv.for BIDx %j = %c0 to %rows step %c1 {
      nv.for TIDx %k = %c0 to %cols step %c1 {
        %i1 = nv.add %i, %c1 : index
        %i2 = nv.add %i, %c2 : index
        %j1 = nv.add %j, %c1 : index
        %j2 = nv.add %j, %c2 : index
        %k1 = nv.add %k, %c1 : index
        %k2 = nv.add %k, %c2 : index
        %below = nv.load %u[%i, %j1, %k1] : !field
        %above = nv.load %u[%i2, %j1, %k1] : !field
        %north = nv.load %u[%i1, %j, %k1] : !field
        %south = nv.load %u[%i1, %j2, %k1] : !field
        %west = nv.load %u[%i1, %j1, %k] : !field
        %east = nv.load %u[%i1, %j1, %k2] : !field
        %centre = nv.load %u[%i1, %j1, %k1] : !field
        %two = nv.add %below, %above : f32
        %three = nv.add %two, %north : f32
        %four = nv.add %three, %south : f32
        %five = nv.add %four, %west : f32
        %around = nv.add %five, %east : f32
        %own = nv.mul %centre, %six : f32
        %value = nv.sub %around, %own : f32
        nv.store %value, %out[%i, %j, %k] : !field
      }
    }
  }
}
