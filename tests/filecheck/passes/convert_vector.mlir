// RUN: xdsl-opt --split-input-file -p convert-to-nv %s | filecheck %s

// CHECK-LABEL: func.func @lanes
func.func @lanes(%x: f32, %v: vector<2xf32>) -> (vector<2xf32>, f32) {
  // CHECK-NEXT: %all = nv.splat %x
  %all = vector.broadcast %x : f32 to vector<2xf32>
  // CHECK-NEXT: %one = nv.extract %v[1]
  %one = vector.extract %v[1] : f32 from vector<2xf32>
  // CHECK-NEXT: %new = nv.insert %one, %all[0]
  %new = vector.insert %one, %all[0] : f32 into vector<2xf32>
  // CHECK-NEXT: %[[A:.*]] = nv.extract %new[0]
  // CHECK-NEXT: %[[B:.*]] = nv.extract %new[1]
  // CHECK-NEXT: %sum = nv.add %[[A]], %[[B]] : f32
  %sum = vector.reduction <add>, %new : vector<2xf32> into f32
  func.return %new, %sum : vector<2xf32>, f32
}

// -----

// Upstream promises only an element's alignment, so the address decides.
// CHECK-LABEL: func.func @contiguous
func.func @contiguous(%m: memref<?xf32>, %i: index) -> vector<4xf32> {
  // CHECK: nv.bit_address %m[%i]
  // CHECK: nv.if
  // CHECK-NEXT: nv.load {{.*}}%m[%i]{{.*}} vector<4xf32>
  // CHECK: else
  // CHECK-COUNT-4: nv.load %m
  %v = vector.load %m[%i] : memref<?xf32>, vector<4xf32>
  func.return %v : vector<4xf32>
}

// -----

// CHECK-LABEL: func.func @strided
func.func @strided(%m: memref<?x8xf32>, %i: index, %pad: f32) -> vector<2xf32> {
  // A column is read lane by lane, and only inside the buffer.
  // CHECK-NOT: nv.bit_address
  // CHECK: nv.lt
  // CHECK: nv.if
  // CHECK-NEXT: nv.load %m[{{.*}}, %i] : memref<?x8xf32>{{$}}
  // CHECK: nv.yield %pad
  %v = "vector.transfer_read"(%m, %i, %i, %pad) <{in_bounds = [false], permutation_map = affine_map<(i, j) -> (i)>,
    operandSegmentSizes = array<i32: 1, 2, 1, 0>}> : (memref<?x8xf32>, index, index, f32) -> vector<2xf32>
  func.return %v : vector<2xf32>
}

// -----

// CHECK-LABEL: func.func @masked
func.func @masked(%m: memref<?xf32>, %i: index, %n: index, %v: vector<2xf32>) {
  // CHECK: nv.constant [0, 1] : vector<2xindex>
  // CHECK: %mask = nv.lt
  %mask = "vector.create_mask"(%n) : (index) -> vector<2xi1>
  // CHECK: nv.if
  // CHECK-NEXT: nv.store
  // CHECK: nv.if
  // CHECK-NEXT: nv.store
  // CHECK-NOT: nv.store
  "vector.maskedstore"(%m, %i, %mask, %v) : (memref<?xf32>, index, vector<2xi1>, vector<2xf32>) -> ()
  func.return
}

// Several dimensions are flattened in row-major order.
// CHECK-LABEL: @flattened(%v: vector<6xf32>) -> f32
// CHECK-NEXT: %w = nv.neg %v : vector<6xf32>
// CHECK-NEXT: %x = nv.extract %w[4] : vector<6xf32>
func.func @flattened(%v: vector<2x3xf32>) -> f32 {
  %w = arith.negf %v : vector<2x3xf32>
  %x = vector.extract %w[1, 1] : f32 from vector<2x3xf32>
  func.return %x : f32
}
