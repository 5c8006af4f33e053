// RUN: %errors -p nv-widen-tile-copies %s | filecheck %s

!rows = memref<?x?xf16>
!tile = memref<8x32xf16, #nv.memory<shared>>
!padded = memref<8x32xf16, strided<[33, 1]>, #nv.memory<shared>>

// The copy has barriers of its own.
// CHECK-LABEL: @row_by_row
// CHECK: %tile = nv.alloc
// CHECK-NOT: nv.barrier
// CHECK: nv.row_copy inside %x to %tile[]
// CHECK: %[[ROW:\w+]] = nv.load %table[
// CHECK: nv.yield %{{\w+}}, %[[ROW]],
// CHECK-NOT: nv.barrier
// CHECK-NOT: nv.for
nv.kernel @row_by_row(%x: !rows, %table: memref<?xindex>)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c8 = nv.constant 8 : index
  %c32 = nv.constant 32 : index
  %tile = nv.alloc : !tile
  nv.barrier
  nv.for TIDx %r = %c0 to %c8 step %c1 {
    %i = nv.load %table[%r] : memref<?xindex>
    nv.for %c = %c0 to %c32 step %c1 {
      %v = nv.load %x[%i, %c] : !rows
      nv.store %v, %tile[%r, %c] : !tile
    }
  }
  nv.barrier
}

// No chunk is aligned in the first tile. The second is transposed. Only some threads copy the third.
// CHECK-LABEL: @left_alone
// CHECK-NOT: nv.row_copy
// CHECK: nv.store %{{\w+}}, %padded[
// CHECK-NOT: nv.row_copy
nv.kernel @left_alone(%x: !rows)
    attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<TIDy>,
                nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDz>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c8 = nv.constant 8 : index
  %c32 = nv.constant 32 : index
  %padded = nv.alloc : !padded
  %tile = nv.alloc : !tile
  nv.for TIDx %r = %c0 to %c8 step %c1 {
    nv.for %c = %c0 to %c32 step %c1 {
      %v = nv.load %x[%r, %c] : !rows
      nv.store %v, %padded[%r, %c] : !padded
    }
  }
  nv.for TIDx %r = %c0 to %c8 step %c1 {
    nv.for %c = %c0 to %c32 step %c1 {
      %v = nv.load %x[%c, %r] : !rows
      nv.store %v, %tile[%r, %c] : !tile
    }
  }
  %y = nv.id TIDy
  %is_first = nv.eq %y, %c0 : index
  nv.if %is_first {
    nv.for TIDx %r = %c0 to %c8 step %c1 {
      nv.for %c = %c0 to %c32 step %c1 {
        %v = nv.load %x[%r, %c] : !rows
        nv.store %v, %tile[%r, %c] : !tile
      }
    }
  }
}

// -----

// CHECK: nv.kernel: is not ready for nv-widen-tile-copies; run nv-infer-axes first
nv.kernel @k(%n: index) {
  nv.for TIDx %i = %n to %n step %n {}
}
