// RUN: xdsl-opt --split-input-file -p convert-to-nv %s | filecheck %s
// RUN: xdsl-opt --split-input-file -p convert-to-nv %s | xdsl-opt --split-input-file -p lower-nv-to-cuda

// CHECK-LABEL: func.func @signs
func.func @signs(%a: i32, %b: i32, %bit: i1, %x: f32) -> (i32, i32, f8E5M2) {
  // CHECK: nv.cast %a : i32 to ui32
  // CHECK: nv.div {{.*}} : ui32
  %q = arith.divui %a, %b : i32
  // CHECK: nv.neg
  %wide = arith.extsi %bit : i1 to i32
  // CHECK: nv.cast ieee %x : f32 to f8E5M2
  %small = arith.truncf %x : f32 to f8E5M2
  func.return %q, %wide, %small : i32, i32, f8E5M2
}

// -----

// The host keeps its own copy of what both call.
// CHECK: func.func @twice_device
// CHECK-NEXT: nv.add
// CHECK: func.func @twice(
// CHECK-NEXT: arith.addf
func.func @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  func.return %y : f32
}

// CHECK: nv.kernel @host_kernel(%x: memref<8xf32>, %v: f32) launch_bounds(8)
// CHECK: nv.id TIDx
// CHECK: func.call @twice_device
// CHECK: func.func @host
// CHECK: func.call @twice(
// CHECK: "gpu.launch_func"({{.*}}, %x, %v) <{kernel = @host_kernel::@host_kernel
func.func @host(%x: memref<8xf32>, %u: f32) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %v = func.call @twice(%u) : (f32) -> f32
  "gpu.launch"(%c1, %c1, %c1, %c8, %c1, %c1) <{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0>}> ({
  ^bb0(%bx: index, %by: index, %bz: index, %tx: index, %ty: index, %tz: index, %gx: index, %gy: index, %gz: index, %nx: index, %ny: index, %nz: index):
    %old = memref.load %x[%tx] : memref<8xf32>
    %w = func.call @twice(%v) : (f32) -> f32
    %new = arith.mulf %old, %w : f32
    memref.store %new, %x[%tx] : memref<8xf32>
    "gpu.terminator"() : () -> ()
  }) : (index, index, index, index, index, index) -> ()
  func.return
}

// -----

// CHECK-LABEL: nv.kernel @mixed
// CHECK: nv.table [1, 2] : memref<2xi32>
// CHECK: nv.for TIDx
// CHECK: nv.add
"memref.global"() <{sym_name = "steps", sym_visibility = "private", constant, type = memref<2xi32>, initial_value = dense<[1, 2]> : tensor<2xi32>}> : () -> ()
nv.kernel @mixed(%y: memref<i32>, %zero: i32) {
  %steps = memref.get_global @steps : memref<2xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %total = nv.for TIDx %i = %c0 to %c2 step %c1 iter_args(%sum = %zero) -> (i32) {
    %step = memref.load %steps[%i] : memref<2xi32>
    %more = arith.addi %sum, %step : i32
    nv.yield %more : i32
  }
  memref.store %total, %y[] : memref<i32>
}

// -----

// An assignment is an exchange only if its result is used.
// CHECK-LABEL: nv.kernel @assigns
// CHECK: nv.store volatile %v, %x[]
// CHECK: nv.atomic exchange %v, %y[]
nv.kernel @assigns(%x: memref<i32>, %y: memref<i32>, %z: memref<i32>, %v: i32) {
  %unused = "memref.atomic_rmw"(%v, %x) <{kind = 2 : i64}> : (i32, memref<i32>) -> i32
  %old = "memref.atomic_rmw"(%v, %y) <{kind = 2 : i64}> : (i32, memref<i32>) -> i32
  memref.store %old, %z[] : memref<i32>
}
