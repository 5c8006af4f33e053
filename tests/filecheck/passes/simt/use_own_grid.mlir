// RUN: xdsl-opt -p nv-map-loops %s | xdsl-opt | filecheck %s
// RUN: xdsl-opt -p nv-use-own-grid %s | filecheck %s --check-prefix=EARLY

// Without a planned launch, nothing is known of the grid.
// EARLY: nv.for BIDx

// The grid has exactly a block for each row.
// CHECK-LABEL: @exact
// CHECK-NOT:   nv.for
// CHECK-NOT:   nv.if
// CHECK:       nv.store
nv.kernel @exact(%y: memref<?xindex>)
    attributes {nv.own_shape, nv.sizes = [#nv.size_range<"size(0, 0)", 1, 1000000>]} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : memref<?xindex>
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.store %i, %y[%i] : memref<?xindex>
  }
}

// With no rows, there is still one block.
// CHECK-LABEL: @may_be_empty
// CHECK-NOT:   nv.for
// CHECK:       nv.if
// CHECK-NEXT:  nv.store
nv.kernel @may_be_empty(%y: memref<?xindex>)
    attributes {nv.own_shape, nv.sizes = [#nv.size_range<"size(0, 0)", 0, 65535>]} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : memref<?xindex>
  nv.for BIDy %i = %c0 to %n step %c1 {
    nv.store %i, %y[%i] : memref<?xindex>
  }
}

// No formula has a shift by a variable, so the grid is only a bound.
// CHECK-LABEL: @bounded
// CHECK-NOT:   nv.for
// CHECK:       nv.if
// CHECK-NEXT:  nv.store
nv.kernel @bounded(%y: memref<?xindex>, %x: memref<?xindex>)
    attributes {nv.own_shape, nv.sizes = [#nv.size_range<"size(0, 0)", 1, 1000000>]} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : memref<?xindex>
  %bits = nv.dim %x, 0 : memref<?xindex>
  %part = nv.rshift %n, %bits : index
  %end = nv.min %n, %part : index
  nv.for BIDx %i = %c0 to %end step %c1 {
    nv.store %i, %y[%i] : memref<?xindex>
  }
}

// CHECK-LABEL: @past_the_grids_limit
// CHECK:       nv.for
nv.kernel @past_the_grids_limit(%y: memref<?xindex>)
    attributes {nv.own_shape, nv.sizes = [#nv.size_range<"size(0, 0)", 1, 65536>]} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : memref<?xindex>
  nv.for BIDy %i = %c0 to %n step %c1 {
    nv.store %i, %y[%i] : memref<?xindex>
  }
}

// CHECK-LABEL: @for_any_grid
// CHECK:       nv.for
nv.kernel @for_any_grid(%y: memref<?xindex>)
    attributes {nv.sizes = [#nv.size_range<"size(0, 0)", 1, 1000>]} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : memref<?xindex>
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.store %i, %y[%i] : memref<?xindex>
  }
}
