// RUN: %errors %s | filecheck %s

// CHECK: nv.print: prints scalars and pointers, not vector<4xf32>; nv.extract gives an element
nv.kernel @k(%v: vector<4xf32>) {
  nv.print %v : vector<4xf32>
}

// -----

// CHECK: nv.print: the format has 2 {} for 1 value; write one {} for each
nv.kernel @k(%x: f32) {
  nv.print "{} and {}", %x : f32
}

// -----

// CHECK: nv.print: the format cannot hold a NUL character
nv.kernel @k() {
  nv.print "a\00b"
}

// -----

// CHECK: this string's escapes do not spell UTF-8 text
nv.kernel @k() {
  nv.print "\FF"
}

// -----

// CHECK: nv.print: prints at most 32 numbers at once, not 34
nv.kernel @k(%z: complex<f32>) {
  nv.print %z, %z, %z, %z, %z, %z, %z, %z, %z, %z, %z, %z, %z, %z, %z, %z, %z
    : complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>, complex<f32>
}

// -----

// CHECK: nv.inline_ptx: arch must be sm_75, {{.*}}, not 'sm_1'
nv.kernel @k() {
  nv.inline_ptx arch(sm_1) "exit;" () : () -> ()
}

// -----

// CHECK: nv.inline_ptx: PTX must be ASCII text
nv.kernel @k() {
  nv.inline_ptx "é;" () : () -> ()
}

// -----

// CHECK: nv.inline_ptx: i8 does not fit a PTX register; use a pointer, or a scalar or vector of 16, 32 or 64 bits
nv.kernel @k(%x: i8) {
  nv.inline_ptx "// %0" (%x) : (i8) -> ()
}

// -----

// CHECK: nv.inline_ptx: %2 names nothing: there are 1 result and 1 operand, counted from %0
nv.kernel @k(%x: i32) {
  %r = nv.inline_ptx "add.s32 %0, %1, %2;" (%x) : (i32) -> i32
}

// -----

// CHECK: nv.printf: %f prints a float, not i32
nv.kernel @k(%n: i32) {
  nv.printf "%f", %n : i32
}

// -----

// CHECK: nv.printf: cannot print %ld; write flags, a width and a precision
nv.kernel @k(%n: i64) {
  nv.printf "%ld", %n : i64
}

// -----

// CHECK: nv.printf: the format has 2 conversions for 1 value
nv.kernel @k(%n: i32) {
  nv.printf "%d%% %d", %n : i32
}

// -----

// CHECK: nv.assert: the condition must be an i1, not i32
nv.kernel @k(%n: i32) {
  "nv.assert"(%n) <{message = #nv.text<"zero">}> : (i32) -> ()
}
