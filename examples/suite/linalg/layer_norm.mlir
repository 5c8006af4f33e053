// LayerNorm of each row.
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
#col = affine_map<(r, c) -> (c)>
#each = affine_map<(r) -> (r)>
!matrix = tensor<?x?xf32>
!list = tensor<?xf32>

func.func @layer_norm(%x: !matrix, %weight: !list, %bias: !list, %epsilon: f32) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : !matrix
  %cols = tensor.dim %x, %c1 : !matrix
  %zero = arith.constant 0.0 : f32
  %whole = arith.index_cast %cols : index to i64
  %count = arith.sitofp %whole : i64 to f32
  %empty = tensor.empty(%rows, %cols) : !matrix
  %list = tensor.empty(%rows) : !list
  %zeros = linalg.fill ins(%zero : f32) outs(%list : !list) -> !list
  %total = linalg.reduce ins(%x : !matrix) outs(%zeros : !list) dimensions = [1]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  %mean = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%total : !list) outs(%list : !list) {
  ^bb0(%in: f32, %old: f32):
    %average = arith.divf %in, %count : f32
    linalg.yield %average : f32
  } -> !list
  %centred = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %mean : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.subf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %squares = linalg.mul ins(%centred, %centred : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  %spread = linalg.reduce ins(%squares : !matrix) outs(%zeros : !list) dimensions = [1]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  %rstd = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%spread : !list) outs(%list : !list) {
  ^bb0(%in: f32, %old: f32):
    %average = arith.divf %in, %count : f32
    %padded = arith.addf %average, %epsilon : f32
    %inverse = math.rsqrt %padded : f32
    linalg.yield %inverse : f32
  } -> !list
  %units = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%centred, %rstd : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.mulf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %scaled = linalg.generic {indexing_maps = [#all, #col, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%units, %weight : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.mulf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %y = linalg.generic {indexing_maps = [#all, #col, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%scaled, %bias : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.addf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  return %y : !matrix
}
