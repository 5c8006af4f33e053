// RUN: xdsl-opt -p canonicalize,nv-specialize %s | xdsl-opt | filecheck %s
// RUN: xdsl-opt -p nv-unroll %s | xdsl-opt | filecheck %s

// All of these verify, and still do once constants are folded and loops are lowered.

// CHECK-LABEL: nv.kernel @last_elements
nv.kernel @last_elements(%x: memref<2x8xf32>, %y: memref<?xf32>) {
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  %c7 = nv.constant 7 : index
  %c1000 = nv.constant 1000 : index
  %one = nv.load %x[%c1, %c7] : memref<2x8xf32>
  %four = nv.load %x[%c1, %c4] : memref<2x8xf32>, vector<4xf32>
  nv.store %one, %y[%c1000] : memref<?xf32>
  nv.store %four, %y[%c4] : memref<?xf32>, vector<4xf32>
}

// CHECK-LABEL: nv.kernel @may_not_run
nv.kernel @may_not_run(%y: memref<4xf32>, %v: f32, %c: i1, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  nv.if %c {
    nv.store %v, %y[%c4] : memref<4xf32>
  }
  nv.for %i = %c0 to %n step %c1 {
    nv.for %j = %c0 to %c4 step %c1 {
      nv.store %v, %y[%c4] : memref<4xf32>
    }
  }
  nv.for %k = %c4 to %c4 step %c1 {
    nv.store %v, %y[%c4] : memref<4xf32>
  }
  nv.while {
    nv.condition(%c)
  } do {
    nv.store %v, %y[%c4] : memref<4xf32>
  }
}

// CHECK-LABEL: func.func @may_not_be_called
func.func @may_not_be_called(%y: memref<4xf32>, %v: f32) {
  %c4 = nv.constant 4 : index
  nv.store %v, %y[%c4] : memref<4xf32>
  func.return
}

// CHECK-LABEL: nv.kernel @may_be_outside
nv.kernel @may_be_outside(%x: memref<8xf32>, %n: index, %full: !nv.smem_address) {
  %c0 = nv.constant 0 : index
  %c8 = nv.constant 8 : index
  %cm4 = nv.constant -4 : index
  %tile = nv.alloc align(128) : memref<64xf32, #nv.memory<shared>>
  %end = nv.address %x[%c8] : memref<8xf32>
  nv.print %end : !nv.ptr<f32>
  nv.cp_async 16 %x[%c8] to %tile[%c0] count %n : memref<8xf32>, memref<64xf32, #nv.memory<shared>>
  nv.bulk_copy %x[%c8] to %tile[%c0] count %n barrier %full : memref<8xf32>, memref<64xf32, #nv.memory<shared>>
  nv.tma_copy %x[%cm4] to %tile[] barrier %full : memref<8xf32>, memref<64xf32, #nv.memory<shared>>
  nv.tile_copy %x[%c8] to %tile[] : memref<8xf32>, memref<64xf32, #nv.memory<shared>>
}

// The caller need never launch this variant.
// CHECK-LABEL: nv.kernel @variant_i4
nv.kernel @variant(%y: memref<4xf32>, %v: f32, %i: index {nv.specialize = #nv.range<3, 4>}) {
  nv.store %v, %y[%i] : memref<4xf32>
}

// Lowering flattens the branch around the barrier, and leaves pure ops unguarded.
// CHECK-LABEL: nv.kernel @speculated
nv.kernel @speculated(%v: vector<4xf32>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  nv.for TIDx %i = %c0 to %c4 step %c1 {
    %never = nv.lt %i, %n : index
    nv.if %never {
      %lane = nv.extract %v[%c4] : vector<4xf32>
      nv.barrier
      nv.print %lane : f32
    }
  }
}
