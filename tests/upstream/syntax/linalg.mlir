// test_named_ops.py writes out the other named ops.
#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#traits = {indexing_maps = [#id, #row], iterator_types = ["parallel", "reduction"], doc = "rows"}
#a = affine_map<(m, n, k) -> (k, m)>
#b = affine_map<(m, n, k) -> (k, n)>
#c = affine_map<(m, n, k) -> (m, n)>
!t = tensor<4x4xf32>
!m = memref<4x4xf32>

func.func private @g(f32) -> f32

func.func @f(%t: !t, %m: !m, %v: tensor<4xf32>, %w: memref<4xf32>, %q: tensor<4x4xi8>, %f: f32) {
  linalg.generic #traits ins(%m : !m) outs(%w : memref<4xf32>) attrs = {note} {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  }
  %0:2 = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]} outs(%t, %t : !t, !t) {
  ^bb0(%x: f32, %y: f32):
    %i = linalg.index 1 : index
    linalg.yield %y, %x : f32, f32
  } -> (!t, !t)
  %1 = linalg.map { arith.subf {fastmath = #arith.fastmath<fast>} } ins(%t, %0#1 : !t, !t) outs(%t : !t)
  linalg.map { func.call {callee = @g} } ins(%m : !m) outs(%m : !m)
  linalg.map outs(%m : !m) () { linalg.yield %f : f32 }
  %2 = linalg.map ins(%q : tensor<4x4xi8>) outs(%t : !t) (%x: i8) {
    %y = arith.uitofp %x : i8 to f32
    %z = arith.negf %y : f32
    linalg.yield %z : f32
  }
  %3 = linalg.reduce { arith.subf } ins(%t : !t) outs(%v : tensor<4xf32>) dimensions = [0]
  linalg.reduce ins(%m, %m : !m, !m) outs(%w, %w : memref<4xf32>, memref<4xf32>) dimensions = [1] {note}
    (%p: f32, %r: f32, %x: f32, %y: f32) { linalg.yield %p, %y : f32, f32 }
  %4 = linalg.transpose ins(%t : !t) outs(%1 : !t) permutation = [1, 0]
  linalg.broadcast ins(%w : memref<4xf32>) outs(%m : !m) dimensions = [0]
  %5 = linalg.fill ins(%f : f32) outs(%t : !t) -> !t
  %6 = linalg.softmax dimension(1) ins(%t : !t) outs(%1 : !t) -> !t
  linalg.softmax dimension(0) ins(%m : !m) outs(%m : !m)
  %7 = linalg.matmul indexing_maps = [#a, #b, #c] {cast = #linalg.type_fn<cast_unsigned>}
    ins(%q, %q : tensor<4x4xi8>, tensor<4x4xi8>) outs(%t : !t) -> !t
  %8 = linalg.contract indexing_maps = [#a, #b, #c] ins(%t, %q : !t, tensor<4x4xi8>) outs(%t : !t) -> !t
  %9 = linalg.elementwise kind=#linalg.elementwise_kind<exp> indexing_maps = [#row, #id]
    ins(%v : tensor<4xf32>) outs(%t : !t) -> !t
  linalg.elementwise kind=#linalg.elementwise_kind<max_signed> ins(%m, %m : !m, !m) outs(%m : !m)
  %three = arith.constant 3 : index
  %tiles = tensor.empty(%three, %three) : tensor<2x?x?x2xf32>
  %10 = linalg.pack %t padding_value(%f : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1]
    inner_tiles = [%three, 2] into %tiles {note} : !t -> tensor<2x?x?x2xf32>
  %11 = linalg.unpack %10 outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [%three, 2]
    into %t : tensor<2x?x?x2xf32> -> !t
  %column = tensor.empty() : tensor<1x4xf32>
  %12 = linalg.pack %v inner_dims_pos = [0] inner_tiles = [4] into %column : tensor<4xf32> -> tensor<1x4xf32>
  return
}
