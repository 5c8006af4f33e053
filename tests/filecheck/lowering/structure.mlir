// RUN: xdsl-opt -t cuda %s | filecheck %s
// RUN: xdsl-nv build %s -o %t.cubin
// RUN: xdsl-nv build %s --arch sm_80 --index-bits 32 -o %t.cubin

!pair = !nv.struct<"Pair", key: i32, value: vector<2xf16>>

// CHECK: struct Pair {
// CHECK-NEXT: int key;
// CHECK-NEXT: Array<__half, 2, 2> value;
// CHECK: static_assert(sizeof(float4) == 16 && alignof(float4) == 16,

// Carried values are assigned as if all at once.
// CHECK-LABEL: swapped(
// CHECK: const auto next_y = x;
// CHECK-NEXT: x = y;
// CHECK-NEXT: y = next_y;
func.func @swapped(%a: f32, %b: f32, %n: index) -> (f32, f32) {
  %c1 = nv.constant 1 : index
  %0, %1 = nv.for %i = %c1 to %n step %c1 iter_args(%x = %a, %y = %b) -> (f32, f32) {
    nv.yield %y, %x : f32, f32
  }
  func.return %0, %1 : f32, f32
}

// The call might wait for another thread's write, which __restrict__ would rule out.
// CHECK-LABEL: void strided(
// CHECK-NEXT: float* x,
// CHECK-NEXT: nvfuser_index_t x_size0,
// CHECK-NEXT: nvfuser_index_t x_stride0,
// CHECK: results = swapped(
// CHECK: x[i * x_stride0 + i * 2] =
nv.kernel @strided(%x: memref<?x4xf32, strided<[?, 2]>> {nv.restrict}, %i: index, %a: f32, %b: f32) {
  %0, %1 = func.call @swapped(%a, %b, %i) : (f32, f32, index) -> (f32, f32)
  nv.store %1, %x[%i, %i] : memref<?x4xf32, strided<[?, 2]>>
}

// CHECK-LABEL: void __launch_bounds__(128, 2) aggregates(
// CHECK: changed.key = key;
// CHECK: *(&pairs[0] + i) = changed;
nv.kernel @aggregates(%pairs: memref<4x!pair>, %key: i32, %i: index,
                      %blob: !nv.opaque<"float4", 16>, %blobs: memref<!nv.opaque<"float4", 16>>)
    launch_bounds(128, 2) {
  %c0 = nv.constant 0 : index
  %pair = nv.load %pairs[%i] : memref<4x!pair>
  %changed = nv.insert %key, %pair[key] : !pair
  %first = nv.address %pairs[%c0] : memref<4x!pair>
  %place = nv.offset %first, %i : !nv.ptr<!pair>
  nv.assign %changed, %place : !nv.ptr<!pair>
  nv.store %blob, %blobs[] : memref<!nv.opaque<"float4", 16>>
}

// CHECK-LABEL: void dynamic_shared(
// CHECK-NEXT: extern __shared__ __align__(128) uint8_t shared_bytes_128[];
// CHECK-NEXT: rest_size0 = (dynamicSharedBytes() - 65536) / 4;
// CHECK-NEXT: float* const rest = (float*)(shared_bytes_128 + 65536);
// CHECK-NEXT: __half* const stages = (__half*)(shared_bytes_128 + 0);
nv.kernel @dynamic_shared(%i: index) {
  %rest = nv.alloc dynamic : memref<?xf32, #nv.memory<shared>>
  %stages = nv.alloc dynamic align(128) : memref<4x8192xf16, #nv.memory<shared>>
  %n = nv.dim %rest, 0 : memref<?xf32, #nv.memory<shared>>
  %x = nv.load %stages[%i, %i] : memref<4x8192xf16, #nv.memory<shared>>
  nv.print %n, %x : index, f16
}

// On sm_80, ptxas crashes if a kernel's parameter reaches mbarrier.test_wait directly.
// CHECK-LABEL: void state_from_the_host(
// CHECK-NEXT: mbarrier::wait(barrier, state);
nv.kernel @state_from_the_host(%barrier: !nv.smem_address, %state: ui64) {
  nv.mbarrier_wait %barrier, %state : !nv.smem_address, ui64
}

// CHECK-LABEL: void unread_values(
// CHECK-NEXT: maybe_unused]] float same = x;
// CHECK: maybe_unused]] uint32_t time;
nv.kernel @unread_values(%n: index, %m: index, %x: f32) {
  %0 = nv.for %i = %n to %m step %n iter_args(%same = %x) -> (f32) {
    nv.barrier
    nv.yield %same : f32
  }
  %time = nv.inline_ptx "mov.u32 %0, %clock;" () : () -> ui32
}

// A wide alignment pads only its own buffer, so this fits 48 KiB.
// CHECK-LABEL: void tile_and_barriers(
nv.kernel @tile_and_barriers(%i: index) {
  %a = nv.alloc : memref<1xui64, #nv.memory<shared>>
  %tile = nv.alloc align(1024) : memref<47104xi8, #nv.memory<shared>>
  %b = nv.alloc : memref<1xui64, #nv.memory<shared>>
  %c = nv.alloc : memref<1xui64, #nv.memory<shared>>
  %0 = nv.smem_address %a[%i] : memref<1xui64, #nv.memory<shared>>
  %1 = nv.smem_address %tile[%i] : memref<47104xi8, #nv.memory<shared>>
  %2 = nv.smem_address %b[%i] : memref<1xui64, #nv.memory<shared>>
  %3 = nv.smem_address %c[%i] : memref<1xui64, #nv.memory<shared>>
  nv.print %0, %1, %2, %3 : !nv.smem_address, !nv.smem_address, !nv.smem_address, !nv.smem_address
}

!any = memref<?x?xf32, strided<[?, 1]>>

func.func @corner(%m: !any, %i: index) -> f32 {
  %x = nv.load %m[%i, %i] : !any
  func.return %x : f32
}

// CHECK-LABEL: void forgets_sizes(
// CHECK-NEXT: const float* x,
// CHECK: corner(x, x_size0, (nvfuser_index_t)32, (nvfuser_index_t)32, i)
nv.kernel @forgets_sizes(%x: memref<?x32xf32>, %i: index) {
  %any = nv.buffer_cast %x : memref<?x32xf32> to !any
  %r = func.call @corner(%any, %i) : (!any, index) -> f32
}
