// y[0] += x[i], which breaks the promise. Four iterations.
nv.kernel @race_stream(%x: memref<?xi32>, %y: memref<?xi32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  nv.for Stream %i = %c0 to %c4 step %c1 {
    %v = nv.load %x[%i] : memref<?xi32>
    %o = nv.load %y[%c0] : memref<?xi32>
    %w = nv.add %v, %o : i32
    nv.store %w, %y[%c0] : memref<?xi32>
  }
}
nv.kernel @race_lanes(%x: memref<?xi32>, %y: memref<?xi32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  nv.for TIDx %i = %c0 to %c4 step %c1 {
    %v = nv.load %x[%i] : memref<?xi32>
    %o = nv.load %y[%c0] : memref<?xi32>
    %w = nv.add %v, %o : i32
    nv.store %w, %y[%c0] : memref<?xi32>
  }
}
// BIDx is indexed by hand, so all its positions should run both atomics.
nv.kernel @hand_split(%x: memref<?xi32>, %y: memref<?xi32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %one = nv.constant 1 : i32
  %b = nv.id BIDx
  nv.for TIDx %i = %c0 to %c1 step %c1 {
    %o = nv.atomic add %one, %y[%c0] : memref<?xi32>
    nv.store %one, %x[%b] : memref<?xi32>
  }
  nv.segmenter_set
  nv.for TIDx %i = %c0 to %c1 step %c1 {
    %o = nv.atomic add %one, %y[%c1] : memref<?xi32>
  }
}
// m[1, i] is m[0, i + 1], as the type says.
!w = memref<2x64xi32, strided<[1, 1]>>
nv.kernel @window(%m: !w, %y: memref<?xi32> {nv.restrict}) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  nv.for TIDx %i = %c0 to %c64 step %c1 {
    %v = nv.cast %i : index to i32
    nv.store %v, %m[%c0, %i] : !w
  }
  nv.for TIDx %i = %c0 to %c64 step %c1 {
    %v = nv.load %m[%c1, %i] : !w
    nv.store %v, %y[%i] : memref<?xi32>
  }
}
nv.kernel @huge_step(%step: index, %y: memref<?xi32>) {
  %c0 = nv.constant 0 : index
  %c8 = nv.constant 8 : index
  %one = nv.constant 1 : i32
  nv.for TIDx %i = %c0 to %c8 step %step {
    %o = nv.atomic add %one, %y[%c0] : memref<?xi32>
  }
}
