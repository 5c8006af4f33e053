// Views by offset and strides. Each function is run in one thread, beside MLIR's own lowering.
!in = memref<4x6xi32>
!any = memref<?x?xi32, strided<[?, ?], offset: ?>>

func.func @reinterpreted(%x: !in, %a: memref<2x3xi32>, %b: memref<3x4xi32>, %c: memref<2x2xi32>) {
  %c2 = arith.constant 2 : index
  %c7 = arith.constant 7 : index
  %tile = memref.reinterpret_cast %x to offset: [7], sizes: [2, 3], strides: [12, 2]
      : !in to memref<2x3xi32, strided<[12, 2], offset: 7>>
  linalg.copy ins(%tile : memref<2x3xi32, strided<[12, 2], offset: 7>>) outs(%a : memref<2x3xi32>)
  // The offset counts from the buffer, and not from the tile. Its rows cross the buffer's.
  %across = memref.reinterpret_cast %tile to offset: [3], sizes: [3, 4], strides: [5, 1]
      : memref<2x3xi32, strided<[12, 2], offset: 7>> to memref<3x4xi32, strided<[5, 1], offset: 3>>
  linalg.copy ins(%across : memref<3x4xi32, strided<[5, 1], offset: 3>>) outs(%b : memref<3x4xi32>)
  %later = arith.addi %c7, %c2 : index
  %moved = memref.reinterpret_cast %x to offset: [%later], sizes: [%c2, %c2], strides: [%c2, %c7]
      : !in to !any
  linalg.copy ins(%moved : !any) outs(%c : memref<2x2xi32>)
  return
}

func.func @metadata(%x: !in, %y: memref<3x2xi32>, %numbers: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %part = memref.subview %x[%c1, %c1] [%c2, %c3] [%c2, %c2] : !in to !any
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part
      : !any -> memref<i32>, index, index, index, index, index
  memref.store %offset, %numbers[%c0] : memref<4xindex>
  memref.store %sizes#1, %numbers[%c1] : memref<4xindex>
  memref.store %strides#0, %numbers[%c2] : memref<4xindex>
  memref.store %strides#1, %numbers[%c3] : memref<4xindex>
  %turned = memref.reinterpret_cast %base to offset: [%offset], sizes: [%sizes#1, %sizes#0],
      strides: [%strides#1, %strides#0] : memref<i32> to !any
  linalg.copy ins(%turned : !any) outs(%y : memref<3x2xi32>)
  return
}

func.func @reshaped(%x: memref<2x3x4xi32>, %a: memref<4x2x3xi32>, %b: memref<3x8xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %turned = memref.transpose %x (i, j, k) -> (k, i, j)
      : memref<2x3x4xi32> to memref<4x2x3xi32, strided<[1, 12, 4]>>
  linalg.copy ins(%turned : memref<4x2x3xi32, strided<[1, 12, 4]>>) outs(%a : memref<4x2x3xi32>)
  %shape = memref.alloca() : memref<2xindex>
  memref.store %c3, %shape[%c0] : memref<2xindex>
  memref.store %c8, %shape[%c1] : memref<2xindex>
  %unranked = memref.cast %x : memref<2x3x4xi32> to memref<*xi32>
  %again = memref.cast %unranked : memref<*xi32> to memref<?x3x?xi32>
  %flat = memref.reshape %again(%shape) : (memref<?x3x?xi32>, memref<2xindex>) -> memref<?x?xi32>
  linalg.copy ins(%flat : memref<?x?xi32>) outs(%b : memref<3x8xi32>)
  return
}

func.func @bytes(%x: memref<2x3xf32>, %y: memref<4xf32>, %z: memref<2xf32>) {
  %c8 = arith.constant 8 : index
  %c12 = arith.constant 12 : index
  %bytes = memref.alloca() : memref<32xi8>
  %matrix = memref.view %bytes[%c8][] : memref<32xi8> to memref<2x3xf32>
  %row = memref.view %bytes[%c12][] : memref<32xi8> to memref<4xf32>
  linalg.copy ins(%x : memref<2x3xf32>) outs(%matrix : memref<2x3xf32>)
  linalg.copy ins(%row : memref<4xf32>) outs(%y : memref<4xf32>)
  // The offset counts from the view.
  %end = memref.reinterpret_cast %row to offset: [2], sizes: [2], strides: [1]
      : memref<4xf32> to memref<2xf32, strided<[1], offset: 2>>
  linalg.copy ins(%end : memref<2xf32, strided<[1], offset: 2>>) outs(%z : memref<2xf32>)
  return
}
