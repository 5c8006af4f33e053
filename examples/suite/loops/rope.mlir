// Rotary embedding: elements i and i + half of each head turn by the angle of the token's position.
!heads = memref<?x?x?xbf16>
!table = memref<?x?xf32>

nv.kernel @rope(%x: !heads, %position: memref<?xi32>, %cos: !table, %sin: !table, %y: !heads) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %tokens = nv.dim %x, 0 : !heads
  %heads = nv.dim %x, 1 : !heads
  %half = nv.dim %cos, 1 : !table
  nv.for BIDx %t = %c0 to %tokens step %c1 {
    nv.for TIDy %h = %c0 to %heads step %c1 {
      nv.for TIDx %i = %c0 to %half step %c1 {
        %place = nv.load %position[%t] : memref<?xi32>
        %p = nv.cast %place : i32 to index
        %c = nv.load %cos[%p, %i] : !table
        %s = nv.load %sin[%p, %i] : !table
        %j = nv.add %i, %half : index
        %first = nv.load %x[%t, %h, %i] : !heads
        %second = nv.load %x[%t, %h, %j] : !heads
        %a = nv.cast %first : bf16 to f32
        %b = nv.cast %second : bf16 to f32
        %ac = nv.mul %a, %c : f32
        %bs = nv.mul %b, %s : f32
        %bc = nv.mul %b, %c : f32
        %as = nv.mul %a, %s : f32
        %low = nv.sub %ac, %bs : f32
        %high = nv.add %bc, %as : f32
        %low_out = nv.cast %low : f32 to bf16
        %high_out = nv.cast %high : f32 to bf16
        nv.store %low_out, %y[%t, %h, %i] : !heads
        nv.store %high_out, %y[%t, %h, %j] : !heads
      }
    }
  }
}
