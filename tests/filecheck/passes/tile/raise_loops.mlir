// RUN: xdsl-opt -p nv-raise-loops %s | filecheck %s

// Eight rows go to a block, and each is loaded once for both loops.
// CHECK-LABEL: @centre
// CHECK-SAME:    #nv.schedule<warps = 4, stages = 1, tile = [8, 512]>
// CHECK:         nv.for BIDx
// CHECK:           %[[IN:.*]] = nv.gather %x[{{.*}}] mask %{{.*}} {nv.unchecked} : memref<1024x500xf32>, !nv.tile<8x512xf32>
// CHECK-NOT:       nv.gather
// CHECK:           nv.reduce %[[IN]] axis 1
// CHECK-NOT:       nv.gather
// CHECK:           nv.sub %[[IN]]
// CHECK:           nv.scatter
nv.kernel @centre(%x: memref<1024x500xf32>, %y: memref<1024x500xf32> {nv.restrict}) attributes {nv.scheduled} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.constant 1024 : index
  %cols = nv.constant 500 : index
  %zero = nv.constant 0.0 : f32
  nv.for BIDx %r = %c0 to %rows step %c1 {
    %total = nv.for TIDx %c = %c0 to %cols step %c1 iter_args(%sum = %zero) -> (f32) {
      %value = nv.load %x[%r, %c] : memref<1024x500xf32>
      %more = nv.add %sum, %value : f32
      nv.yield %more : f32
    }
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %value = nv.load %x[%r, %c] : memref<1024x500xf32>
      %centred = nv.sub %value, %total : f32
      nv.store %centred, %y[%r, %c] : memref<1024x500xf32>
    }
  }
}

// Blocks leave partial sums for a second launch.
// CHECK-LABEL: @total
// CHECK-SAME:    nv.computed
// CHECK:         nv.for BIDx
// CHECK:           nv.reduce
// CHECK:           nv.store %{{.*}}, %partials2[
// CHECK:         nv.segmenter_set
// CHECK:         nv.gather %partials2[
// CHECK:         nv.store %{{.*}}, %y[]
nv.kernel @total(%x: memref<1048576xf32> {nv.aligned}, %y: memref<f32> {nv.restrict}) attributes {nv.scheduled} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.constant 1048576 : index
  %zero = nv.constant 0.0 : f32
  %total = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> (f32) {
    %value = nv.load %x[%i] : memref<1048576xf32>
    %more = nv.add %sum, %value : f32
    nv.yield %more : f32
  }
  nv.store %total, %y[] : memref<f32>
}

// Its arrays may overlap.
// CHECK-LABEL: @copy
// CHECK-NOT:     !nv.tile
// CHECK:         nv.for TIDx
nv.kernel @copy(%x: memref<1048576xf32>, %y: memref<1048576xf32>) attributes {nv.scheduled} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.constant 1048576 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    %value = nv.load %x[%i] : memref<1048576xf32>
    nv.store %value, %y[%i] : memref<1048576xf32>
  }
}
