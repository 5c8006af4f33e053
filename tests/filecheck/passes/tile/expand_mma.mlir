// RUN: %errors -p 'nv-expand-mma{arch=sm_80}' %s | filecheck %s --check-prefixes=CHECK,SM80
// RUN: %errors -p 'nv-expand-mma{arch=sm_75}' %s | filecheck %s --check-prefixes=CHECK,SM75

// 32 x 16 is 4 tiles of 16 x 8, so 128 lanes, each of which stores 4 results. K is 16 on sm_80.
// CHECK-LABEL: @all_warps
// CHECK: %[[LANES:\w+]] = nv.constant 128 : index
// CHECK: nv.for TIDx %{{\w+}} = %{{\w+}} to %[[LANES]]
// SM80: nv.mma {{.*}} : vector<8xf16>, vector<4xf16>, vector<4xf32>
// SM75: nv.mma {{.*}} : vector<4xf16>, vector<2xf16>, vector<4xf32>
// CHECK: %[[FOUR:\w+]] = nv.constant 4 : index
// CHECK: nv.for %{{\w+}} = %{{\w+}} to %[[FOUR]]
// CHECK: nv.store %{{\w+}}, %y[
// CHECK-NOT: nv.store
nv.kernel @all_warps(%x: memref<32x32xf16>, %y: memref<32x16xf32> {nv.restrict})
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %c32 step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %result = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<32x32xf16>
        %b = nv.load %x[%j, %k] : memref<32x32xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %acc, %term : f32
        nv.yield %more : f32
      }
      nv.store %result, %y[%i, %j] : memref<32x16xf32>
    }
  }
}

// CHECK-LABEL: @k_of_8
// CHECK: nv.mma {{.*}} : vector<4xf16>, vector<2xf16>, vector<4xf32>
nv.kernel @k_of_8(%x: memref<32x32xf16>, %y: memref<32x16xf32> {nv.restrict})
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c8 = nv.constant 8 : index
  %c16 = nv.constant 16 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %c32 step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %result = nv.for Mma %k = %c0 to %c8 step %c1 iter_args(%acc = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<32x32xf16>
        %b = nv.load %x[%j, %k] : memref<32x32xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %acc, %term : f32
        nv.yield %more : f32
      }
      nv.store %result, %y[%i, %j] : memref<32x16xf32>
    }
  }
}

// In a kernel that uses thread ids, each warp computes the whole nest.
// CHECK-LABEL: @one_warp
// CHECK: nv.id TIDx
// CHECK-NOT: nv.for TIDx
// CHECK: nv.mma
nv.kernel @one_warp(%x: memref<32x32xf16>, %y: memref<32x16xf32> {nv.restrict})
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<TIDx>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %c32 step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %result = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<32x32xf16>
        %b = nv.load %x[%j, %k] : memref<32x32xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %acc, %term : f32
        nv.yield %more : f32
      }
      nv.store %result, %y[%i, %j] : memref<32x16xf32>
    }
  }
}

// CHECK-LABEL: @no_mma_loops(%n: index) {
// CHECK-NEXT: nv.for TIDx %i
nv.kernel @no_mma_loops(%n: index) {
  nv.for TIDx %i = %n to %n step %n {}
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must have constant trip counts, in multiples of 16, 8 and 8
nv.kernel @k(%x: memref<32x32xf16>, %y: memref<32x16xf32> {nv.restrict})
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c12 = nv.constant 12 : index
  %c16 = nv.constant 16 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %c12 step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %result = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<32x32xf16>
        %b = nv.load %x[%j, %k] : memref<32x32xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %acc, %term : f32
        nv.yield %more : f32
      }
      nv.store %result, %y[%i, %j] : memref<32x16xf32>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must add one nv.mul to its accumulator
nv.kernel @k(%x: memref<32x32xf16>, %y: memref<32x16xf32> {nv.restrict})
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %c32 step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %result = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<32x32xf16>
        %b = nv.load %x[%j, %k] : memref<32x32xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.max %acc, %term : f32
        nv.yield %more : f32
      }
      nv.store %result, %y[%i, %j] : memref<32x16xf32>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must multiply f16, bf16
nv.kernel @k(%x: memref<32x32xi16>, %y: memref<32x16xf32> {nv.restrict})
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %c32 step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %result = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<32x32xi16>
        %b = nv.load %x[%j, %k] : memref<32x32xi16>
        %wide_a = nv.cast %a : i16 to f32
        %wide_b = nv.cast %b : i16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %acc, %term : f32
        nv.yield %more : f32
      }
      nv.store %result, %y[%i, %j] : memref<32x16xf32>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must accumulate f16 in f32 or f16, not in f64
nv.kernel @k(%x: memref<32x32xf16>, %y: memref<32x16xf64> {nv.restrict})
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f64
  nv.for Mma %i = %c0 to %c32 step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %result = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (f64) {
        %a = nv.load %x[%i, %k] : memref<32x32xf16>
        %b = nv.load %x[%j, %k] : memref<32x32xf16>
        %wide_a = nv.cast %a : f16 to f64
        %wide_b = nv.cast %b : f16 to f64
        %term = nv.mul %wide_a, %wide_b : f64
        %more = nv.add %acc, %term : f64
        nv.yield %more : f64
      }
      nv.store %result, %y[%i, %j] : memref<32x16xf64>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must have one operand that ignores the column
nv.kernel @k(%x: memref<32x32xf16>, %y: memref<32x16xf32> {nv.restrict})
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  nv.for Mma %i = %c0 to %c32 step %c1 {
    nv.for Mma %j = %c0 to %c16 step %c1 {
      %result = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (f32) {
        %a = nv.load %x[%i, %k] : memref<32x32xf16>
        %b = nv.load %x[%i, %j] : memref<32x32xf16>
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %term = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %acc, %term : f32
        nv.yield %more : f32
      }
      nv.store %result, %y[%i, %j] : memref<32x16xf32>
    }
  }
}

// -----

// CHECK: nv.for: a nest that is bound to Mma must be three loops, over M, N and K
nv.kernel @k(%n: index)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  nv.for Mma %i = %n to %n step %n {}
}

// -----

// CHECK: nv.kernel: is not ready for nv-expand-mma; run nv-infer-axes first
nv.kernel @k(%n: index) {
  nv.for Mma %i = %n to %n step %n {}
}
