// Causal attention over arrays of [heads, length, 64]. It becomes one launch, with no temporary.
#square = affine_map<(h, i, j) -> (h, i, j)>
!heads = tensor<8x?x64xf16>
!wide = tensor<8x?x64xf32>
!turned = tensor<8x64x?xf16>
!scores = tensor<8x?x?xf32>
!weights = tensor<8x?x?xf16>

func.func @main(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.125 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %queries = tensor.dim %q, %c1 : !heads
  %keys = tensor.dim %k, %c1 : !heads
  %turned = tensor.empty(%keys) : !turned
  %square = tensor.empty(%queries, %keys) : !scores
  %wide = tensor.empty(%queries) : !wide

  %kt = linalg.transpose ins(%k : !heads) outs(%turned : !turned) permutation = [0, 2, 1]
  %no_products = linalg.fill ins(%zero : f32) outs(%square : !scores) -> !scores
  %products = linalg.batch_matmul ins(%q, %kt : !heads, !turned) outs(%no_products : !scores) -> !scores
  %scores = linalg.generic {indexing_maps = [#square, #square],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%products : !scores) outs(%square : !scores) {
  ^bb0(%product: f32, %old: f32):
    %i = linalg.index 1 : index
    %j = linalg.index 2 : index
    %is_seen = arith.cmpi sle, %j, %i : index
    %scaled = arith.mulf %product, %scale : f32
    %score = arith.select %is_seen, %scaled, %hidden : f32
    linalg.yield %score : f32
  } -> !scores
  %exact = linalg.softmax dimension(2) ins(%scores : !scores) outs(%square : !scores) -> !scores
  %weights = arith.truncf %exact : !scores to !weights
  %no_sums = linalg.fill ins(%zero : f32) outs(%wide : !wide) -> !wide
  %sums = linalg.batch_matmul ins(%weights, %v : !weights, !heads) outs(%no_sums : !wide) -> !wide
  %result = arith.truncf %sums : !wide to !heads
  return %result : !heads
}
