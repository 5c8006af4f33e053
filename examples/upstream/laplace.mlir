// The five-point Laplacian, in xDSL's stencil dialect. check.py names the passes to run first.
!field = !stencil.field<[-1,1025]x[-1,1025]xf32>

func.func @laplace(%u: !field, %out: !field) {
  %loaded = stencil.load %u : !field -> !stencil.temp<?x?xf32>
  %result = stencil.apply(%in = %loaded : !stencil.temp<?x?xf32>) -> (!stencil.temp<?x?xf32>) {
    %north = stencil.access %in[-1, 0] : !stencil.temp<?x?xf32>
    %south = stencil.access %in[1, 0] : !stencil.temp<?x?xf32>
    %west = stencil.access %in[0, -1] : !stencil.temp<?x?xf32>
    %east = stencil.access %in[0, 1] : !stencil.temp<?x?xf32>
    %centre = stencil.access %in[0, 0] : !stencil.temp<?x?xf32>
    %four = arith.constant 4.0 : f32
    %column = arith.addf %north, %south : f32
    %row = arith.addf %west, %east : f32
    %around = arith.addf %column, %row : f32
    %own = arith.mulf %centre, %four : f32
    %value = arith.subf %around, %own : f32
    stencil.return %value : f32
  }
  stencil.store %result to %out(<[0, 0], [1024, 1024]>) : !stencil.temp<?x?xf32> to !field
  func.return
}
