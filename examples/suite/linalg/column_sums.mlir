// sums[c] = the sum over r of x[r, c].
!matrix = tensor<?x?xf32>
!list = tensor<?xf32>

func.func @column_sums(%x: !matrix) -> !list {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %cols = tensor.dim %x, %c1 : !matrix
  %list = tensor.empty(%cols) : !list
  %zeros = linalg.fill ins(%zero : f32) outs(%list : !list) -> !list
  %sums = linalg.reduce ins(%x : !matrix) outs(%zeros : !list) dimensions = [0]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  return %sums : !list
}
