// y = gelu(x + bias).
#all = affine_map<(r, c) -> (r, c)>
#col = affine_map<(r, c) -> (c)>
!matrix = tensor<?x?xbf16>

func.func @bias_gelu(%x: !matrix, %bias: tensor<?xbf16>) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : !matrix
  %cols = tensor.dim %x, %c1 : !matrix
  %half = arith.constant 0.5 : f32
  %one = arith.constant 1.0 : f32
  %root_half = arith.constant 0.707106769 : f32
  %empty = tensor.empty(%rows, %cols) : !matrix
  %sum = linalg.generic {indexing_maps = [#all, #col, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %bias : !matrix, tensor<?xbf16>) outs(%empty : !matrix) {
  ^bb0(%in: bf16, %offset: bf16, %old: bf16):
    %both = arith.addf %in, %offset : bf16
    linalg.yield %both : bf16
  } -> !matrix
  %y = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%sum : !matrix) outs(%empty : !matrix) {
  ^bb0(%in: bf16, %old: bf16):
    %value = arith.extf %in : bf16 to f32
    %scaled = arith.mulf %value, %root_half : f32
    %erf = math.erf %scaled : f32
    %twice = arith.addf %erf, %one : f32
    %halved = arith.mulf %value, %half : f32
    %gelu = arith.mulf %halved, %twice : f32
    %out = arith.truncf %gelu : f32 to bf16
    linalg.yield %out : bf16
  } -> !matrix
  return %y : !matrix
}
