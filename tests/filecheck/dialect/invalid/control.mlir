// RUN: %errors %s | filecheck %s

// CHECK: nv.for: the lower bound must be index, not i32
nv.kernel @k(%n: i32, %i: index) {
  nv.for %j = %n to %i step %i {}
}

// -----

// CHECK: nv.for: the upper bound must be index, not i32
nv.kernel @k(%n: i32, %i: index) {
  nv.for %j = %i to %n step %i {}
}

// -----

// CHECK: nv.for: the step must be index, not i32
nv.kernel @k(%n: i32, %i: index) {
  nv.for %j = %i to %i step %n {}
}

// -----

// CHECK: nv.for: the step must be positive, not 0
nv.kernel @k(%i: index) {
  %c0 = nv.constant 0 : index
  nv.for %j = %i to %i step %c0 {}
}

// -----

// CHECK: nv.for: the body must end in an nv.yield of (f32), not (index)
nv.kernel @k(%i: index, %x: f32) {
  %r = nv.for %j = %i to %i step %i iter_args(%y = %x) -> (f32) {
    nv.yield %j : index
  }
}

// -----

// CHECK: nv.for: the results must be (), not (f32)
nv.kernel @k(%i: index) {
  %r = "nv.for"(%i, %i, %i) ({
  ^body(%j: index):
    nv.yield
  }) : (index, index, index) -> f32
}

// -----

// CHECK: nv.for: the body must take (index), not (i32)
nv.kernel @k(%i: index) {
  "nv.for"(%i, %i, %i) ({
  ^body(%j: i32):
    nv.yield
  }) : (index, index, index) -> ()
}

// -----

// CHECK: nv.for: the body needs a block
nv.kernel @k(%i: index) {
  "nv.for"(%i, %i, %i) ({}) : (index, index, index) -> ()
}

// -----

// CHECK: cannot yield a memref (memref<?xf32>); take a pointer with nv.address
nv.kernel @k(%x: memref<?xf32>, %i: index) {
  %r = nv.for %j = %i to %i step %i iter_args(%y = %x) -> (memref<?xf32>) {
    nv.yield %y : memref<?xf32>
  }
}

// -----

// CHECK: nv.if: the condition must be i1, not i32
nv.kernel @k(%c: i32) {
  nv.if %c {}
}

// -----

// CHECK: nv.if: the else branch must end in an nv.yield of (f32), not ()
nv.kernel @k(%c: i1, %x: f32) {
  %r = nv.if %c -> (f32) {
    nv.yield %x : f32
  }
}

// -----

// CHECK: nv.if: the first branch must end in an nv.yield of (), not (f32)
nv.kernel @k(%c: i1, %x: f32) {
  nv.if %c {
    nv.yield %x : f32
  }
}

// -----

// CHECK: test.termop: cannot end a region of nv.if; use nv.yield
nv.kernel @k(%c: i1) {
  nv.if %c {
    "test.termop"() : () -> ()
  }
}

// -----

// CHECK: nv.condition: ends the first region of nv.while, and nothing else; use nv.yield
nv.kernel @k(%c: i1) {
  nv.if %c {
    nv.condition(%c)
  }
}

// -----

// CHECK: nv.yield: ends a region of nv.for, nv.if or nv.while, not of nv.kernel
nv.kernel @k() {
  nv.yield
}

// -----

// CHECK: nv.condition: the condition must be i1, not i32
nv.kernel @k(%c: i32) {
  nv.while {
    nv.condition(%c)
  } do {}
}

// -----

// CHECK: nv.while: the first region must end in nv.condition
nv.kernel @k() {
  nv.while {
    nv.yield
  } do {}
}

// -----

// CHECK: nv.while: nv.condition must pass on (), not (i1)
nv.kernel @k(%c: i1) {
  nv.while {
    nv.condition(%c) %c : i1
  } do {}
}

// -----

// CHECK: nv.while: the body must end in an nv.yield of (i1), not ()
nv.kernel @k(%c: i1) {
  nv.while (%d = %c) : (i1) {
    nv.condition(%d)
  } do {}
}

// -----

// CHECK: nv.while: `do (...)` must name a value for each of (i1)
nv.kernel @k(%c: i1) {
  %r = nv.while -> (i1) {
    nv.condition(%c) %c : i1
  } do {}
}

// -----

// CHECK: nv.neg: %a is used before it is defined
nv.kernel @k() {
  %b = nv.neg %a : f32
  %a = nv.constant 1.0 : f32
}

// -----

// CHECK: nv.neg: %a is used before it is defined
nv.kernel @k() {
  %a = nv.neg %a : f32
}

// -----

// CHECK: nv.neg: %a is used outside the region that defines it; pass it out with nv.yield
nv.kernel @k(%c: i1) {
  %b = nv.neg %a : f32
  nv.if %c {
    %a = nv.constant 1.0 : f32
  }
}

// -----

// CHECK: nv.neg: %a is used before it is defined
func.func @f() -> f32 {
  %b = nv.neg %a : f32
  %a = nv.constant 1.0 : f32
  func.return %b : f32
}
