// RUN: %errors -p lower-nv-to-cuda %s | filecheck %s

// The whole pipeline reports its passes' errors, also in a kernel without parallel loops.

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

// CHECK: may depend on another block's nv.{{load|store}} in %y; blocks can wait for each other only between a kernel's outermost ops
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
