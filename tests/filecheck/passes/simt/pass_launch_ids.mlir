// RUN: %errors -p nv-pass-launch-ids %s | filecheck %s

// CHECK-LABEL: @device(
// CHECK-SAME: %deviceIdx: !nv.struct<x: index> {nv.computed = "rank()"}
// CHECK-SAME: %deviceDim: !nv.struct<x: index> {nv.computed = "ranks()"})
// CHECK-NEXT: %[[RANK:\w+]] = nv.extract %deviceIdx[x]
// CHECK-NEXT: %[[RANKS:\w+]] = nv.extract %deviceDim[x]
// CHECK-NEXT: nv.print %[[RANK]], %[[RANKS]]
nv.kernel @device() {
  %rank = nv.id DIDx
  %ranks = nv.extent DIDx
  nv.print %rank, %ranks : index, index
}

// CHECK-LABEL: @one_argument_for_two_uses(
// CHECK-SAME: %stream: index {nv.computed = "stream()"})
// CHECK-NEXT: nv.print %stream, %stream
nv.kernel @one_argument_for_two_uses()
    attributes {nv.by_hand = #nv.axes<>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDx, TIDy, TIDz>} {
  %a = nv.id Stream
  %b = nv.id Stream
  nv.print %a, %b : index, index
}

// CHECK-LABEL: @hardware_ids() {
// CHECK-NEXT: nv.id TIDx
// CHECK-NEXT: nv.extent BIDy
nv.kernel @hardware_ids() {
  %t = nv.id TIDx
  %n = nv.extent BIDy
  nv.print %t, %n : index, index
}

// -----

// CHECK: nv.kernel: is not ready for nv-pass-launch-ids; run nv-distribute-loops first
nv.kernel @k()
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {}
