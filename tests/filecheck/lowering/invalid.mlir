// RUN: %errors -p 'lower-nv-to-cuda{arch=sm_75 index-bits=32}' %s | filecheck %s

// CHECK: nv.mbarrier_arrive: needs sm_80 or later, but arch is sm_75
nv.kernel @k(%b: !nv.smem_address) {
  nv.mbarrier_arrive %b : !nv.smem_address
}

// -----

// CHECK: nv.mbarrier_arrive_expect_tx: needs sm_90 or later, but arch is sm_75
nv.kernel @k(%b: !nv.smem_address, %n: ui32) {
  nv.mbarrier_arrive_expect_tx %b, %n : !nv.smem_address, ui32
}

// -----

// CHECK: nv.elect_sync: needs sm_90 or later, but arch is sm_75
nv.kernel @k() {
  %e = nv.elect_sync
}

// -----

// CHECK: nv.inline_ptx: needs sm_90a, but arch is sm_75
nv.kernel @k() {
  nv.inline_ptx arch(sm_90a) "wgmma.fence.sync.aligned;" () : () -> ()
}

// -----

// CHECK: nv.alloc: brings shared memory to 80000 bytes, past the 65536 that a block can have on sm_75
nv.kernel @k() {
  %b = nv.alloc dynamic : memref<20000xf32, #nv.memory<shared>>
}

// -----

// CHECK: nv.alloc: brings a thread's own buffers to 800000 bytes, past the limit of 524288; use shared or global memory
nv.kernel @k() {
  %b = nv.alloc : memref<200000xf32, #nv.memory<register>>
}

// -----

// CHECK: nv.kernel: !nv.array<200000 x f32> takes 800000 bytes, past the 524288 that a thread has
nv.kernel @k(%x: !nv.array<200000 x f32>) {}

// -----

// CHECK: nv.kernel: the arguments take 40000 bytes, past CUDA's limit of 32764; pass large ones in a buffer
nv.kernel @k(%x: !nv.array<10000 x f32>) {}

// -----

// CHECK: nv.kernel: memref<3300000000xi8> is too large to index with index-bits=32
nv.kernel @k(%x: memref<3300000000xi8>) {}

// -----

// CHECK: nv.constant: 2147483648 does not fit an index with index-bits=32
nv.kernel @k() {
  %n = nv.constant 2147483648 : index
  nv.print %n : index
}

// -----

// CHECK: nv.kernel: a kernel cannot be named 'double': it is a reserved word of CUDA C++; rename it
nv.kernel @double() {}

// -----

// CHECK: nv.kernel: a kernel cannot be named 'exp': CUDA or the C library already defines it; rename it
nv.kernel @exp() {}

// -----

// CHECK: nv.kernel: a kernel cannot be named 'a b': a C++ name has only ASCII letters, digits and _, and no digit first; rename it
nv.kernel @"a b"() {}

// -----

// CHECK: nv.kernel: a kernel cannot be named '__mine': C++ reserves names that begin with __, or with _ and a capital; rename it
nv.kernel @__mine() {}

// -----

// CHECK: nv.kernel: a kernel cannot be named 'Array': the generated source uses that name; rename it
nv.kernel @Array() {}

// -----

// CHECK: nv.kernel: a kernel cannot be named 'A7': CUDA or the C library already defines it; rename it
nv.kernel @A7() {}

// -----

// CHECK: a kernel cannot be named 'k_param_0': PTX gives that name to another kernel's parameter
nv.kernel @k(%x: f32) {}
nv.kernel @k_param_0() {}

// -----

// CHECK: a struct cannot be named 'int': it is a reserved word of CUDA C++
nv.kernel @k(%x: !nv.struct<"int", a: i32>) {}

// -----

// CHECK: a struct cannot be named 'k', as a function or helper is
nv.kernel @k(%x: !nv.struct<"k", a: i32>) {}

// -----

// CHECK: !nv.struct<"P", a: f32> and !nv.struct<"P", a: i32> cannot share a name
nv.kernel @k(%x: !nv.struct<"P", a: i32>, %y: !nv.struct<"P", a: f32>) {}

// -----

// CHECK: test.op: has no lowering to CUDA; use nv ops in device code, or register a rule with xdsl_nv.lowering.lowers
nv.kernel @k() {
  "test.op"() : () -> ()
}

// -----

// CHECK: func.call: device code can only call a function with a body, not @elsewhere
func.func private @elsewhere()
nv.kernel @k() {
  func.call @elsewhere() : () -> ()
}

// -----

// CHECK: nv.barrier: must be inside an nv.kernel or a func.func of a builtin.module
nv.barrier
