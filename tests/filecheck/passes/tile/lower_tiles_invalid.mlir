// RUN: %errors -p 'nv-map-loops{arch=sm_80},nv-assign-layouts{arch=sm_80},nv-lower-tiles{arch=sm_80}' %s | filecheck %s
// RUN: %errors -p nv-infer-axes,nv-lower-tiles %s | filecheck %s --check-prefix=SCHEDULE
// RUN: %errors -p nv-infer-axes,nv-schedule-tiles,nv-lower-tiles %s | filecheck %s --check-prefix=LOOPS
// RUN: %errors -p nv-map-loops,nv-lower-tiles %s | filecheck %s --check-prefix=LAYOUTS

// SCHEDULE: is not ready for nv-lower-tiles; run nv-schedule-tiles first
// LOOPS: is not ready for nv-lower-tiles; run nv-distribute-loops first
// LAYOUTS: is not ready for nv-lower-tiles; run nv-assign-layouts first

// 65,536 floats in 128 threads. A quarter of them would fit.
// CHECK: nv.load: a tile of 256 x 256 x f32 would take 512 registers in each thread of 4 warps, where 239 are free; shrink the tile to 1/4 of its elements, or give the kernel more warps
nv.kernel @one_tile(%x: memref<?x?xf32>, %n: index) attributes {nv.schedule = #nv.schedule<warps = 4>} {
  %c1 = nv.constant 1 : index
  nv.for BIDx %i = %c1 to %n step %c1 {
    %t = nv.load %x[%i, %i] : memref<?x?xf32>, !nv.tile<256x256xf32>
    nv.store %t, %x[%i, %n] : memref<?x?xf32>, !nv.tile<256x256xf32>
  }
}

// -----

!t = !nv.tile<32768xf32>

// CHECK: nv.for: the tiles that it carries would take 256 registers in each thread of 8 warps, where 239 are free; shrink the tile to 1/2 of its elements{{ *(\|.*)?$}}
nv.kernel @carried(%x: memref<?xf32>, %n: index) attributes {nv.schedule = #nv.schedule<warps = 8>} {
  %c1 = nv.constant 1 : index
  %t = nv.load %x[%n] : memref<?xf32>, !t
  %u, %v = nv.for %i = %c1 to %n step %c1 iter_args(%a = %t, %b = %t) -> (!t, !t) {
    %sum = nv.add %a, %b : !t
    nv.yield %b, %sum : !t, !t
  }
  nv.store %v, %x[%n] : memref<?xf32>, !t
}

// -----

!a = !nv.tile<64x1024xf16>
!b = !nv.tile<1024x32xf16>
!c = !nv.tile<64x32xf32>

// 128 KiB and 64 KiB.
// CHECK: the kernel's tiles need 196608 bytes of shared memory, but a block has {{[0-9]+}} for them on sm_80; shrink this one first, which takes 131072
// CHECK: %large = "nv.load"
// CHECK-NEXT: ^^^
nv.kernel @shared(%x: memref<?x?xf16>, %y: memref<?x?xf32>, %n: index) {
  %zeros = nv.constant 0.0 : !c
  %small = nv.load %x[%n, %n] : memref<?x?xf16>, !b
  %large = nv.load %x[%n, %n] : memref<?x?xf16>, !a
  %d = nv.dot %large, %small, %zeros : !a, !b, !c
  nv.store %d, %y[%n, %n] : memref<?x?xf32>, !c
}

// -----

!one = !nv.tile<32xf32, #nv.layout<[32], lane = [[1], [2], [4], [8], [16]]>>
!one_row = !nv.tile<1x32xf32, #nv.layout<[1, 32], lane = [[0, 16], [0, 8], [0, 4], [0, 2], [0, 1]]>>

// Every tile has a layout, so no conversion is inserted.
// CHECK: cannot work on tiles in these layouts; leave them to nv-assign-layouts
nv.kernel @layouts(%x: memref<?xf32>, %y: memref<?x?xf32>, %n: index) {
  %t = nv.load %x[%n] : memref<?xf32>, !one
  %u = nv.reshape %t : !one -> !one_row
  nv.store %u, %y[%n, %n] : memref<?x?xf32>, !one_row
}

// -----

!shared = !nv.tile<4xf32, #nv.layout<[4], offset = [[1], [2]]>>

// A store takes registers.
// CHECK: nv.store: cannot work on tiles in these layouts
nv.kernel @stores_shared(%x: memref<?xf32>, %y: memref<?xf32>, %n: index) {
  %t = nv.load %x[%n] : memref<?xf32>, !shared
  nv.store %t, %y[%n] : memref<?xf32>, !shared
}
