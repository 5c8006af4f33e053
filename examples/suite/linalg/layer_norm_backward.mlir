// The gradients of LayerNorm, from each row's saved mean and reciprocal deviation.
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
#col = affine_map<(r, c) -> (c)>
#each = affine_map<(r) -> (r)>
!matrix = tensor<?x?xf32>
!list = tensor<?xf32>

func.func @layer_norm_backward(%dy: !matrix, %x: !matrix, %weight: !list, %mean: !list,
                               %rstd: !list) -> (!matrix, !list, !list) {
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
  %centred = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %mean : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.subf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %units = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%centred, %rstd : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.mulf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %g = linalg.generic {indexing_maps = [#all, #col, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%dy, %weight : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.mulf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %gu = linalg.mul ins(%g, %units : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  %plain = linalg.reduce ins(%g : !matrix) outs(%zeros : !list) dimensions = [1]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  %weighted = linalg.reduce ins(%gu : !matrix) outs(%zeros : !list) dimensions = [1]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  %shift = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%plain : !list) outs(%list : !list) {
  ^bb0(%in: f32, %old: f32):
    %average = arith.divf %in, %count : f32
    linalg.yield %average : f32
  } -> !list
  %slope = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%weighted : !list) outs(%list : !list) {
  ^bb0(%in: f32, %old: f32):
    %average = arith.divf %in, %count : f32
    linalg.yield %average : f32
  } -> !list
  %along = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%units, %slope : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.mulf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %fitted = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%along, %shift : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.addf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %rest = linalg.sub ins(%g, %fitted : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  %dx = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%rest, %rstd : !matrix, !list) outs(%empty : !matrix) {
  ^bb0(%in: f32, %other: f32, %old: f32):
    %out = arith.mulf %in, %other : f32
    linalg.yield %out : f32
  } -> !matrix
  %columns = tensor.empty(%cols) : !list
  %column_zeros = linalg.fill ins(%zero : f32) outs(%columns : !list) -> !list
  %products = linalg.mul ins(%dy, %units : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  %dweight = linalg.reduce ins(%products : !matrix) outs(%column_zeros : !list) dimensions = [0]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  %dbias = linalg.reduce ins(%dy : !matrix) outs(%column_zeros : !list) dimensions = [0]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  return %dx, %dweight, %dbias : !matrix, !list, !list
}
