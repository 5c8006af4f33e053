// The column of each row's largest value. As in NumPy, a NaN is the largest, and the first wins.
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
!matrix = tensor<?x?xf32>
!list = tensor<?xf32>
!places = tensor<?xi32>

func.func @argmax(%x: !matrix) -> !places {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : !matrix
  %lowest = arith.constant 0xFF800000 : f32
  %first = arith.constant 0 : i32
  %list = tensor.empty(%rows) : !list
  %places = tensor.empty(%rows) : !places
  %lowests = linalg.fill ins(%lowest : f32) outs(%list : !list) -> !list
  %firsts = linalg.fill ins(%first : i32) outs(%places : !places) -> !places
  %largest, %found = linalg.generic {indexing_maps = [#all, #row, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : !matrix) outs(%lowests, %firsts : !list, !places) {
  ^bb0(%value: f32, %best: f32, %at: i32):
    %c = linalg.index 1 : index
    %here = arith.index_cast %c : index to i32
    %greater = arith.cmpf ogt, %best, %value : f32
    %is_nan = arith.cmpf une, %best, %best : f32
    %keeps_value = arith.ori %greater, %is_nan : i1
    %equal = arith.cmpf oeq, %best, %value : f32
    %earlier = arith.cmpi slt, %at, %here : i32
    %wins_tie = arith.andi %equal, %earlier : i1
    %keeps_place = arith.ori %keeps_value, %wins_tie : i1
    %kept = arith.select %keeps_value, %best, %value : f32
    %place = arith.select %keeps_place, %at, %here : i32
    linalg.yield %kept, %place : f32, i32
  } -> (!list, !places)
  return %found : !places
}
