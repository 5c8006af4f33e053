// Zeroes each element with probability p, and scales up the others. An element's fate depends only
// on the seed, the offset and its index.
nv.kernel @dropout(%x: memref<?xf32>, %y: memref<?xf32>, %p: f32, %seed: ui64, %offset: ui64) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %chunk = nv.constant 2048 : index
  %zero = nv.constant 0.0 : f32
  %one = nv.constant 1.0 : f32
  %n = nv.dim %x, 0 : memref<?xf32>
  %kept_share = nv.sub %one, %p : f32
  %scale = nv.reciprocal %kept_share : f32
  nv.for BIDx %begin = %c0 to %n step %chunk {
    nv.for TIDx %t = %c0 to %chunk step %c1 {
      %i = nv.add %begin, %t : index
      %inside = nv.lt %i, %n : index
      nv.if %inside {
        %value = nv.load %x[%i] : memref<?xf32>
        %draw = nv.rng_uniform %seed, %offset, %i : f32
        %is_kept = nv.ge %draw, %p : f32
        %scaled = nv.mul %value, %scale : f32
        %out = nv.where %is_kept, %scaled, %zero : f32
        nv.store %out, %y[%i] : memref<?xf32>
      }
    }
  }
}
