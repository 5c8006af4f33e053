// RUN: xdsl-opt -p 'lower-nv-to-cuda{variants=true},nv-expand-launches' %s | xdsl-opt | filecheck %s

// The first element of x is read by all threads, so x need not be aligned.
// The vectors of %shifted start one element in, so their alignment is still tested.
// CHECK:      kernel {name = "add", {{.*}}, variants = ["add_fast", "add_aligned"]}
// CHECK:      kernel {name = "add_fast", {{.*}}, stands_for = "add"}
// CHECK:      add_fast(
// CHECK-NOT:  bitAddress<32>(y
// CHECK:      bitAddress<32>(shifted
// CHECK-NOT:  bitAddress<32>(y
// CHECK:      add_aligned(
// CHECK:      nv.host @main(
// CHECK:      %are_aligned = nv.host.is_aligned %shifted, %y :
// CHECK:      %is_disjoint = nv.host.is_disjoint %y, %x, %shifted :
// CHECK:      nv.if
// CHECK:        nv.host.view %y, {{.*}} -> memref<?xf32, strided<[1]>>
// CHECK:        nv.host.enqueue @add_fast(
// CHECK:      } else {
// CHECK:        nv.if %are_aligned {
// CHECK:          nv.host.enqueue @add_aligned(
// CHECK:        } else {
// CHECK:          nv.host.enqueue @add(%x, %shifted, %y)

!row = memref<?xf32, strided<[?]>>

// With launch_bounds, it gets no scheduled variants.
nv.kernel @add(%x: memref<?xf32>, %shifted: memref<?xf32>, %y: !row) launch_bounds(256) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : !row
  nv.for TIDx %i = %c0 to %n step %c1 {
    %next = nv.add %i, %c1 : index
    %first = nv.load %x[%c0] : memref<?xf32>
    %value = nv.load %shifted[%next] : memref<?xf32>
    %sum = nv.add %first, %value : f32
    nv.store %sum, %y[%i] : !row
  }
}

nv.host @main(%x: memref<?xf32>, %shifted: memref<?xf32>, %y: !row) {
  nv.launch @add(%x, %shifted, %y) : memref<?xf32>, memref<?xf32>, !row
  nv.host.return
}
