// RUN: %errors %s | filecheck %s

// CHECK: nv.kernel: belongs directly in a module, not in func.func
func.func @f() {
  nv.kernel @k() {}
  func.return
}

// -----

// CHECK: test.termop: a kernel has no terminator; it ends with its last op
nv.kernel @k() {
  "test.termop"() : () -> ()
}

// -----

// CHECK: nv.kernel: a kernel returns nothing; store results in a buffer
nv.kernel @k() -> f32 {}

// -----

// CHECK: nv.kernel: launch_bounds allows 1 to 1024 threads, not 2048
nv.kernel @k() launch_bounds(2048) {}

// -----

// CHECK: nv.kernel: launch_bounds allows 1 to 1024 threads, not 0
nv.kernel @k() launch_bounds(0) {}

// -----

// CHECK: nv.kernel: launch_bounds allows 1 to 32 blocks after the threads, not 0
nv.kernel @k() launch_bounds(128, 0) {}

// -----

// CHECK: nv.kernel: launch_bounds asks for 4096 threads at once, but no multiprocessor holds more than 2048
nv.kernel @k() launch_bounds(1024, 4) {}

// -----

// CHECK: nv.kernel: a kernel ends with its last op; remove func.return
nv.kernel @k() {
  func.return
}

// -----

// CHECK: nv.kernel: %x is in shared memory, but a kernel's arguments are global; make the buffer with nv.alloc
nv.kernel @k(%x: memref<4xf32, #nv.memory<shared>>) {}

// -----

// CHECK: nv.kernel: %x has an unknown mark nv.noalias; use nv.restrict, nv.aligned or nv.specialize
nv.kernel @k(%x: memref<?xf32> {nv.noalias}) {}

// -----

// CHECK: nv.kernel: {nv.restrict} takes no value and marks a memref, unlike on %x
nv.kernel @k(%x: f32 {nv.restrict}) {}

// -----

// CHECK: nv.kernel: arg_attrs needs 1 entries, not 0
"nv.kernel"() <{sym_name = "k", arg_attrs = []}> ({
^body(%x: f32):
}) : () -> ()

// -----

// CHECK: func.func: device code must be one block; use nv.if, nv.for and nv.while to branch
func.func @f() {
  cf.br ^next
^next:
  nv.barrier
  func.return
}

// -----

// CHECK: func.return: cannot return a memref (memref<?xf32>)
func.func @f(%x: memref<?xf32>) -> memref<?xf32> {
  nv.barrier
  func.return %x : memref<?xf32>
}

// -----

// CHECK: nv.cuda_source: the architecture must be sm_75, {{.*}}, not 'sm_60'
nv.cuda_source arch(sm_60) index_bits(64) functions() {}

// -----

// CHECK: nv.cuda_source: index_bits must be 32 or 64, not 16
nv.cuda_source arch(sm_90) index_bits(16) functions() {}

// -----

// CHECK: nv.cuda_source: a kernel's ABI is damaged: entries are missing
nv.cuda_source arch(sm_90) index_bits(64) functions(@k) {
  kernel {name = "k"}
}
