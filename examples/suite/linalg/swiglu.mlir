// y = silu(gate) * up.
#all = affine_map<(r, c) -> (r, c)>
!matrix = tensor<?x?xbf16>
!wide = tensor<?x?xf32>

func.func @swiglu(%gate: !matrix, %up: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %gate, %c0 : !matrix
  %cols = tensor.dim %gate, %c1 : !matrix
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty(%rows, %cols) : !matrix
  %wide = tensor.empty(%rows, %cols) : !wide
  %gates = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%gate : !matrix) outs(%wide : !wide) {
  ^bb0(%in: bf16, %old: f32):
    %value = arith.extf %in : bf16 to f32
    linalg.yield %value : f32
  } -> !wide
  %ups = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%up : !matrix) outs(%wide : !wide) {
  ^bb0(%in: bf16, %old: f32):
    %value = arith.extf %in : bf16 to f32
    linalg.yield %value : f32
  } -> !wide
  %active = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%gates : !wide) outs(%wide : !wide) {
  ^bb0(%in: f32, %old: f32):
    %negated = arith.negf %in : f32
    %exp = math.exp %negated : f32
    %divisor = arith.addf %exp, %one : f32
    %silu = arith.divf %in, %divisor : f32
    linalg.yield %silu : f32
  } -> !wide
  %product = linalg.mul ins(%active, %ups : !wide, !wide) outs(%wide : !wide) -> !wide
  %y = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%product : !wide) outs(%empty : !matrix) {
  ^bb0(%in: f32, %old: bf16):
    %out = arith.truncf %in : f32 to bf16
    linalg.yield %out : bf16
  } -> !matrix
  return %y : !matrix
}
