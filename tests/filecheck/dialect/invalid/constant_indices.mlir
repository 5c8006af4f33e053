// RUN: %errors %s | filecheck %s

// CHECK: nv.load: index 4 is out of bounds for dimension 1 of %x, whose size is 4
nv.kernel @k(%x: memref<?x4xf32>) {
  %c4 = nv.constant 4 : index
  %v = nv.load %x[%c4, %c4] : memref<?x4xf32>
}

// -----

// CHECK: nv.store: index -1 is out of bounds for dimension 0 of %y{{$}}
nv.kernel @k(%y: memref<?xf32>, %v: f32) {
  %cm1 = nv.constant -1 : index
  nv.store %v, %y[%cm1] : memref<?xf32>
}

// -----

// CHECK: nv.load: a vector of 4 at index 4 is out of bounds for dimension 0 of %x, whose size is 7
nv.kernel @k(%x: memref<7xf32>) {
  %c4 = nv.constant 4 : index
  %v = nv.load %x[%c4] : memref<7xf32>, vector<4xf32>
}

// -----

// CHECK: nv.atomic: index 64 is out of bounds for dimension 0 of %tile, whose size is 64
nv.kernel @k(%v: f32, %step: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for TIDx %i = %c0 to %c1 step %c1 {
    nv.for %j = %c1 to %c64 step %step {
      %old = nv.atomic add %v, %tile[%c64] : memref<64xf32, #nv.memory<shared>>
    }
  }
}

// -----

// CHECK: nv.extract: index 4 is out of bounds for %v, whose size is 4
nv.kernel @k(%v: vector<4xf32>) {
  %c4 = nv.constant 4 : index
  %lane = nv.extract %v[%c4] : vector<4xf32>
}

// -----

// CHECK: nv.insert: index -1 is out of bounds for %items, whose size is 2
nv.kernel @k(%items: !nv.array<2 x f32>, %v: f32) {
  %cm1 = nv.constant -1 : index
  %changed = nv.insert %v, %items[%cm1] : !nv.array<2 x f32>
}

// -----

// CHECK: nv.cp_async: a vector of 4 at index 4 is out of bounds for dimension 0 of %x, whose size is 6
nv.kernel @k(%x: memref<6xf32>) {
  %c4 = nv.constant 4 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 16 %x[%c4] to %tile[%c4] : memref<6xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// A count limits what is read, but all the bytes are written.
// CHECK: nv.cp_async: index 64 is out of bounds for dimension 0 of %tile, whose size is 64
nv.kernel @k(%x: memref<?xf32>, %n: index) {
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 4 %x[%n] to %tile[%c64] count %n : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.tile_copy: index 2 is out of bounds for dimension 0 of %tiles, whose size is 2
nv.kernel @k(%x: memref<?xf32>, %n: index) {
  %c2 = nv.constant 2 : index
  %tiles = nv.alloc : memref<2x64xf32, #nv.memory<shared>>
  nv.tile_copy %x[%n] to %tiles[%c2] : memref<?xf32>, memref<2x64xf32, #nv.memory<shared>>
}
