// y = x transposed.
!matrix = tensor<?x?xf32>

func.func @transpose(%x: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : !matrix
  %cols = tensor.dim %x, %c1 : !matrix
  %empty = tensor.empty(%cols, %rows) : !matrix
  %y = linalg.transpose ins(%x : !matrix) outs(%empty : !matrix) permutation = [1, 0]
  return %y : !matrix
}
