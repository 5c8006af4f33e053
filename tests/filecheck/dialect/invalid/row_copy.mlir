// RUN: %errors %s | filecheck %s

// CHECK: nv.row_copy: the region must yield an i1, 1 index and optionally a column limit
nv.kernel @k(%x: memref<?xf32>) {
  %tile = nv.alloc : memref<2x8xf32, #nv.memory<shared>>
  nv.row_copy %x to %tile[] : memref<?xf32>, memref<2x8xf32, #nv.memory<shared>> (%r) {
    nv.yield %r : index
  }
}

// -----

// CHECK: nv.store: cannot be in nv.row_copy, which only computes and loads global scalars
nv.kernel @k(%x: memref<?xindex>, %is_wanted: i1) {
  %tile = nv.alloc : memref<2x8xindex, #nv.memory<shared>>
  nv.row_copy %x to %tile[] : memref<?xindex>, memref<2x8xindex, #nv.memory<shared>> (%r) {
    nv.store %r, %x[%r] : memref<?xindex>
    nv.yield %is_wanted, %r : i1, index
  }
}

// -----

// CHECK: nv.row_copy: copies from global to shared memory
nv.kernel @k(%x: memref<8xf32>, %is_wanted: i1) {
  nv.row_copy %x to %x[] : memref<8xf32>, memref<8xf32> (%r) {
    nv.yield %is_wanted, %r : i1, index
  }
}
