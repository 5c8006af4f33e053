// RUN: %errors -p nv-vectorize-loops %s | filecheck %s

// Vectors need alignment, and buffers that are apart or the same. The scalar loop takes the rest.
// CHECK-LABEL: @thread_bound
// CHECK: %are_apart
// CHECK: nv.if Vectorize %fits_vectors
// CHECK: nv.for TIDx
// CHECK: nv.load %x[{{.*}}, vector<4xf32>
// CHECK: nv.add {{.*}} : vector<4xf32>
// CHECK: nv.store {{.*}}, vector<4xf32>
// CHECK: } else {
// CHECK-NEXT: nv.yield %c0
// CHECK: nv.for TIDx %{{\w+}} = %tail to %n step %c1
// CHECK-NOT: vector<
// CHECK: } {nv.any_shape
nv.kernel @thread_bound(%x: memref<?xf32>, %y: memref<?xf32>, %n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    %v = nv.load %x[%i] : memref<?xf32>
    %w = nv.add %v, %v : f32
    nv.store %w, %y[%i] : memref<?xf32>
  }
}

// CHECK-LABEL: @no_alias
// CHECK-NOT: %are_apart
// CHECK: vector<8xf16>
nv.kernel @no_alias(%x: memref<?xf16> {nv.restrict}, %y: memref<?xf16>, %n: index)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    %v = nv.load %x[%i] : memref<?xf16>
    nv.store %v, %y[%i] : memref<?xf16>
  }
}

// CHECK-LABEL: @cyclic
// CHECK-NOT: vector<
// CHECK: nv.remark = "Not vectorised: each thread must keep its elements for another loop."
nv.kernel @cyclic(%y: memref<?xf32>, %n: index, %v: f32)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf32>
  } {nv.cyclic}
}

// CHECK-LABEL: @column
// CHECK-NOT: vector<
// CHECK: nv.remark = "Not vectorised: no access directly in it moves through neighbouring elements."
nv.kernel @column(%y: memref<?x?xf32>, %n: index, %v: f32)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    nv.store %v, %y[%i, %c0] : memref<?x?xf32>
  }
}

// CHECK-LABEL: @head_body_tail
// CHECK: nv.if Misaligned
// CHECK: nv.store %v,
// CHECK: nv.if Vectorize
// CHECK: vector<8xf16>
// CHECK: nv.for %{{\w+}} = %tail
func.func @head_body_tail(%y: memref<?xf16>, %n: index, %v: f16) {
  %c1 = nv.constant 1 : index
  nv.for MisalignedVectorize %i = %c1 to %n step %c1 {
    nv.store %v, %y[%i] : memref<?xf16>
  }
  func.return
}

// CHECK-LABEL: @unknown_step
// CHECK-NEXT: nv.for %i
// CHECK: nv.remark = "Not vectorised: its step is not 1."
func.func @unknown_step(%y: memref<?xf16>, %n: index, %m: index, %v: f16) {
  nv.for Vectorize %i = %n to %m step %n {
    nv.store %v, %y[%i] : memref<?xf16>
  }
  func.return
}

// All lanes share the loop over rows, which needs rows 0 and 1 to be aligned.
// CHECK-LABEL: @column_sums
// CHECK-COUNT-2: nv.bit_address %x[
// CHECK: nv.for %r = {{.*}} -> (vector<4xf32>)
// CHECK-NEXT: nv.load %x[%r, {{.*}}, vector<4xf32>
// CHECK-NEXT: nv.load %w[%r] : memref<?xf32>{{$}}
func.func @column_sums(%x: memref<?x?xf32>, %w: memref<?xf32>, %y: memref<?xf32>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0.0 : f32
  nv.for Vectorize %c = %c0 to %n step %c1 {
    %total = nv.for %r = %c0 to %n step %c1 iter_args(%sum = %zero) -> (f32) {
      %value = nv.load %x[%r, %c] : memref<?x?xf32>
      %weight = nv.load %w[%r] : memref<?xf32>
      %term = nv.mul %value, %weight : f32
      %more = nv.add %sum, %term : f32
      nv.yield %more : f32
    }
    nv.store %total, %y[%c] : memref<?xf32>
  }
  func.return
}

// -----

// CHECK: nv.kernel: is not ready for nv-vectorize-loops; run nv-predicate first
nv.kernel @k()
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.once} {}
