// RUN: xdsl-opt %s | xdsl-opt | filecheck %s
// RUN: xdsl-opt --print-op-generic %s | filecheck %s --check-prefix=GENERIC

// CHECK: nv.kernel @clauses() launch_bounds(256, 2) block_size(128, 2) synchronization(manual) {
nv.kernel @clauses() launch_bounds(256, 2) block_size(128, 2) synchronization(manual) {}

// CHECK: nv.kernel @largest() block_size(4, 4, 64) synchronization(auto) {
nv.kernel @largest() block_size(4, 4, 64) synchronization(auto) {}

// They are written among the attributes, but are properties, which the generic form puts in <{}>.
// CHECK: attributes {note, nv.bound = #nv.axes<BIDx, TIDx>, nv.by_hand = #nv.axes<>, nv.once} {
// CHECK: } {nv.any_shape, nv.cyclic, nv.private, nv.remark = "why", nv.unroll = 2 : i64, nv.vectorized}
// GENERIC: <{sym_name = "typed", {{[^}]*}}nv.bound = #nv.axes<BIDx, TIDx>{{[^}]*}}}> ({
// GENERIC: "nv.for"({{.*}}) <{{[{][^}]*}}nv.cyclic{{[^}]*}}}> ({
// GENERIC: }) {note} : () -> ()
nv.kernel @typed(%n: index)
    attributes {nv.once, nv.by_hand = #nv.axes<>, nv.bound = #nv.axes<TIDx, BIDx>, note} {
  nv.for TIDx %i = %n to %n step %n {
  } {nv.private, nv.cyclic, nv.vectorized, nv.any_shape, nv.unroll = 2, nv.remark = "why"}
}

// CHECK: nv.kernel @any_order() launch_bounds(64) block_size(32) synchronization(auto) {
nv.kernel @any_order() synchronization(auto) block_size(32) launch_bounds(64) {}
