// sum = x + residual, and y = sum / sqrt(mean(sum * sum) + epsilon) * weight, for each row.
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
#col = affine_map<(r, c) -> (c)>
#each = affine_map<(r) -> (r)>
!matrix = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!list = tensor<?xf32>

func.func @residual_rms_norm(%x: !matrix, %residual: !matrix, %weight: tensor<?xbf16>,
                             %epsilon: f32) -> (!matrix, !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : !matrix
  %cols = tensor.dim %x, %c1 : !matrix
  %zero = arith.constant 0.0 : f32
  %whole = arith.index_cast %cols : index to i64
  %count = arith.sitofp %whole : i64 to f32
  %empty = tensor.empty(%rows, %cols) : !matrix
  %wide = tensor.empty(%rows, %cols) : !wide
  %list = tensor.empty(%rows) : !list
  %sum = linalg.add ins(%x, %residual : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  %values = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%sum : !matrix) outs(%wide : !wide) {
  ^bb0(%in: bf16, %old: f32):
    %value = arith.extf %in : bf16 to f32
    linalg.yield %value : f32
  } -> !wide
  %squares = linalg.mul ins(%values, %values : !wide, !wide) outs(%wide : !wide) -> !wide
  %zeros = linalg.fill ins(%zero : f32) outs(%list : !list) -> !list
  %total = linalg.reduce ins(%squares : !wide) outs(%zeros : !list) dimensions = [1]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  %scale = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%total : !list) outs(%list : !list) {
  ^bb0(%in: f32, %old: f32):
    %average = arith.divf %in, %count : f32
    %padded = arith.addf %average, %epsilon : f32
    %inverse = math.rsqrt %padded : f32
    linalg.yield %inverse : f32
  } -> !list
  %units = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%values, %scale : !wide, !list) outs(%wide : !wide) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.mulf %in, %other : f32
    linalg.yield %out : f32
  } -> !wide
  %y = linalg.generic {indexing_maps = [#all, #col, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%units, %weight : !wide, tensor<?xbf16>) outs(%empty : !matrix) {
  ^bb0(%unit: f32, %gain_in: bf16, %old: bf16):
    %gain = arith.extf %gain_in : bf16 to f32
    %scaled = arith.mulf %unit, %gain : f32
    %out = arith.truncf %scaled : f32 to bf16
    linalg.yield %out : bf16
  } -> !matrix
  return %sum, %y : !matrix, !matrix
}
