// RUN: xdsl-opt -p nv-legalize %s | filecheck %s

// CHECK-LABEL: @rounds_after_each_op
// CHECK-NEXT: %x_f32 = nv.cast %x : vector<2xf16> to vector<2xf32>
// CHECK-NEXT: %ratio_f32 = nv.div %x_f32, %x_f32 : vector<2xf32>
// CHECK-NEXT: %ratio = nv.cast %ratio_f32 : vector<2xf32> to vector<2xf16>
// CHECK-NEXT: %[[WIDE:.*]] = nv.cast %ratio : vector<2xf16> to vector<2xf32>
// CHECK-NEXT: %odd = nv.isnan %[[WIDE]] : vector<2xf32>
func.func @rounds_after_each_op(%x: vector<2xf16>) -> vector<2xi1> {
  %ratio = nv.div %x, %x : vector<2xf16>
  %odd = nv.isnan %ratio : vector<2xf16>
  func.return %odd : vector<2xi1>
}

// CHECK-LABEL: @converts_in_pairs
// CHECK-NEXT: vector<8xf8E4M3FN> to vector<8xf16>
// CHECK-NEXT: vector<8xf16> to vector<8xf32>
// CHECK-NEXT: vector<8xf32> to vector<8xbf16>
func.func @converts_in_pairs(%x: vector<8xf8E4M3FN>) -> vector<8xbf16> {
  %r = nv.cast %x : vector<8xf8E4M3FN> to vector<8xbf16>
  func.return %r : vector<8xbf16>
}
