// RUN: xdsl-opt -p nv-raise-contractions %s | filecheck %s
// A loop that must keep its order stays, and so does one that is no online softmax.
// RUN: sed 's/ {nv.any_order}//' %s | xdsl-opt -p nv-raise-contractions | filecheck %s --check-prefix LEFT
// RUN: sed 's/total, %%shrink/total, %%weight/' %s | xdsl-opt -p nv-raise-contractions | filecheck %s --check-prefix LEFT

// LEFT: nv.for TIDx %c
// LEFT-NOT: nv.tile

!queries = memref<256x40xf16>
!keys = memref<200x40xf16>

// The queries are loaded once. The loop ends at the diagonal, and the arrays' edges pad the head.
// CHECK: nv.for BIDx %top
// CHECK: %[[Q:.*]] = nv.load %q[%top, %{{.*}}] : memref<256x40xf16>, !nv.tile<64x64xf16>
// CHECK: nv.min
// CHECK: nv.for %left = %{{.*}} to %end
// CHECK-NEXT: nv.load %k[%left,
// CHECK-NEXT: %[[K:.*]] = nv.transpose
// CHECK-NEXT: %[[V:.*]] = nv.load %v[%left,
// CHECK: %products = nv.dot %[[Q]], %[[K]]
// CHECK: %scores = nv.where
// CHECK: nv.reduce %scores axis 1
// The dropout mask is zero past the last key.
// CHECK: %weights = nv.exp2
// CHECK: %[[KEPT:.*]] = nv.where
// CHECK-NEXT: nv.mul %weights, %[[KEPT]]
// CHECK: nv.dot %{{.*}}, %[[V]]
// CHECK-NEXT: nv.yield
// CHECK: nv.store %{{.*}}, %out[%top,
// CHECK-NEXT: nv.scatter %{{.*}}, %maxima[
nv.kernel @attention(%q: !queries, %k: !keys, %v: !keys, %out: memref<256x40xf32>,
    %keep: memref<256x200xf32>, %maxima: memref<256xf32>) attributes {nv.private} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %queries = nv.constant 256 : index
  %keys = nv.constant 200 : index
  %head = nv.constant 40 : index
  %zero = nv.constant 0.0 : f32
  %lowest = nv.constant -inf : f32
  %log2e = nv.constant 1.442695 : f32
  nv.for BIDx %i = %c0 to %queries step %c1 {
    nv.for TIDx %c = %c0 to %head step %c1 {
      %maximum, %divisor, %dividend = nv.for %j = %c0 to %keys step %c1
          iter_args(%largest = %lowest, %total = %zero, %output = %zero) -> (f32, f32, f32) {
        %sum = nv.for %d = %c0 to %head step %c1 iter_args(%so_far = %zero) -> (f32) {
          %query = nv.load %q[%i, %d] : !queries
          %key = nv.load %k[%j, %d] : !keys
          %wide_query = nv.cast %query : f16 to f32
          %wide_key = nv.cast %key : f16 to f32
          %product = nv.mul %wide_query, %wide_key : f32
          %more = nv.add %so_far, %product : f32
          nv.yield %more : f32
        } {nv.any_order}
        %is_seen = nv.le %j, %i : index
        %score = nv.where %is_seen, %sum, %lowest : f32
        %new = nv.max %largest, %score : f32
        %is_masked = nv.eq %new, %lowest : f32
        %shift = nv.where %is_masked, %zero, %new : f32
        %below = nv.sub %score, %shift : f32
        %power = nv.mul %below, %log2e : f32
        %weight = nv.exp2 %power : f32
        %fall = nv.sub %largest, %shift : f32
        %old_power = nv.mul %fall, %log2e : f32
        %shrink = nv.exp2 %old_power : f32
        %flag = nv.load %keep[%i, %j] : memref<256x200xf32>
        %kept = nv.mul %weight, %flag : f32
        %rounded = nv.cast %kept : f32 to f16
        %wide_weight = nv.cast %rounded : f16 to f32
        %value = nv.load %v[%j, %c] : !keys
        %wide_value = nv.cast %value : f16 to f32
        %share = nv.mul %wide_weight, %wide_value : f32
        %old_total = nv.mul %total, %shrink : f32
        %new_total = nv.add %old_total, %weight : f32
        %old_output = nv.mul %output, %shrink : f32
        %new_output = nv.add %old_output, %share : f32
        nv.yield %new, %new_total, %new_output : f32, f32, f32
      } {nv.any_order}
      %result = nv.div %dividend, %divisor : f32
      nv.store %result, %out[%i, %c] : memref<256x40xf32>
      %is_first = nv.eq %c, %c0 : index
      nv.if %is_first {
        nv.store %maximum, %maxima[%i] : memref<256xf32>
      }
    }
  }
}
