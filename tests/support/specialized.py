"""A kernel that is specialised in every way."""

SCALE = """
!T = !nv.generic<T: f16, bf16, f32>
func.func @twice(%x: !T) -> !T {
  %two = nv.constant 2.0 : !T
  %r = nv.mul %x, %two : !T
  func.return %r : !T
}
nv.kernel @scale(%x: memref<?x!T>, %factor: !T, %n: i32 {nv.specialize = #nv.values<-1, 8>})
    attributes {nv.fallback} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %size = nv.dim %x, 0 : memref<?x!T>
  %offset = nv.cast %n : i32 to !T
  nv.for TIDx %i = %c0 to %size step %c1 {
    %v = nv.load %x[%i] : memref<?x!T>
    %w = func.call @twice(%v) : (!T) -> !T
    %p = nv.mul %w, %factor : !T
    %s = nv.add %p, %offset : !T
    nv.store %s, %x[%i] : memref<?x!T>
  }
}"""
