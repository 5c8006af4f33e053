// RUN: %errors -p nv-infer-axes,nv-split-kernels,nv-predicate,nv-place-barriers %s | filecheck %s

!x = memref<?xf32>
!t = !nv.tile<64xf32>

// A function on tiles is inlined, though it is pure. No thread is left out of a tile's ops.

// CHECK-NOT:   func.func
// CHECK-LABEL: nv.kernel @normalize
// CHECK-NOT:   %unused
// CHECK:       %tile = nv.load
// CHECK-NEXT:  %square = nv.mul %tile, %tile
// CHECK-NEXT:  nv.barrier
// CHECK-NEXT:  nv.store %square
// CHECK:       %total = nv.item
// CHECK:       nv.if Inline
// CHECK-NEXT:    nv.store %total
// CHECK-NEXT:  } {nv.only_first = #nv.axes<TIDx>}
func.func @squared(%t: !t) -> !t {
  %square = nv.mul %t, %t : !t
  func.return %square : !t
}

nv.kernel @normalize(%x: !x, %totals: !x {nv.restrict}, %i: index) {
  %unused = nv.load %totals[%i] : !x, !t
  %tile = nv.load %x[%i] : !x, !t
  %result = func.call @squared(%tile) : (!t) -> !t
  nv.store %result, %x[%i] : !x, !t
  %sums = nv.reduce %result axis 0 : !t -> !nv.tile<1xf32> (%a, %b) {
    %sum = nv.add %a, %b : f32
    nv.yield %sum : f32
  }
  %total = nv.item %sums : !nv.tile<1xf32> -> f32
  nv.store %total, %totals[%i] : !x
}

// -----

// CHECK: func.func: works on tiles, so only a kernel can call it
func.func @alone(%t: !nv.tile<8xf32>) -> !nv.tile<8xf32> {
  %twice = nv.add %t, %t : !nv.tile<8xf32>
  func.return %twice : !nv.tile<8xf32>
}

// -----

// CHECK: func.call: @again calls itself, so it cannot hold bound loops or barriers, or work on tiles
func.func @again(%t: !nv.tile<8xf32>) {
  %twice = nv.add %t, %t : !nv.tile<8xf32>
  func.call @again(%twice) : (!nv.tile<8xf32>) -> ()
  func.return
}

nv.kernel @k() {
  %zeros = nv.constant 0.0 : !nv.tile<8xf32>
  func.call @again(%zeros) : (!nv.tile<8xf32>) -> ()
}
