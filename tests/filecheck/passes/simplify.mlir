// RUN: %errors -p nv-simplify %s | filecheck %s
// RUN: %errors -p 'nv-simplify{fold=false}' %s | filecheck %s --check-prefix=UNFOLDED

// CHECK-LABEL: @folds
// CHECK: %[[SIX:\w+]] = nv.constant 6 : index
// CHECK-NOT: nv.if
// CHECK: nv.print %[[SIX]] : index
// UNFOLDED-LABEL: @folds
// UNFOLDED: %six = nv.mul %c2, %c3
// UNFOLDED: nv.if %less
nv.kernel @folds() {
  %c2 = nv.constant 2 : index
  %c3 = nv.constant 3 : index
  %six = nv.mul %c2, %c3 : index
  %less = nv.lt %c2, %c3 : index
  nv.if %less {
    nv.print %six : index
  }
}

// CHECK-LABEL: @merges
// CHECK: nv.print %a, %a :
// UNFOLDED-LABEL: @merges
// UNFOLDED: nv.print %a, %a :
nv.kernel @merges(%x: f32, %y: f32) {
  %a = nv.add %x, %y : f32
  %b = nv.add %x, %y : f32
  nv.print %a, %b : f32, f32
}

// Neither a value in a branch nor a load before a store can stand for a later one.
// CHECK-LABEL: @keeps_apart
// CHECK: nv.print %after, %first, %second :
nv.kernel @keeps_apart(%x: f32, %c: i1, %y: memref<f32>) {
  nv.if %c {
    %inside = nv.add %x, %x : f32
    nv.print %inside : f32
  }
  %after = nv.add %x, %x : f32
  %first = nv.load %y[] : memref<f32>
  nv.store %x, %y[] : memref<f32>
  %second = nv.load %y[] : memref<f32>
  nv.print %after, %first, %second : f32, f32, f32
}

// CHECK-LABEL: @constant_size
// CHECK: nv.alloc : memref<8xf32, #nv.memory<register>>
nv.kernel @constant_size(%i: index, %v: f32) {
  %c8 = nv.constant 8 : index
  %r = nv.alloc (%c8) : memref<?xf32, #nv.memory<register>>
  nv.store %v, %r[%i] : memref<?xf32, #nv.memory<register>>
}

// -----

// CHECK: nv.alloc: every size must be at least 1, not 0
nv.kernel @k(%n: index) {
  %c0 = nv.constant 0 : index
  %r = nv.alloc (%c0) : memref<?xf32, #nv.memory<register>>
}
