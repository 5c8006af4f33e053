// The gradients of LayerNorm, from each row's saved mean and reciprocal deviation. dx takes two
// sums along each row; dweight and dbias are sums down the columns.
!matrix = memref<?x?xf32>
!list = memref<?xf32>

nv.kernel @layer_norm_backward(%dy: !matrix, %x: !matrix, %weight: !list, %mean: !list,
                               %rstd: !list, %dx: !matrix, %dweight: !list, %dbias: !list) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0.0 : f32
  %rows = nv.dim %x, 0 : !matrix
  %cols = nv.dim %x, 1 : !matrix
  %count = nv.cast %cols : index to f32
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %centre = nv.load %mean[%r] : !list
    %scale = nv.load %rstd[%r] : !list
    %plain, %weighted = nv.for TIDx %c = %c0 to %cols step %c1
        iter_args(%a = %zero, %b = %zero) -> (f32, f32) {
      %value = nv.load %x[%r, %c] : !matrix
      %grad = nv.load %dy[%r, %c] : !matrix
      %gain = nv.load %weight[%c] : !list
      %centred = nv.sub %value, %centre : f32
      %unit = nv.mul %centred, %scale : f32
      %g = nv.mul %grad, %gain : f32
      %gu = nv.mul %g, %unit : f32
      %more_a = nv.add %a, %g : f32
      %more_b = nv.add %b, %gu : f32
      nv.yield %more_a, %more_b : f32, f32
    }
    %shift = nv.div %plain, %count : f32
    %slope = nv.div %weighted, %count : f32
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %value = nv.load %x[%r, %c] : !matrix
      %grad = nv.load %dy[%r, %c] : !matrix
      %gain = nv.load %weight[%c] : !list
      %centred = nv.sub %value, %centre : f32
      %unit = nv.mul %centred, %scale : f32
      %g = nv.mul %grad, %gain : f32
      %along = nv.mul %unit, %slope : f32
      %fitted = nv.add %along, %shift : f32
      %rest = nv.sub %g, %fitted : f32
      %out = nv.mul %rest, %scale : f32
      nv.store %out, %dx[%r, %c] : !matrix
    }
  }
  %width = nv.constant 32 : index
  nv.for BIDx %left = %c0 to %cols step %width {
    %past = nv.add %left, %width : index
    %right = nv.min %past, %cols : index
    nv.for TIDx %c = %left to %right step %c1 {
      %for_weight, %for_bias = nv.for TIDy %r = %c0 to %rows step %c1
          iter_args(%a = %zero, %b = %zero) -> (f32, f32) {
        %value = nv.load %x[%r, %c] : !matrix
        %grad = nv.load %dy[%r, %c] : !matrix
        %centre = nv.load %mean[%r] : !list
        %scale = nv.load %rstd[%r] : !list
        %centred = nv.sub %value, %centre : f32
        %unit = nv.mul %centred, %scale : f32
        %product = nv.mul %grad, %unit : f32
        %more_a = nv.add %a, %product : f32
        %more_b = nv.add %b, %grad : f32
        nv.yield %more_a, %more_b : f32, f32
      }
      nv.store %for_weight, %dweight[%c] : !list
      nv.store %for_bias, %dbias[%c] : !list
    }
  }
}
