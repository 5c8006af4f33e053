// RUN: %errors -p lower-nv-to-cuda %s | filecheck %s

// CHECK: nv.for: has stages, so it must start by copying a tile to shared memory, but an nv.load comes first
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}

// -----

// CHECK: nv.for: has stages, so it must start by copying a tile to shared memory, but each of its loops must go in steps of 1 through the whole
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %size step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}

// -----

// CHECK: nv.for: has stages, so it must start by copying a tile to shared memory, but the last indices of %x must be those of the tile
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%k] : memref<?xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}

// -----

// CHECK: nv.for: has stages, so it must start by copying a tile to shared memory, but it must store just what it loads
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32>
      %twice = nv.add %v, %v : f32
      nv.store %twice, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}

// -----

// CHECK: nv.for: has stages, so it must start by copying a tile to shared memory, but its innermost loop must do one load and one store
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32>
      nv.print %v : f32
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}

// -----

// CHECK: nv.store: may write %x, which a loop with stages reads trips ahead
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
    nv.store %w, %y[%k] : memref<?xf32>
  }
}

// -----

// CHECK: nv.load: uses %tile, which has a copy for each stage
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
  %last = nv.load %tile[%c0] : memref<64xf32, #nv.memory<shared>>
  nv.print %last : f32
}

// -----

// CHECK: fills %tile, as another copy of the same trip does
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}

// -----

// CHECK: nv.for: is bound to Bulk, so it must copy a tile, but its innermost loop
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 {
    nv.for Bulk %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32>
      nv.print %v : f32
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}

// -----

// CHECK: a tile is copied by a whole block, but its threads may differ
nv.kernel @k(%x: memref<?xf32>) {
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
  nv.barrier
  %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
  nv.print %w : f32
  nv.barrier
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must have constant trips, in multiples of 16, 8 and 8
nv.kernel @k(%x: memref<16x16xf16>, %y: memref<16x16xf32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %rows = nv.constant 12 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %rows step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %sum = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%s = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<16x16xf16>
        %b = nv.load %x[%j, %k] : memref<16x16xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %s, %term : f32
        nv.yield %more : f32
      }
      nv.store %sum, %y[%i, %j] : memref<16x16xf32>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must add one product to its sum
nv.kernel @k(%x: memref<16x16xf16>, %y: memref<16x16xf32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %rows = nv.constant 16 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %rows step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %sum = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%s = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<16x16xf16>
        %b = nv.load %x[%j, %k] : memref<16x16xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.max %s, %term : f32
        nv.yield %more : f32
      }
      nv.store %sum, %y[%i, %j] : memref<16x16xf32>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must multiply f16, bf16
nv.kernel @k(%x: memref<16x16xi16>, %y: memref<16x16xf32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %rows = nv.constant 16 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %rows step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %sum = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%s = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<16x16xi16>
        %b = nv.load %x[%j, %k] : memref<16x16xi16>
        %wide_a = nv.cast %a : i16 to f32
        %wide_b = nv.cast %b : i16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %s, %term : f32
        nv.yield %more : f32
      }
      nv.store %sum, %y[%i, %j] : memref<16x16xf32>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must have one factor that ignores the column
nv.kernel @k(%x: memref<16x16xf16>, %y: memref<16x16xf32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %rows = nv.constant 16 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %rows step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %sum = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%s = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<16x16xf16>
        %b = nv.load %x[%i, %j] : memref<16x16xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %s, %term : f32
        nv.yield %more : f32
      }
      nv.store %sum, %y[%i, %j] : memref<16x16xf32>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must be three loops
nv.kernel @k(%m: index, %n: index) {
  nv.for Mma %i = %m to %n step %n {
    nv.print %i : index
  }
}

// -----

// CHECK: nv.for: is to be an asynchronous copy, which needs a last dimension of stride 1
nv.kernel @k(%x: memref<?xf32, strided<[?]>>, %y: memref<?xf32, strided<[?]>>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<?xf32, strided<[?]>>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}

// -----

// CHECK: nv.for: is to be an asynchronous copy, which cannot copy from an nv.table
nv.kernel @k(%y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %x = nv.table [1.0, 2.0] : memref<2xf32>
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 stages(2) {
    nv.for TIDx %n = %c0 to %c64 step %c1 {
      %j = nv.add %k, %n : index
      %v = nv.load %x[%j] : memref<2xf32>
      nv.store %v, %tile[%n] : memref<64xf32, #nv.memory<shared>>
    }
    nv.barrier
    %w = nv.load %tile[%c1] : memref<64xf32, #nv.memory<shared>>
    nv.print %w : f32
    nv.barrier
  }
}
