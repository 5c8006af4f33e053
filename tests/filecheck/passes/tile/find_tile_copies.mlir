// RUN: %errors -p nv-find-tile-copies %s | filecheck %s

// Without a bounds check, the program promises that the tile is inside.
// CHECK-LABEL: @bulk_load
// CHECK-NOT: nv.for
// CHECK: nv.tile_copy inside %x[%k] to %tile[]
// CHECK-NOT: nv.for
nv.kernel @bulk_load(%x: memref<?xf32>, %k: index)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c64 step %c1 {
    %j = nv.add %k, %n : index
    %v = nv.load %x[%j] : memref<?xf32>
    nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
  }
}

// CHECK-LABEL: @clipped_store
// CHECK: nv.tile_copy %tile[] to %y[%k]
nv.kernel @clipped_store(%y: memref<?xf32>, %k: index)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %size = nv.dim %y, 0 : memref<?xf32>
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c64 step %c1 {
    %j = nv.add %k, %n : index
    %inside = nv.lt %j, %size : index
    nv.if %inside {
      %v = nv.load %tile[%n] : memref<64xf32, #nv.memory<shared>>
      nv.store %v, %y[%j] : memref<?xf32>
    }
  }
}

// Only the nest at the start of the loop is a copy.
// CHECK-LABEL: @stages
// CHECK: nv.for %k {{.*}} stages(2) {
// CHECK-NEXT: nv.tile_copy %x[%top, %k] to %tile[]
// CHECK-NEXT: nv.for TIDx %n
nv.kernel @stages(%x: memref<?x?xf32>, %top: index)
    attributes {nv.bound = #nv.axes<TIDx, TIDy>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c8 = nv.constant 8 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  %size = nv.dim %x, 1 : memref<?x?xf32>
  %tile = nv.alloc : memref<8x32xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c32 stages(2) {
    nv.for TIDy %r = %c0 to %c8 step %c1 {
      nv.for TIDx %c = %c0 to %c32 step %c1 {
        %i = nv.add %top, %r : index
        %j = nv.add %k, %c : index
        %inside = nv.lt %j, %size : index
        %v = nv.if %inside -> (f32) {
          %loaded = nv.load %x[%i, %j] : memref<?x?xf32>
          nv.yield %loaded : f32
        } else {
          nv.yield %zero : f32
        }
        nv.store %v, %tile[%r, %c] : memref<8x32xf32, #nv.memory<shared>>
      }
    }
    nv.for TIDx %n = %c0 to %c32 step %c1 {
      %w = nv.load %tile[%c1, %n] : memref<8x32xf32, #nv.memory<shared>>
      nv.print %w : f32
    }
  }
}

// CHECK-LABEL: @one_stage
// CHECK: nv.for %k = %c0 to %size step %c64 {
// CHECK-NEXT: nv.for TIDx %n
nv.kernel @one_stage(%x: memref<?xf32>, %size: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(1) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %v = nv.load %x[%n] : memref<?xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
  }
}

// -----

// CHECK: nv.for: has stages, so it must start by copying a tile to shared memory, but an nv.store comes first
nv.kernel @k(%x: memref<?xf32>, %size: index)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %k = %c0 to %size step %c1 stages(2) {
    %v = nv.load %x[%k] : memref<?xf32>
    nv.store %v, %x[%c0] : memref<?xf32>
  }
}

// -----

// CHECK: nv.for: has stages, {{.*}} but each of its loops must go in steps of 1 through the whole
nv.kernel @k(%x: memref<?xf32>, %size: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c1 stages(2) {
    nv.for TIDx %n = %c0 to %size step %c1 {
      %v = nv.load %x[%n] : memref<?xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
  }
}

// -----

// CHECK: nv.for: is bound to Bulk, so it must copy a tile, but the last indices of %x must be those of the tile
nv.kernel @k(%x: memref<?xf32>)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c64 step %c1 {
    %v = nv.load %x[%c1] : memref<?xf32>
    nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
  }
}

// -----

// CHECK: nv.for: is bound to Bulk, so it must copy a tile, but it must store just what it loads
nv.kernel @k(%x: memref<?xf32>)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c64 step %c1 {
    %v = nv.load %x[%n] : memref<?xf32>
    %twice = nv.add %v, %v : f32
    nv.store %twice, %tile[%n] : memref<64xf32, #nv.memory<shared>>
  }
}

// -----

// CHECK: nv.for: is bound to Bulk, so it must copy a tile, but its innermost loop must do one load and one store
nv.kernel @k(%x: memref<?xf32>)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c64 step %c1 {
    %v = nv.load %x[%n] : memref<?xf32>
    nv.print %v : f32
    nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
  }
}

// -----

// A copy is clipped at the buffer's size, and at no other bound.
// CHECK: nv.for: is bound to Bulk, so it must copy a tile, but its nv.if may only compare the indices of %y with 0 and with its own sizes
nv.kernel @k(%y: memref<?xf32>, %limit: index)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c64 step %c1 {
    %inside = nv.lt %n, %limit : index
    nv.if %inside {
      %v = nv.load %tile[%n] : memref<64xf32, #nv.memory<shared>>
      nv.store %v, %y[%n] : memref<?xf32>
    }
  }
}

// -----

// CHECK: a tile is copied by a whole block, but its threads may differ
nv.kernel @k(%x: memref<?xf32>)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<TIDx>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %k = nv.id TIDx
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c64 step %c1 {
    %j = nv.add %k, %n : index
    %v = nv.load %x[%j] : memref<?xf32>
    nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
  }
}

// -----

// CHECK: nv.for: is to be an asynchronous copy, which needs a last dimension of stride 1
nv.kernel @k(%x: memref<?xf32, strided<[?]>>)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c64 step %c1 {
    %v = nv.load %x[%n] : memref<?xf32, strided<[?]>>
    nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
  }
}

// -----

// CHECK: nv.for: is to be an asynchronous copy, which cannot copy from an nv.table
nv.kernel @k()
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c2 = nv.constant 2 : index
  %x = nv.table [1.0, 2.0] : memref<2xf32>
  %tile = nv.alloc : memref<2xf32, #nv.memory<shared>>
  nv.for Bulk %n = %c0 to %c2 step %c1 {
    %v = nv.load %x[%n] : memref<2xf32>
    nv.store %v, %tile[%n] : memref<2xf32, #nv.memory<shared>>
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-find-tile-copies; run nv-infer-axes first
nv.kernel @k(%n: index) {
  nv.for Bulk %i = %n to %n step %n {}
}
