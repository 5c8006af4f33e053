// RUN: %errors -p 'lower-nv-to-cuda{arch=sm_75}' %s | filecheck %s

// CHECK: nv.for: has stages, which need sm_80 or later, but arch is sm_75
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
}

// -----

// CHECK: is a bulk copy, which needs sm_90 or later, but arch is sm_75
nv.kernel @k(%x: memref<?xf32>, %y: memref<?xf32>, %size: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  %tile = nv.alloc : memref<64xf32, #nv.memory<shared>>
  nv.for %k = %c0 to %size step %c64 {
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
}

// -----

// CHECK: nv.mma: needs sm_89 or later, but arch is sm_75
nv.kernel @k(%a: vector<16xf8E5M2>, %b: vector<8xf8E5M2>, %c: vector<4xf32>) {
  %d = nv.mma %a, %b, %c : vector<16xf8E5M2>, vector<8xf8E5M2>, vector<4xf32>
}

// -----

// CHECK: nv.cp_async: needs sm_80 or later, but arch is sm_75
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.cp_async 4 %x[%i] to %tile[%i] : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.tma_copy: needs sm_90 or later, but arch is sm_75
nv.kernel @k(%x: memref<?xf32>, %i: index, %full: !nv.smem_address) {
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  nv.tma_copy %tile[] to %x[%i] : memref<64xf32, #nv.memory<shared>>, memref<?xf32>
}
