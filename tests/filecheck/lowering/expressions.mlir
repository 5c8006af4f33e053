// RUN: xdsl-opt -t cuda %s | filecheck %s
// RUN: xdsl-nv build %s -o %t.cubin

// CHECK-LABEL: float brackets(
// CHECK-NEXT: return (a + b) * c - (a - b * c);
func.func @brackets(%a: f32, %b: f32, %c: f32) -> f32 {
  %0 = nv.add %a, %b : f32
  %1 = nv.mul %0, %c : f32
  %2 = nv.mul %b, %c : f32
  %3 = nv.sub %a, %2 : f32
  %4 = nv.sub %1, %3 : f32
  func.return %4 : f32
}

// CHECK-LABEL: float negated_twice(
// CHECK-NEXT: return -(-a);
func.func @negated_twice(%a: f32) -> f32 {
  %0 = nv.neg %a : f32
  %1 = nv.neg %0 : f32
  func.return %1 : f32
}

// CHECK-LABEL: __half rounds_after_each_op(
// CHECK-NEXT: __half scaled = __float2half(__half2float(x) * 0.5f);
// CHECK-NEXT: return __float2half(__half2float(scaled) + __half2float(scaled));
func.func @rounds_after_each_op(%x: f16) -> f16 {
  %half = nv.constant 0.5 : f16
  %scaled = nv.mul %x, %half : f16
  %sum = nv.add %scaled, %scaled : f16
  func.return %sum : f16
}

// CHECK-LABEL: int wraps(
// CHECK-NEXT: return (int)((uint32_t)a * (uint32_t)b + 1);
func.func @wraps(%a: i32, %b: i32) -> i32 {
  %c1 = nv.constant 1 : i32
  %0 = nv.mul %a, %b : i32
  %1 = nv.add %0, %c1 : i32
  func.return %1 : i32
}

// CHECK-LABEL: void never_past_a_write(
// CHECK-NEXT: const float before = x[0];
// CHECK-NEXT: y[0] = v;
// CHECK-NEXT: y[0] = before;
func.func @never_past_a_write(%x: memref<f32>, %y: memref<f32>, %v: f32) {
  %before = nv.load %x[] : memref<f32>
  nv.store %v, %y[] : memref<f32>
  nv.store %before, %y[] : memref<f32>
  func.return
}

// CHECK-LABEL: void never_into_a_loop(
// CHECK: const float costly = expf(v);
// CHECK: for (nvfuser_index_t i = 0; i < n; ++i) {
// CHECK-NEXT: y[i] = costly;
func.func @never_into_a_loop(%y: memref<?xf32>, %v: f32, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %costly = nv.exp %v : f32
  nv.for %i = %c0 to %n step %c1 {
    nv.store %costly, %y[%i] : memref<?xf32>
  }
  func.return
}

// CHECK-LABEL: float names(
// CHECK-NEXT: float max_1,
// CHECK-NEXT: float threadIdx_1,
// CHECK-NEXT: float a_b,
// CHECK-NEXT: float a_b_1,
// CHECK-NEXT: float int_1,
// CHECK-NEXT: float expf_1)
// CHECK-NEXT: return expf(expf_1);
func.func @names(%max: f32, %threadIdx: f32, %a.b: f32, %a_b: f32, %int: f32, %expf: f32) -> f32 {
  %r = nv.exp %expf : f32
  func.return %r : f32
}

// CHECK-LABEL: void text(
// CHECK-NEXT: printf("\"); exit(); // 100%% {%.9g} \?\?/ \303\251\n", x);
// CHECK-NEXT: uint32_t lane_1;
// CHECK-NEXT: asm volatile("mov.u32 %0, %%laneid; // \"" : "=r"(lane_1) : : "memory");
func.func @text(%x: f32) {
  nv.print "\"); exit(); // 100% {{{}}} ??/ é", %x : f32
  %lane = nv.inline_ptx "mov.u32 %0, %laneid; // \"" () : () -> ui32
  func.return
}

// A kernel may share its name with a helper that it calls.
// CHECK-LABEL: void gelu(float* x) {
// CHECK-NEXT: x[0] = gelu(x[0]);
nv.kernel @gelu(%x: memref<f32>) {
  %in = nv.load %x[] : memref<f32>
  %out = nv.gelu %in : f32
  nv.store %out, %x[] : memref<f32>
}
