#each = affine_map<(i) -> (i)>
!row = tensor<?xf32>

func.func @several.results(%x: tensor<8xf32>)
    -> (tensor<2x4xf32>, tensor<8xf32>, tensor<2x4xf32>, index, f32) {
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %sum = arith.addf %x, %x : tensor<8xf32>
  %folded = tensor.expand_shape %sum [[0, 1]] output_shape [2, 4] : tensor<8xf32> into tensor<2x4xf32>
  %last = tensor.extract %x[%c7] : tensor<8xf32>
  return %folded, %x, %folded, %c8, %last
    : tensor<2x4xf32>, tensor<8xf32>, tensor<2x4xf32>, index, f32
}

func.func @rotate(%x: !row, %steps: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : !row
  %rest = arith.subi %n, %c1 : index
  %rotated = scf.for %t = %c0 to %steps step %c1 iter_args(%now = %x) -> !row {
    %head = tensor.extract_slice %now[0] [1] [1] : !row to tensor<1xf32>
    %tail = tensor.extract_slice %now[1] [%rest] [1] : !row to !row
    %next = tensor.concat dim(0) %tail, %head : (!row, tensor<1xf32>) -> !row
    scf.yield %next : !row
  }
  return %rotated : !row
}

func.func @halve_until_small(%x: tensor<8xf32>) -> (tensor<8xf32>, i32) {
  %none = arith.constant 0 : i32
  %step = arith.constant 1 : i32
  %one = arith.constant 1.0 : f32
  %zero = arith.constant dense<0.0> : tensor<f32>
  %halves = arith.constant dense<0.5> : tensor<8xf32>
  %end:2 = scf.while (%now = %x, %count = %none) : (tensor<8xf32>, i32) -> (tensor<8xf32>, i32) {
    %total = linalg.reduce { arith.addf } ins(%now : tensor<8xf32>) outs(%zero : tensor<f32>) dimensions = [0]
    %sum = tensor.extract %total[] : tensor<f32>
    %is_large = arith.cmpf ogt, %sum, %one : f32
    scf.condition(%is_large) %now, %count : tensor<8xf32>, i32
  } do {
  ^bb0(%now: tensor<8xf32>, %count: i32):
    %next = arith.mulf %now, %halves : tensor<8xf32>
    %more = arith.addi %count, %step : i32
    scf.yield %next, %more : tensor<8xf32>, i32
  }
  return %end#0, %end#1 : tensor<8xf32>, i32
}

memref.global "private" @total : memref<2xf32> = dense<[10.0, 20.0]>

func.func @accumulate(%x: memref<2xf32>) -> memref<2xf32> {
  %total = memref.get_global @total : memref<2xf32>
  linalg.add ins(%total, %x : memref<2xf32>, memref<2xf32>) outs(%total : memref<2xf32>)
  return %total : memref<2xf32>
}

func.func @checked(%x: memref<?xf32>, %y: memref<?xf32>, %z: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  linalg.copy ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  gpu.wait
  %n = memref.dim %x, %c0 : memref<?xf32>
  %is_enough = arith.cmpi sge, %n, %c2 : index
  cf.assert %is_enough, "needs two elements"
  linalg.copy ins(%y : memref<?xf32>) outs(%z : memref<?xf32>)
  return
}

func.func @gather(%table: tensor<8xf32>, %at: tensor<2xi64>) -> tensor<2xf32> {
  %c8 = arith.constant 8 : i64
  %empty = tensor.empty() : tensor<2xf32>
  %found = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%at : tensor<2xi64>) outs(%empty : tensor<2xf32>) {
  ^bb0(%i: i64, %unused: f32):
    %is_inside = arith.cmpi ult, %i, %c8 : i64
    cf.assert %is_inside, "index is too large"
    %index = arith.index_cast %i : i64 to index
    %value = tensor.extract %table[%index] : tensor<8xf32>
    linalg.yield %value : f32
  } -> tensor<2xf32>
  return %found : tensor<2xf32>
}
