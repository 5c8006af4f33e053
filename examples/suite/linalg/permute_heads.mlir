// From (batch, token, head, feature) to (batch, head, token, feature).
!array = tensor<?x?x?x128xbf16>

func.func @permute_heads(%x: !array) -> !array {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %x, %c0 : !array
  %tokens = tensor.dim %x, %c1 : !array
  %heads = tensor.dim %x, %c2 : !array
  %empty = tensor.empty(%batch, %heads, %tokens) : !array
  %y = linalg.transpose ins(%x : !array) outs(%empty : !array) permutation = [0, 2, 1, 3]
  return %y : !array
}
