// RUN: %errors %s | filecheck %s

// CHECK: nv.for: expected a binding: BIDx, {{.*}}, Bulk or Mma, not 'TIDw'
nv.kernel @k(%n: index) {
  nv.for TIDw %i = %n to %n step %n {}
}

// -----

// CHECK: nv.for: is bound to TIDx, as a loop around it is; use another axis
nv.kernel @k(%n: index) {
  nv.for TIDx %i = %n to %n step %n {
    nv.for TIDx %j = %n to %n step %n {}
  }
}

// -----

// CHECK: nv.for: a loop bound to BIDx is parallel, so it can carry only reductions, but %a goes into nv.sub; use it once, in nv.combine or in add, mul,
nv.kernel @k(%n: index) {
  %r = nv.for BIDx %i = %n to %n step %n iter_args(%a = %n) -> (index) {
    %b = nv.sub %a, %i : index
    nv.yield %b : index
  }
}

// -----

// CHECK: but %a is used 2 times
nv.kernel @k(%n: index, %y: memref<?xindex>) {
  %r = nv.for TIDx %i = %n to %n step %n iter_args(%a = %n) -> (index) {
    %b = nv.add %a, %i : index
    nv.store %b, %y[%i] : memref<?xindex>
    nv.yield %b : index
  }
}

// -----

// CHECK: but %a is dropped
nv.kernel @k(%n: index) {
  %r = nv.for TIDx %i = %n to %n step %n iter_args(%a = %n) -> (index) {
    nv.yield %i : index
  }
}

// -----

// CHECK: but %a goes through both nv.add and a different nv.mul
nv.kernel @k(%n: index) {
  %r = nv.for TIDx %i = %n to %n step %n iter_args(%a = %n) -> (index) {
    %b = nv.add %a, %i : index
    %c = nv.mul %b, %i : index
    nv.yield %c : index
  }
}

// -----

// CHECK: but %a changes places with another carried value
nv.kernel @k(%n: index) {
  %r:2 = nv.for TIDx %i = %n to %n step %n iter_args(%a = %n, %b = %n) -> (index, index) {
    nv.yield %b, %a : index, index
  }
}

// -----

// CHECK: but %a has a combiner that reads %i from the loop
nv.kernel @k(%n: index) {
  %r = nv.for TIDx %i = %n to %n step %n iter_args(%a = %n) -> (index) {
    %b = nv.combine (%x = %a), (%y = %n) -> (index) {
      nv.yield %i : index
    }
    nv.yield %b : index
  }
}

// -----

// CHECK: but %a shares its side of nv.combine with a value that is not carried
nv.kernel @k(%n: index) {
  %r = nv.for TIDx %i = %n to %n step %n iter_args(%a = %n) -> (index) {
    %b:2 = nv.combine (%x = %a, %p = %n), (%y = %i, %q = %i) -> (index, index) {
      nv.yield %x, %q : index, index
    }
    nv.yield %b#0 : index
  }
}

// -----

// CHECK: nv.load: touches memory or other threads, which nv.combine cannot
nv.kernel @k(%n: index, %m: memref<?xindex>) {
  %b = nv.combine (%x = %n), (%y = %n) -> (index) {
    %v = nv.load %m[%x] : memref<?xindex>
    nv.yield %v : index
  }
}

// -----

// CHECK: nv.alloc: a block has one such buffer, but the loop bound to TIDy would need one for each iteration
nv.kernel @k(%n: index) {
  nv.for TIDy %i = %n to %n step %n {
    %s = nv.alloc : memref<4xf32, #nv.memory<shared>>
  }
}

// -----

// CHECK: nv.block_reduce: needs a shared buffer of 1024 elements, not memref<64xf32, #nv.memory<shared>>
nv.kernel @k(%x: f32) {
  %s = nv.alloc : memref<64xf32, #nv.memory<shared>>
  %r = nv.block_reduce <TIDy> %x, %s : memref<64xf32, #nv.memory<shared>> (%a, %b) {
    nv.yield %a : f32
  }
}

// -----

// CHECK: nv.segmenter_set: belongs directly in a kernel, not in nv.if
nv.kernel @k(%c: i1) {
  nv.if %c {
    nv.segmenter_set
  }
}

// -----

// CHECK: nv.if: the predicate's kind must be Manual, {{.*}} or ElectSync, not 'Sometimes'
nv.kernel @k(%c: i1) {
  nv.if Sometimes %c {}
}

// -----

// CHECK: nv.kernel: 'size(0, 0)' asks size for something that does not exist
nv.kernel @k(%n: index {nv.computed = "size(0, 0)"}) {}
