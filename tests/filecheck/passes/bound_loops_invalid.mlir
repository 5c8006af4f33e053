// RUN: %errors -p lower-nv-to-cuda %s | filecheck %s

// CHECK: nv.barrier: waits for the whole block, but threads 0 and 48 along TIDx go different ways at the nv.if around it
nv.kernel @k() {
  %t = nv.id TIDx
  %c48 = nv.constant 48 : index
  %low = nv.lt %t, %c48 : index
  nv.if %low {
    nv.barrier
  }
}

// -----

// CHECK: __launch_bounds__(48) fits(
nv.kernel @fits() launch_bounds(48) {
  %t = nv.id TIDx
  %c48 = nv.constant 48 : index
  %low = nv.lt %t, %c48 : index
  nv.if %low {
    nv.barrier
  }
}

// -----

// CHECK: func.call: waits for the whole block, but threads 0 and 1 along TIDy go different ways at the nv.for around it
func.func @wait() {
  nv.barrier
  func.return
}
nv.kernel @k() {
  %t = nv.id TIDy
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %i = %c0 to %t step %c1 {
    func.call @wait() : () -> ()
  }
}

// -----

// CHECK: may meet another block's nv.{{load|store}} in %y; blocks can wait for each other only between a kernel's outermost ops
nv.kernel @k(%y: memref<?xf32>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for %time = %c0 to %n step %c1 {
    nv.for BIDx %i = %c0 to %n step %c1 {
      %v = nv.load %y[%time] : memref<?xf32>
      nv.store %v, %y[%i] : memref<?xf32>
    }
  }
}

// -----

// CHECK: nv.for: only the last block to arrive has a grid reduction's result, so it cannot leave the region
nv.kernel @k(%y: memref<index>, %n: index, %m: index, %c: i1) {
  %r = nv.if %c -> (index) {
    %s = nv.for BIDx %i = %n to %m step %n iter_args(%a = %n) -> (index) {
      %b = nv.add %a, %i : index
      nv.yield %b : index
    }
    nv.yield %s : index
  } else {
    nv.yield %n : index
  }
  nv.store %r, %y[] : memref<index>
}

// -----

// CHECK: nv.load: needs %s from before a split into two launches
nv.kernel @k(%y: memref<f32>, %x: f32) {
  %s = nv.alloc : memref<f32, #nv.memory<shared>>
  nv.store %x, %s[] : memref<f32, #nv.memory<shared>>
  nv.segmenter_set
  %v = nv.load %s[] : memref<f32, #nv.memory<shared>>
  nv.store %v, %y[] : memref<f32>
}

// -----

// CHECK: nv.segmenter_set: begins a new launch, which %v does not reach, since it differs between threads
nv.kernel @k(%y: memref<?xf32>) {
  %t = nv.id TIDx
  %v = nv.load %y[%t] : memref<?xf32>
  nv.segmenter_set
  nv.store %v, %y[%t] : memref<?xf32>
}

// -----

// CHECK: func.func: spreads work over a launch, so only a kernel can call it
func.func @f(%n: index, %m: index) {
  nv.for TIDx %i = %n to %m step %n {
    nv.print "{}", %i : index
  }
  func.return
}
