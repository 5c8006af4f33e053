// RUN: %errors -p nv-plan-launch %s | filecheck %s

// CHECK-LABEL: @rows_and_columns
// CHECK-SAME: nv.block = ["min(power_of_two(size(0, 1)), 256)", "1", "1"]
// CHECK-SAME: nv.grid = ["max(min(size(0, 0), 2147483647), 1)", "1", "1"]
nv.kernel @rows_and_columns(%x: memref<?x?xf32>)
    attributes {nv.bound = #nv.axes<BIDx, TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.dim %x, 0 : memref<?x?xf32>
  %columns = nv.dim %x, 1 : memref<?x?xf32>
  nv.for BIDx %i = %c0 to %rows step %c1 {
    nv.for TIDx %j = %c0 to %columns step %c1 {}
  }
}

// CHECK-LABEL: @limits
// CHECK-SAME: nv.block = ["min(power_of_two(size(0, 0)), 64)", "1", "1"]
// CHECK-SAME: nv.grid = ["1", "max(min(size(0, 0), 65535), 1)", "1"]
nv.kernel @limits(%x: memref<?xf32>) launch_bounds(64)
    attributes {nv.bound = #nv.axes<BIDy, TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %x, 0 : memref<?xf32>
  nv.for BIDy %i = %c0 to %n step %c1 {
    nv.for TIDx %j = %c0 to %n step %c1 {}
  }
}

// CHECK-LABEL: @any_shape_has_no_say
// CHECK-SAME: nv.block = ["min(power_of_two(32), 256)", "1", "1"]
nv.kernel @any_shape_has_no_say(%n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c32 = nv.constant 32 : index
  nv.for TIDx %i = %c0 to %c32 step %c1 {}
  nv.for TIDx %j = %c0 to %n step %c1 {} {nv.any_shape}
}

// More blocks than the GPU holds at once only give the last block more to join.
// CHECK-LABEL: @grid_reduction
// CHECK-SAME: nv.grid = ["max(min(size(0, 0), 1024), 1)", "1", "1"]
nv.kernel @grid_reduction(%x: memref<?xf32>)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %x, 0 : memref<?xf32>
  nv.for BIDx %i = %c0 to %n step %c1 {}
  nv.fence device {nv.each = #nv.axes<BIDx>}
}

// CHECK-LABEL: @caller_chooses_the_block
// CHECK-NOT: nv.block =
// CHECK-SAME: nv.grid = [
nv.kernel @caller_chooses_the_block(%n: index)
    attributes {nv.bound = #nv.axes<BIDx>, nv.by_hand = #nv.axes<TIDx>,
                nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %t = nv.id TIDx
  nv.for BIDx %i = %c0 to %n step %c1 {
    nv.print %t : index
  }
}

// CHECK-LABEL: @required_block
// CHECK-NOT: nv.block =
// CHECK-SAME: nv.grid = ["1", "1", "1"]
nv.kernel @required_block(%n: index) block_size(96)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {}
}

// CHECK-LABEL: @per_thread_code() {
nv.kernel @per_thread_code() {}

// -----

// CHECK: nv.kernel: is not ready for nv-plan-launch; run nv-split-kernels first
nv.kernel @k()
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>, nv.once} {}
