// RUN: xdsl-opt -t cuda %s | filecheck %s
// RUN: xdsl-opt -p 'lower-nv-to-cuda{fold=false}' -t cuda %s | filecheck %s --check-prefix KEPT

// CHECK-LABEL: float merged(
// CHECK-NEXT: const float a = x * 6.0f;
// CHECK-NEXT: return a + a;
// KEPT-LABEL: float merged(
// KEPT: two * three
func.func @merged(%x: f32) -> f32 {
  %two = nv.constant 2.0 : f32
  %three = nv.constant 3.0 : f32
  %0 = nv.mul %two, %three : f32
  %1 = nv.mul %three, %two : f32
  %a = nv.mul %x, %0 : f32
  %b = nv.mul %x, %1 : f32
  %sum = nv.add %a, %b : f32
  func.return %sum : f32
}

// CHECK-LABEL: void divisions(
// CHECK: y[t >> 5] = t & 31;
// CHECK: quotient((uint64_t)(t), (uint64_t)(n))
// CHECK-NEXT: = any / 32;
nv.kernel @divisions(%y: memref<?xindex>, %any: index) {
  %t = nv.id TIDx
  %n = nv.dim %y, 0 : memref<?xindex>
  %c32 = nv.constant 32 : index
  %warp = nv.div %t, %c32 : index
  %lane = nv.mod %t, %c32 : index
  nv.store %lane, %y[%warp] : memref<?xindex>
  %share = nv.div %t, %n : index
  nv.store %share, %y[%t] : memref<?xindex>
  %signed = nv.div %any, %c32 : index
  nv.store %signed, %y[%t] : memref<?xindex>
}
