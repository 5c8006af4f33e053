// loss[r] = log(the sum of exp(logits[r])) - logits[r, target[r]].
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
#each = affine_map<(r) -> (r)>
!matrix = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!list = tensor<?xf32>

func.func @cross_entropy(%logits: !matrix, %target: tensor<?xi32>) -> !list {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %logits, %c0 : !matrix
  %cols = tensor.dim %logits, %c1 : !matrix
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %wide = tensor.empty(%rows, %cols) : !wide
  %list = tensor.empty(%rows) : !list
  %values = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%logits : !matrix) outs(%wide : !wide) {
  ^bb0(%in: bf16, %old: f32):
    %value = arith.extf %in : bf16 to f32
    linalg.yield %value : f32
  } -> !wide
  %lowests = linalg.fill ins(%lowest : f32) outs(%list : !list) -> !list
  %largest = linalg.reduce ins(%values : !wide) outs(%lowests : !list) dimensions = [1]
    (%value: f32, %so_far: f32) {
      %next = arith.maximumf %so_far, %value : f32
      linalg.yield %next : f32
    }
  %weights = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%values, %largest : !wide, !list) outs(%wide : !wide) {
  ^bb0(%in: f32, %top: f32, %old: f32):
    %shifted = arith.subf %in, %top : f32
    %weight = math.exp %shifted : f32
    linalg.yield %weight : f32
  } -> !wide
  %zeros = linalg.fill ins(%zero : f32) outs(%list : !list) -> !list
  %total = linalg.reduce ins(%weights : !wide) outs(%zeros : !list) dimensions = [1]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  %loss = linalg.generic {indexing_maps = [#each, #each, #each, #each],
      iterator_types = ["parallel"]}
      ins(%target, %largest, %total : tensor<?xi32>, !list, !list) outs(%list : !list) {
  ^bb0(%class: i32, %top: f32, %sum: f32, %old: f32):
    %r = linalg.index 0 : index
    %column = arith.index_cast %class : i32 to index
    %chosen_in = tensor.extract %logits[%r, %column] : !matrix
    %chosen = arith.extf %chosen_in : bf16 to f32
    %log = math.log %sum : f32
    %gap = arith.subf %top, %chosen : f32
    %out = arith.addf %log, %gap : f32
    linalg.yield %out : f32
  } -> !list
  return %loss : !list
}
