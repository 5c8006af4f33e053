// RUN: %errors %s | filecheck %s

// CHECK: nv.host.alloc: belongs in an nv.host, not in nv.kernel
nv.kernel @k() {
  %x = nv.host.alloc -> memref<4xf32>
}

// -----

// CHECK: nv.host.alloc: needs 1 sizes, not 0
nv.host @f() {
  %x = nv.host.alloc -> memref<?xf32>
  nv.host.return
}

// -----

// CHECK: nv.host: must end in an nv.host.return of (f32)
nv.host @f(%n: i32) -> f32 {
  nv.host.return %n : i32
}

// -----

// CHECK: nv.host.return: needs a row-major memref
nv.host @f(%x: memref<4xf32, strided<[2]>>) -> memref<4xf32, strided<[2]>> {
  nv.host.return %x : memref<4xf32, strided<[2]>>
}

// -----

// CHECK: nv.host.view: cannot see f32 as i32; only i8 can be
nv.host @f(%x: memref<4xf32>, %n: index) {
  %y = nv.host.view %x, %n : memref<4xf32>, index -> memref<4xi32>
  nv.host.return
}

// -----

// CHECK: nv.launch: needs a shape of the form grid(_, _, _) block(_, _, _) shared(_)
nv.host @f(%n: i64) {
  nv.launch @k() grid(%n)
  nv.host.return
}

// -----

// CHECK: nv.global: needs 8 bytes in hexadecimal for memref<2xf32>
nv.global @g : memref<2xf32> = "00"

// -----

// CHECK: nv.host.option: the option must be grid.x
nv.host @f() {
  %n = nv.host.option "warps" -> i64
  nv.host.return
}
