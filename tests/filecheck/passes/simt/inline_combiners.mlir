// RUN: %errors -p nv-inline-combiners %s | filecheck %s

// CHECK-LABEL: @combine
// CHECK-NEXT: %[[LESS:\w+]] = nv.lt %x, %y : f32
// CHECK-NEXT: %[[MOST:\w+]] = nv.where %[[LESS]], %y, %x : f32
// CHECK-NEXT: func.return %[[MOST]] : f32
func.func @combine(%x: f32, %y: f32) -> f32 {
  %r = nv.combine (%a = %x), (%b = %y) -> (f32) {
    %less = nv.lt %a, %b : f32
    %most = nv.where %less, %b, %a : f32
    nv.yield %most : f32
  }
  func.return %r : f32
}

// The emitter needs a block reduction's own region, but not a combiner nested in it.
// CHECK-LABEL: @block_reduce
// CHECK: nv.block_reduce <TIDx> %x, %partials {{.*}} (%a, %b) {
// CHECK-NEXT: %[[SUM:\w+]] = nv.add %a, %b : f32
// CHECK-NEXT: nv.yield %[[SUM]] : f32
nv.kernel @block_reduce(%x: f32) launch_bounds(64) {
  %partials = nv.alloc : memref<64xf32, #nv.memory<shared>>
  %r = nv.block_reduce <TIDx> %x, %partials : memref<64xf32, #nv.memory<shared>> (%a, %b) {
    %joined = nv.combine (%p = %a), (%q = %b) -> (f32) {
      %sum = nv.add %p, %q : f32
      nv.yield %sum : f32
    }
    nv.yield %joined : f32
  }
  nv.print %r : f32
}
