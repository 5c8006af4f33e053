// The sum of x.
!list = tensor<?xf32>
!scalar = tensor<f32>

func.func @sum_all(%x: !list) -> !scalar {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !scalar
  %start = linalg.fill ins(%zero : f32) outs(%empty : !scalar) -> !scalar
  %total = linalg.reduce ins(%x : !list) outs(%start : !scalar) dimensions = [0]
    (%value: f32, %so_far: f32) {
      %next = arith.addf %so_far, %value : f32
      linalg.yield %next : f32
    }
  return %total : !scalar
}
