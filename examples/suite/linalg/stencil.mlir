// The seven-point Laplacian, as a sum of slices. u has a halo of one element on each side.
#all = affine_map<(i, j, k) -> (i, j, k)>
!field = tensor<?x?x?xf32>

func.func @stencil(%u: !field) -> !field {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %depth = tensor.dim %u, %c0 : !field
  %height = tensor.dim %u, %c1 : !field
  %width = tensor.dim %u, %c2 : !field
  %six = arith.constant 6.0 : f32
  %planes = arith.subi %depth, %c2 : index
  %rows = arith.subi %height, %c2 : index
  %cols = arith.subi %width, %c2 : index
  %below = tensor.extract_slice %u[0, 1, 1] [%planes, %rows, %cols] [1, 1, 1] : !field to !field
  %above = tensor.extract_slice %u[2, 1, 1] [%planes, %rows, %cols] [1, 1, 1] : !field to !field
  %north = tensor.extract_slice %u[1, 0, 1] [%planes, %rows, %cols] [1, 1, 1] : !field to !field
  %south = tensor.extract_slice %u[1, 2, 1] [%planes, %rows, %cols] [1, 1, 1] : !field to !field
  %west = tensor.extract_slice %u[1, 1, 0] [%planes, %rows, %cols] [1, 1, 1] : !field to !field
  %east = tensor.extract_slice %u[1, 1, 2] [%planes, %rows, %cols] [1, 1, 1] : !field to !field
  %centre = tensor.extract_slice %u[1, 1, 1] [%planes, %rows, %cols] [1, 1, 1] : !field to !field
  %empty = tensor.empty(%planes, %rows, %cols) : !field
  %two = linalg.add ins(%below, %above : !field, !field) outs(%empty : !field) -> !field
  %three = linalg.add ins(%two, %north : !field, !field) outs(%empty : !field) -> !field
  %four = linalg.add ins(%three, %south : !field, !field) outs(%empty : !field) -> !field
  %five = linalg.add ins(%four, %west : !field, !field) outs(%empty : !field) -> !field
  %around = linalg.add ins(%five, %east : !field, !field) outs(%empty : !field) -> !field
  %out = linalg.generic {indexing_maps = [#all, #all, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%around, %centre : !field, !field) outs(%empty : !field) {
  ^bb0(%sum: f32, %in: f32, %old: f32):
    %own = arith.mulf %in, %six : f32
    %value = arith.subf %sum, %own : f32
    linalg.yield %value : f32
  } -> !field
  return %out : !field
}
