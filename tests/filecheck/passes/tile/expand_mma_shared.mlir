// RUN: xdsl-opt -p 'nv-expand-mma{arch=sm_80}' %s | filecheck %s

!tile = memref<16x32xf16, #nv.memory<shared>>
!sums = memref<16x16xf16, #nv.memory<shared>>

// The accumulator is loaded before the serial loop and stored after it, in pairs.
// CHECK-LABEL: @in_registers
// CHECK: nv.load %y[{{.*}}, vector<2xf16>
// CHECK: nv.for %step
// CHECK-NOT: %y[
// CHECK: nv.ldmatrix %x[{{.*}}, vector<8xf16>
// CHECK: nv.ldmatrix trans %w[{{.*}}, vector<8xf16>
// CHECK: nv.mma
// CHECK-NOT: %y[
// CHECK: nv.for TIDx
// CHECK: nv.store %{{\w+}}, %y[{{.*}}, vector<2xf16>
nv.kernel @in_registers(%steps: index) launch_bounds(32) synchronization(auto)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %x = nv.alloc : !tile
  %w = nv.alloc : !tile
  %y = nv.alloc : !sums
  nv.for %step = %c0 to %steps step %c1 {
    nv.for Mma %i = %c0 to %c16 step %c1 {
      nv.for Mma %j = %c0 to %c16 step %c1 {
        %old = nv.load %y[%i, %j] : !sums
        %new = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %old) -> (f16) {
          %moved = nv.add %k, %c16 : index
          %a = nv.load %x[%i, %moved] : !tile
          %b = nv.load %w[%k, %j] : !tile
          %term = nv.mul %a, %b : f16
          %more = nv.add %acc, %term : f16
          nv.yield %more : f16
        }
        nv.store %new, %y[%i, %j] : !sums
      }
    }
  }
}

// A loop that prints cannot be repeated, and rows that start at any step are not aligned.
// CHECK-LABEL: @in_memory
// CHECK-NOT: %y[
// CHECK: nv.for %step
// CHECK: nv.for TIDx
// CHECK: nv.load %y[{{.*}}, vector<2xf16>
// CHECK-NOT: nv.ldmatrix
// CHECK: nv.load %x[{{.*}} : memref<16x32xf16, #nv.memory<shared>>{{$}}
// CHECK: nv.ldmatrix trans %w[
nv.kernel @in_memory(%steps: index) launch_bounds(32) synchronization(auto)
    attributes {nv.bound = #nv.axes<>, nv.by_hand = #nv.axes<>, nv.once} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c16 = nv.constant 16 : index
  %x = nv.alloc : !tile
  %w = nv.alloc : !tile
  %y = nv.alloc : !sums
  nv.for %step = %c0 to %steps step %c1 {
    nv.for Mma %i = %c0 to %c16 step %c1 {
      nv.for Mma %j = %c0 to %c16 step %c1 {
        %old = nv.load %y[%i, %j] : !sums
        %new = nv.for Mma %k = %c0 to %c16 step %c1 iter_args(%acc = %old) -> (f16) {
          %moved = nv.add %k, %step : index
          %a = nv.load %x[%i, %moved] : !tile
          %b = nv.load %w[%k, %j] : !tile
          %term = nv.mul %a, %b : f16
          %more = nv.add %acc, %term : f16
          nv.yield %more : f16
        }
        nv.store %new, %y[%i, %j] : !sums
      }
    }
    nv.print %step : index
  }
}
