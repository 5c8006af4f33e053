// Rotary embedding: elements i and i + 64 of each head turn by the angle of the token's position.
#all = affine_map<(t, h, i) -> (t, h, i)>
#angle = affine_map<(t, h, i) -> (t, i)>
#token = affine_map<(t, i) -> (t)>
#pair = affine_map<(t, i) -> (t, i)>
!heads = tensor<?x?x128xbf16>
!half = tensor<?x?x64xbf16>
!table = tensor<?x64xf32>

func.func @rope(%x: !heads, %position: tensor<?xi32>, %cos: !table, %sin: !table) -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tokens = tensor.dim %x, %c0 : !heads
  %heads = tensor.dim %x, %c1 : !heads
  %angles = tensor.empty(%tokens) : !table
  %cosines = linalg.generic {indexing_maps = [#token, #pair],
      iterator_types = ["parallel", "parallel"]}
      ins(%position : tensor<?xi32>) outs(%angles : !table) {
  ^bb0(%place: i32, %old: f32):
    %p = arith.index_cast %place : i32 to index
    %i = linalg.index 1 : index
    %entry = tensor.extract %cos[%p, %i] : !table
    linalg.yield %entry : f32
  } -> !table
  %sines = linalg.generic {indexing_maps = [#token, #pair],
      iterator_types = ["parallel", "parallel"]}
      ins(%position : tensor<?xi32>) outs(%angles : !table) {
  ^bb0(%place: i32, %old: f32):
    %p = arith.index_cast %place : i32 to index
    %i = linalg.index 1 : index
    %entry = tensor.extract %sin[%p, %i] : !table
    linalg.yield %entry : f32
  } -> !table
  %first = tensor.extract_slice %x[0, 0, 0] [%tokens, %heads, 64] [1, 1, 1] : !heads to !half
  %second = tensor.extract_slice %x[0, 0, 64] [%tokens, %heads, 64] [1, 1, 1] : !heads to !half
  %empty = tensor.empty(%tokens, %heads) : !half
  %low = linalg.generic {indexing_maps = [#all, #all, #angle, #angle, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%first, %second, %cosines, %sines : !half, !half, !table, !table) outs(%empty : !half) {
  ^bb0(%own_in: bf16, %other_in: bf16, %c: f32, %s: f32, %old: bf16):
    %own = arith.extf %own_in : bf16 to f32
    %other = arith.extf %other_in : bf16 to f32
    %along = arith.mulf %own, %c : f32
    %across = arith.mulf %other, %s : f32
    %turned = arith.subf %along, %across : f32
    %out = arith.truncf %turned : f32 to bf16
    linalg.yield %out : bf16
  } -> !half
  %high = linalg.generic {indexing_maps = [#all, #all, #angle, #angle, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%second, %first, %cosines, %sines : !half, !half, !table, !table) outs(%empty : !half) {
  ^bb0(%own_in: bf16, %other_in: bf16, %c: f32, %s: f32, %old: bf16):
    %own = arith.extf %own_in : bf16 to f32
    %other = arith.extf %other_in : bf16 to f32
    %along = arith.mulf %own, %c : f32
    %across = arith.mulf %other, %s : f32
    %turned = arith.addf %along, %across : f32
    %out = arith.truncf %turned : f32 to bf16
    linalg.yield %out : bf16
  } -> !half
  %y = tensor.concat dim(2) %low, %high : (!half, !half) -> !heads
  return %y : !heads
}
