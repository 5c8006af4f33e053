// Softmax of each row, computed in f32.
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
!matrix = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!list = tensor<?xf32>

func.func @softmax(%x: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : !matrix
  %cols = tensor.dim %x, %c1 : !matrix
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %wide = tensor.empty(%rows, %cols) : !wide
  %list = tensor.empty(%rows) : !list
  %values = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : !matrix) outs(%wide : !wide) {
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
  %shares = linalg.generic {indexing_maps = [#all, #row, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%weights, %total : !wide, !list) outs(%wide : !wide) {
  ^bb0(%weight: f32, %sum: f32, %old: f32):
    %share = arith.divf %weight, %sum : f32
    linalg.yield %share : f32
  } -> !wide
  %empty = tensor.empty(%rows, %cols) : !matrix
  %y = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%shares : !wide) outs(%empty : !matrix) {
  ^bb0(%in: f32, %old: bf16):
    %out = arith.truncf %in : f32 to bf16
    linalg.yield %out : bf16
  } -> !matrix
  return %y : !matrix
}
