// RUN: xdsl-opt -p nv-raise-contractions %s | filecheck %s
// RUN: xdsl-opt -p 'nv-raise-contractions{tf32=true}' %s | filecheck %s --check-prefix=TF32

!x = memref<256x200xf16>
!w = memref<512x208xf16>
!y = memref<256x512xf32>

// x ends where K does, and so clips itself. w goes on, and is transposed.
// CHECK-LABEL: @matmul
// CHECK: nv.for BIDy %top
// CHECK: nv.for BIDx %left
// CHECK: nv.for %k
// CHECK-NEXT: %[[A:.*]] = nv.load %x[%top, %k] : memref<256x200xf16>, !nv.tile<64x64xf16>
// CHECK-NEXT: nv.load %w[%left, %k]
// CHECK-NEXT: nv.transpose
// CHECK: %[[B:.*]] = nv.where
// CHECK-NEXT: nv.dot %[[A]], %[[B]]
// CHECK: nv.relu %sums : !nv.tile<64x64xf32>
// CHECK-NEXT: nv.store %{{.*}}, %y[%top, %left] : memref
nv.kernel @matmul(%x: !x, %w: !w, %y: !y) attributes {nv.private} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.constant 256 : index
  %columns = nv.constant 512 : index
  %depth = nv.constant 200 : index
  %zero = nv.constant 0.0 : f32
  nv.for BIDx %m = %c0 to %rows step %c1 {
    nv.for TIDx %n = %c0 to %columns step %c1 {
      %sum = nv.for %j = %c0 to %depth step %c1 iter_args(%so_far = %zero) -> (f32) {
        %a = nv.load %x[%m, %j] : !x
        %b = nv.load %w[%n, %j] : !w
        %wide_a = nv.cast %a : f16 to f32
        %wide_b = nv.cast %b : f16 to f32
        %product = nv.mul %wide_a, %wide_b : f32
        %more = nv.add %so_far, %product : f32
        nv.yield %more : f32
      } {nv.any_order}
      %result = nv.relu %sum : f32
      nv.store %result, %y[%m, %n] : !y
    }
  }
}

// The sum so far enters the product.
// CHECK-LABEL: @recurrence
// CHECK-NOT: nv.tile
nv.kernel @recurrence(%x: !y, %y: !y) attributes {nv.private} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %side = nv.constant 256 : index
  %one = nv.constant 1.0 : f32
  nv.for BIDx %m = %c0 to %side step %c1 {
    nv.for TIDx %n = %c0 to %side step %c1 {
      %sum = nv.for %j = %c0 to %side step %c1 iter_args(%so_far = %one) -> (f32) {
        %a = nv.load %x[%m, %j] : !y
        %b = nv.load %x[%j, %n] : !y
        %scaled = nv.mul %a, %so_far : f32
        %product = nv.mul %scaled, %b : f32
        %more = nv.add %so_far, %product : f32
        nv.yield %more : f32
      } {nv.any_order}
      nv.store %sum, %y[%m, %n] : !y
    }
  }
}

// Its callers may choose its block.
// CHECK-LABEL: @public
// CHECK-NOT: nv.tile
nv.kernel @public(%x: !y, %y: !y) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %side = nv.constant 256 : index
  %zero = nv.constant 0.0 : f32
  nv.for BIDx %m = %c0 to %side step %c1 {
    nv.for TIDx %n = %c0 to %side step %c1 {
      %sum = nv.for %j = %c0 to %side step %c1 iter_args(%so_far = %zero) -> (f32) {
        %a = nv.load %x[%m, %j] : !y
        %b = nv.load %x[%j, %n] : !y
        %product = nv.mul %a, %b : f32
        %more = nv.add %so_far, %product : f32
        nv.yield %more : f32
      } {nv.any_order}
      nv.store %sum, %y[%m, %n] : !y
    }
  }
}

// Its sum is to be made in the order in which it is written.
// CHECK-LABEL: @in_order
// CHECK-NOT: nv.tile
nv.kernel @in_order(%x: !y, %y: !y) attributes {nv.private} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %side = nv.constant 256 : index
  %zero = nv.constant 0.0 : f32
  nv.for BIDx %m = %c0 to %side step %c1 {
    nv.for TIDx %n = %c0 to %side step %c1 {
      %sum = nv.for %j = %c0 to %side step %c1 iter_args(%so_far = %zero) -> (f32) {
        %a = nv.load %x[%m, %j] : !y
        %b = nv.load %x[%j, %n] : !y
        %product = nv.mul %a, %b : f32
        %more = nv.add %so_far, %product : f32
        nv.yield %more : f32
      }
      nv.store %sum, %y[%m, %n] : !y
    }
  }
}

// A tile of 64 rows lies within one of x's matrices, and K is split as pinned.
// CHECK-LABEL: @split(
// CHECK-SAME: %partials: memref<2x512x64xf32> {nv.restrict}
// CHECK-SAME: #nv.schedule<tile = [64, 64, 32], split = 2>
// CHECK: nv.for BIDz %part
// CHECK: nv.for %k = %begin to %end
// CHECK: nv.load %x[{{.*}}, %k] : memref<4x128x256xf32>, !nv.tile<64x32xf32>
// CHECK: nv.dot %
// CHECK: nv.store %sums, %partials[%part, %top, %left]
// CHECK-LABEL: @split_join(
// CHECK: nv.load %partials
// CHECK: nv.relu
// CHECK-LABEL: nv.host @splits
// CHECK-NEXT: %partials = nv.host.alloc
// CHECK-NEXT: nv.launch @split(%x, %w, %y, %partials)
// CHECK-NEXT: nv.launch @split_join(%x, %w, %y, %partials)
// TF32-LABEL: @matmul
// TF32-NOT: tf32
// TF32-LABEL: @split(
// TF32: nv.dot tf32
nv.kernel @split(%x: memref<4x128x256xf32>, %w: memref<256x64xf32>, %y: memref<512x64xf32>)
    attributes {nv.private, nv.schedule = #nv.schedule<tile = [64, 64, 32], split = 2>} {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c128 = nv.constant 128 : index
  %rows = nv.constant 512 : index
  %columns = nv.constant 64 : index
  %depth = nv.constant 256 : index
  %zero = nv.constant 0.0 : f32
  nv.for BIDx %m = %c0 to %rows step %c1 {
    %matrix = nv.div %m, %c128 : index
    %row = nv.mod %m, %c128 : index
    nv.for TIDx %n = %c0 to %columns step %c1 {
      %sum = nv.for %j = %c0 to %depth step %c1 iter_args(%so_far = %zero) -> (f32) {
        %a = nv.load %x[%matrix, %row, %j] : memref<4x128x256xf32>
        %b = nv.load %w[%j, %n] : memref<256x64xf32>
        %more = nv.fma %a, %b, %so_far : f32
        nv.yield %more : f32
      } {nv.any_order}
      %result = nv.relu %sum : f32
      nv.store %result, %y[%m, %n] : memref<512x64xf32>
    }
  }
}

nv.host @splits(%x: memref<4x128x256xf32>, %w: memref<256x64xf32>, %y: memref<512x64xf32>) {
  nv.launch @split(%x, %w, %y) : memref<4x128x256xf32>, memref<256x64xf32>, memref<512x64xf32>
  nv.host.return
}
