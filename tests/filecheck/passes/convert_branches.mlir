// RUN: xdsl-opt -p convert-to-nv %s | filecheck %s

// CHECK-LABEL: @diamond
// CHECK-NEXT: %{{.*}} = nv.if %c -> (f32) {
// CHECK-NEXT:   nv.neg
// CHECK-NEXT:   nv.yield
// CHECK-NEXT: } else {
// CHECK-NEXT:   nv.yield %x
// CHECK-NEXT: }
// CHECK-NEXT: func.return
func.func @diamond(%c: i1, %x: f32) -> f32 {
  cf.cond_br %c, ^negate, ^end(%x : f32)
^negate:
  %y = arith.negf %x : f32
  cf.br ^end(%y : f32)
^end(%z: f32):
  func.return %z : f32
}

// The buffer and the bound are only passed along, so the loop carries neither.
// CHECK-LABEL: @counted
// CHECK: nv.while ([[I:%\w+]] = %{{\w+}}) : (i32) -> (i32) {
// CHECK-NEXT: %more = nv.lt [[I]], %n
// CHECK-NEXT: nv.condition(%more) [[I]]
// CHECK-NOT: nv.if
// CHECK: nv.store %{{.*}}, %x[]
// CHECK-NOT: nv.if
// CHECK: func.return
func.func @counted(%x: memref<i32>, %n: i32) {
  %one = arith.constant 1 : i32
  cf.br ^test(%one, %n, %x : i32, i32, memref<i32>)
^test(%i: i32, %bound: i32, %buffer: memref<i32>):
  %more = arith.cmpi slt, %i, %bound : i32
  cf.cond_br %more, ^body, ^end
^body:
  memref.store %i, %buffer[] : memref<i32>
  %next = arith.addi %i, %one : i32
  cf.br ^test(%next, %bound, %buffer : i32, i32, memref<i32>)
^end:
  func.return
}

// CHECK-LABEL: @endless
// CHECK: nv.while
// CHECK: func.return %{{.*}} : f32
func.func @endless() -> f32 {
  cf.br ^again
^again:
  cf.br ^again
}

// The host's branches stay.
// CHECK-LABEL: @host
// CHECK-NEXT: cf.br
func.func @host() {
  cf.br ^call
^call:
  func.call @elsewhere() : () -> ()
  func.return
}
func.func private @elsewhere()
