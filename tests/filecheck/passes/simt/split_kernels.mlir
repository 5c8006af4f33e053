// RUN: %errors -p nv-split-kernels %s | filecheck %s

// Block j reads what block 0 wrote. The size is computed again rather than saved.
// CHECK-LABEL: nv.kernel @dependence(
// CHECK-SAME: nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>
// CHECK-SAME: nv.then = ["dependence_part2"]
// CHECK: nv.store
// CHECK-NOT: nv.load
// CHECK-LABEL: nv.kernel @dependence_part2(
// CHECK: %n = nv.dim %y, 0
// CHECK-NOT: nv.store
// CHECK: nv.load %y[%c0]
nv.kernel @dependence(%y: memref<?xf32>, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : memref<?xf32>
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.for BIDx %j = %c0 to %n step %c1 {
    %w = nv.load %y[%c0] : memref<?xf32>
    nv.print %w : f32
  }
}

// CHECK-LABEL: nv.kernel @no_alias(
// CHECK-NOT: nv.then
// CHECK: nv.store
// CHECK-NOT: nv.kernel
// CHECK: nv.load
nv.kernel @no_alias(%x: memref<?xf32> {nv.restrict}, %y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.for BIDx %j = %c0 to %n step %c1 {
    %w = nv.load %x[%c0] : memref<?xf32>
    nv.print %w : f32
  }
}

// CHECK-LABEL: nv.kernel @may_alias(
// CHECK-SAME: nv.then = ["may_alias_part2"]
nv.kernel @may_alias(%x: memref<?xf32>, %y: memref<?xf32>, %n: index, %v: f32) synchronization(auto)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  }
  nv.for BIDx %j = %c0 to %n step %c1 {
    %w = nv.load %x[%c0] : memref<?xf32>
    nv.print %w : f32
  }
}

// A loaded value may have changed by the second launch, so it goes through a workspace.
// CHECK-LABEL: nv.kernel @saves(
// CHECK-SAME: %saved0: memref<?xf32> {nv.computed = "1", nv.restrict}
// CHECK: nv.store %v, %saved0[
// CHECK-NOT: nv.segmenter_set
// CHECK-LABEL: nv.kernel @saves_part2(
// CHECK: %v = nv.load %saved0[
// CHECK-NOT: nv.segmenter_set
// CHECK: nv.print %v
nv.kernel @saves(%x: memref<f32>) {
  %v = nv.load %x[] : memref<f32>
  nv.segmenter_set
  nv.print %v : f32
}

// -----

// CHECK: may depend on another block's nv.{{load|store}} in %y; blocks can wait for each other only between a kernel's outermost ops
nv.kernel @k(%y: memref<?xf32>, %n: index) synchronization(auto)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %time = %c0 to %n step %c1 {
    nv.for BIDx %i = %c0 to %n step %c1 {
      %v = nv.load %y[%time] : memref<?xf32>
      nv.store %v, %y[%i] : memref<?xf32>
    }
  }
}

// -----

// CHECK: nv.for: only the last block to arrive has a grid reduction's result, so it cannot leave the region
nv.kernel @k(%y: memref<index>, %n: index, %c: i1) synchronization(auto)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %r = nv.if %c -> (index) {
    %s = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%a = %n) -> (index) {
      %b = nv.add %a, %i : index
      nv.yield %b : index
    }
    nv.yield %s : index
  } else {
    nv.yield %n : index
  }
  nv.store %r, %y[] : memref<index>
}

// -----

// CHECK: nv.load: needs %s from before a split into two launches
nv.kernel @k(%y: memref<f32>, %x: f32) {
  %s = nv.alloc : memref<f32, #nv.memory<shared>>
  nv.store %x, %s[] : memref<f32, #nv.memory<shared>>
  nv.segmenter_set
  %v = nv.load %s[] : memref<f32, #nv.memory<shared>>
  nv.store %v, %y[] : memref<f32>
}

// -----

// CHECK: nv.segmenter_set: begins a new launch, which %v does not reach, since it differs between threads
nv.kernel @k(%y: memref<?xf32>) {
  %t = nv.id TIDx
  %v = nv.load %y[%t] : memref<?xf32>
  nv.segmenter_set
  nv.store %v, %y[%t] : memref<?xf32>
}

// -----

// CHECK: nv.kernel: is not ready for {{.*}}; run nv-infer-axes first
nv.kernel @k(%n: index) {
  nv.for BIDx %i = %n to %n step %n {}
}

// -----

// CHECK: nv.kernel: is not ready for nv-split-kernels; run nv-find-tile-copies first
nv.kernel @k(%n: index)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  nv.for Bulk %i = %n to %n step %n {}
}
