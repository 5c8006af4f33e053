// RUN: xdsl-opt -p nv-plan-buffers,nv-plan-buffers %s | filecheck %s

!row = memref<256xf32>

// The third takes the first's bytes. The result is an allocation of its own.
// CHECK-LABEL: nv.host @chain
// CHECK-NEXT: %[[A:.*]] = nv.constant 0 : index
// CHECK-NEXT: %[[B:.*]] = nv.constant 1024 : index
// CHECK-NEXT: %[[C:.*]] = nv.constant 0 : index
// CHECK-NEXT: %temporaries = nv.host.alloc -> memref<2048xi8>
// CHECK-NEXT: %a = nv.host.view %temporaries, %[[A]]
// CHECK-NEXT: %b = nv.host.view %temporaries, %[[B]]
// CHECK-NEXT: %c = nv.host.view %temporaries, %[[C]]
// CHECK-NEXT: %result = nv.host.alloc
nv.host @chain(%x: !row) -> !row {
  %a = nv.host.alloc -> !row
  %b = nv.host.alloc -> !row
  %c = nv.host.alloc -> !row
  %result = nv.host.alloc -> !row
  nv.host.copy %x, %a : !row, !row
  nv.host.copy %a, %b : !row, !row
  nv.host.copy %b, %c : !row, !row
  nv.host.copy %c, %result : !row, !row
  nv.host.return %result : !row
}

// The next iteration reads %a again, so %b cannot have its bytes.
// CHECK-LABEL: nv.host @back_edge
// CHECK: nv.host.alloc -> memref<2048xi8>
nv.host @back_edge(%x: !row, %n: index) {
  %a = nv.host.alloc -> !row
  nv.host.copy %x, %a : !row, !row
  nv.for %t = %n to %n step %n {
    nv.host.copy %a, %x : !row, !row
    %b = nv.host.alloc -> !row
    nv.host.copy %x, %b : !row, !row
  }
  nv.host.return
}

// A size that the arguments give is planned. One that is read from the device is not.
// CHECK-LABEL: nv.host @dynamic
// CHECK: %temporaries = nv.host.alloc %{{.*}} : index -> memref<?xi8>
// CHECK-NEXT: %a = nv.host.view
// CHECK-NEXT: %b = nv.host.view
// CHECK: %c = nv.host.alloc %count
nv.host @dynamic(%n: index, %counts: memref<index>) {
  %a = nv.host.alloc %n : index -> memref<?xf32>
  %b = nv.host.alloc %n : index -> memref<?xf32>
  nv.host.copy %a, %b : memref<?xf32>, memref<?xf32>
  %count = nv.load %counts[] : memref<index>
  %c = nv.host.alloc %count : index -> memref<?xf32>
  nv.host.print %c : memref<?xf32>
  nv.host.return
}
