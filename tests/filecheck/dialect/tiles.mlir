// RUN: xdsl-opt --print-op-generic %s | xdsl-opt | filecheck %s

// What the ops' own examples leave out: layouts, several tiles, generic elements and control flow.

!rows = !nv.tile<32xf32, #nv.layout<[32], register = [], lane = [[1], [2], [4], [8], [16]], warp = []>>
!reversed = !nv.tile<32xf32, #nv.layout<[32], register = [], lane = [[16], [8], [4], [2], [1]], warp = []>>

// CHECK-LABEL: func.func @layouts
// CHECK-NEXT: %less = nv.lt %a, %a : !nv.tile<32xf32, #nv.layout<[[ROWS:[^>]*]]>>
// CHECK-NEXT: %chosen = nv.where %less, %a, %a : !nv.tile<32xf32, #nv.layout<[[ROWS]]>>
// CHECK-NEXT: %moved = nv.convert_layout %chosen : !nv.tile<32xf32, #nv.layout<[[ROWS]]>> -> !nv.tile<32xf32, #nv.layout<[32], {{.*}}[16], [8]
// CHECK-NEXT: nv.store %moved, %y[%i] mask %less : memref<?xf32>, !nv.tile<32xf32, #nv.layout<
// CHECK-NEXT: %sums = nv.scan %a axis 0 : !nv.tile<32xf32, #nv.layout<[[ROWS]]>> -> !nv.tile<32xf32> (%p, %q) {
func.func @layouts(%a: !rows, %y: memref<?xf32>, %i: index) {
  %less = nv.lt %a, %a : !rows
  %chosen = nv.where %less, %a, %a : !rows
  %moved = nv.convert_layout %chosen : !rows -> !reversed
  nv.store %moved, %y[%i] mask %less : memref<?xf32>, !reversed
  %sums = nv.scan %a axis 0 : !rows -> !nv.tile<32xf32> (%p, %q) {
    nv.yield %q : f32
  }
  func.return
}

// CHECK-LABEL: func.func @elementwise
// CHECK-NEXT: %wide = nv.cast %packed : !nv.tile<8xf4E2M1FN> to !nv.tile<8xf32>
// CHECK-NEXT: %bits = nv.bitcast %packed : !nv.tile<8xf4E2M1FN> to !nv.tile<8xui4>
// CHECK-NEXT: %z = nv.complex %wide, %wide : !nv.tile<8xf32>
// CHECK-NEXT: %size = nv.abs %z : !nv.tile<8xcomplex<f32>>
// CHECK-NEXT: %at = nv.iota axis 0 : !nv.tile<8xindex>
// CHECK-NEXT: %noise = nv.rng_uniform_range %seed, %seed, %at, %low, %size : !nv.tile<8xf32>
// CHECK-NEXT: %r, %w = nv.reduce %noise, %at axis 0 : !nv.tile<8xf32>, !nv.tile<8xindex> -> !nv.tile<1xf32>, !nv.tile<1xindex> (%a, %i, %b, %j) {
func.func @elementwise(%packed: !nv.tile<8xf4E2M1FN>, %seed: ui64, %low: f32) {
  %wide = nv.cast %packed : !nv.tile<8xf4E2M1FN> to !nv.tile<8xf32>
  %bits = nv.bitcast %packed : !nv.tile<8xf4E2M1FN> to !nv.tile<8xui4>
  %z = nv.complex %wide, %wide : !nv.tile<8xf32>
  %size = nv.abs %z : !nv.tile<8xcomplex<f32>>
  %at = nv.iota axis 0 : !nv.tile<8xindex>
  %noise = nv.rng_uniform_range %seed, %seed, %at, %low, %size : !nv.tile<8xf32>
  %r, %w = nv.reduce %noise, %at axis 0 : !nv.tile<8xf32>, !nv.tile<8xindex> -> !nv.tile<1xf32>, !nv.tile<1xindex> (%a, %i, %b, %j) {
    %value = nv.max %a, %b : f32
    %place = nv.min %i, %j : index
    nv.yield %value, %place : f32, index
  }
  func.return
}

!T = !nv.generic<T: f16, bf16>

// CHECK-LABEL: nv.kernel @generic
// CHECK-NEXT: %one = nv.constant 1.0 : !nv.tile<8x!nv.generic<T: f16, bf16>>
// CHECK-NEXT: %last = nv.while (%t = %one) : (!nv.tile<8x!nv.generic<T: f16, bf16>>)
nv.kernel @generic(%x: memref<?x!T>, %i: index, %more: i1) {
  %one = nv.constant 1.0 : !nv.tile<8x!T>
  %last = nv.while (%t = %one) : (!nv.tile<8x!T>) -> (!nv.tile<8x!T>) {
    nv.condition(%more) %t : !nv.tile<8x!T>
  } do (%u) {
    %next = nv.add %u, %one : !nv.tile<8x!T>
    nv.yield %next : !nv.tile<8x!T>
  }
  nv.store %last, %x[%i] : memref<?x!T>, !nv.tile<8x!T>
}
