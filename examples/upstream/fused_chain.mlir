// y = max(x * scale[row] + bias[column], 0) + residual, as seven named ops and one kernel.
!matrix = memref<?x?xf32>
!list = memref<?xf32>

func.func @fused_chain(%x: !matrix, %scale: !list, %bias: !list, %residual: !matrix, %y: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = memref.dim %x, %c0 : !matrix
  %cols = memref.dim %x, %c1 : !matrix
  %other = memref.alloc(%rows, %cols) : !matrix

  linalg.broadcast ins(%scale : !list) outs(%other : !matrix) dimensions = [1]
  linalg.mul ins(%x, %other : !matrix, !matrix) outs(%y : !matrix)
  linalg.broadcast ins(%bias : !list) outs(%other : !matrix) dimensions = [0]
  linalg.add ins(%y, %other : !matrix, !matrix) outs(%y : !matrix)
  linalg.fill ins(%zero : f32) outs(%other : !matrix)
  linalg.max ins(%y, %other : !matrix, !matrix) outs(%y : !matrix)
  linalg.add ins(%y, %residual : !matrix, !matrix) outs(%y : !matrix)

  memref.dealloc %other : !matrix
  func.return
}
