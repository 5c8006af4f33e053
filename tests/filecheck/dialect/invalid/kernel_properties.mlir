// RUN: %errors %s | filecheck %s

// CHECK: nv.kernel: block_size takes 1 to 3 sizes, from 1 up to (1024, 1024, 64), not []
nv.kernel @k() block_size() {}

// -----

// CHECK: nv.kernel: block_size takes 1 to 3 sizes, {{.*}} not [1, 1, 1, 1]
nv.kernel @k() block_size(1, 1, 1, 1) {}

// -----

// CHECK: nv.kernel: block_size takes 1 to 3 sizes, {{.*}} not [32, 0]
nv.kernel @k() block_size(32, 0) {}

// -----

// CHECK: nv.kernel: block_size takes 1 to 3 sizes, {{.*}} not [1, 1, 65]
nv.kernel @k() block_size(1, 1, 65) {}

// -----

// CHECK: nv.kernel: block_size asks for 2048 threads, which is past the limit of 1024
nv.kernel @k() block_size(64, 32) {}

// -----

// CHECK: nv.kernel: block_size asks for 256 threads, which is past launch_bounds(128)
nv.kernel @k() launch_bounds(128) block_size(128, 2) {}

// -----

// CHECK: nv.kernel: the synchronization must be auto or manual, not 'none'
nv.kernel @k() synchronization(none) {}

// -----

// CHECK: nv.kernel: expected auto or manual
nv.kernel @k() synchronization() {}

// -----

// CHECK: nv.kernel: has an unknown attribute nv.bounds
nv.kernel @k() attributes {nv.bounds = #nv.axes<TIDx>} {}

// -----

// CHECK: expected an axis: BIDx, BIDy, BIDz, TIDx, TIDy or TIDz, not 'Stream'
nv.kernel @k() attributes {nv.bound = #nv.axes<Stream>} {}

// -----

// CHECK: "TIDx" should be of base attribute nv.axes
nv.kernel @k() attributes {nv.idle = "TIDx"} {}

// -----

// CHECK: nv.for: nv.unroll must be at least 1, not 0
nv.kernel @k(%n: index) {
  nv.for %i = %n to %n step %n {} {nv.unroll = 0}
}

// -----

// CHECK: nv.for: nv.cyclic is for a loop bound to threads, not to BIDx
nv.kernel @k(%n: index) {
  nv.for BIDx %i = %n to %n step %n {} {nv.cyclic}
}

// -----

// CHECK: "yes" should be of base attribute unit
nv.kernel @k(%n: index) {
  nv.for TIDx %i = %n to %n step %n {} {nv.private = "yes"}
}

// -----

// CHECK: nv.kernel: unexpected 'synchronisation'; before the body come launch_bounds, block_size and synchronization
nv.kernel @k() synchronisation(auto) {}

// -----

// CHECK: nv.kernel: unexpected 'block_size'; {{.*}} each at most once
nv.kernel @k() block_size(32) block_size(64) {}
