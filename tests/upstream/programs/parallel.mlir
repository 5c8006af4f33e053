// Each function takes memrefs of the sizes in its types. A comment gives its launches, and how many
// temporaries reach memory.
!m = memref<37x150xf32>
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>

// 1 0
func.func @named_ops(%x: !m, %w: !m, %y: !m) {
  %t = memref.alloc() : !m
  linalg.abs ins(%x : !m) outs(%t : !m)
  linalg.sqrt ins(%t : !m) outs(%t : !m)
  linalg.div ins(%w, %t : !m, !m) outs(%t : !m)
  linalg.map { arith.minimumf } ins(%t, %x : !m, !m) outs(%y : !m)
  linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins(%y : !m) outs(%y : !m)
  return
}

// 1 0
func.func @transposed(%x: memref<5x37x50xf32>, %y: memref<50x5x37xf32>) {
  %t = memref.alloc() : memref<50x5x37xf32>
  linalg.transpose ins(%x : memref<5x37x50xf32>) outs(%t : memref<50x5x37xf32>) permutation = [2, 0, 1]
  linalg.add ins(%t, %y : memref<50x5x37xf32>, memref<50x5x37xf32>) outs(%y : memref<50x5x37xf32>)
  return
}

// 2 1
func.func @transposed_in_place(%x: memref<40x40xf32>) {
  %t = memref.alloc() : memref<40x40xf32>
  linalg.transpose ins(%x : memref<40x40xf32>) outs(%t : memref<40x40xf32>) permutation = [1, 0]
  linalg.sub ins(%t, %x : memref<40x40xf32>, memref<40x40xf32>) outs(%x : memref<40x40xf32>)
  return
}

// 1 0
func.func @kept_dimension(%x: !m, %y: !m) {
  %zero = arith.constant 0.0 : f32
  %sums = memref.alloc() : memref<37xf32>
  linalg.fill ins(%zero : f32) outs(%sums : memref<37xf32>)
  linalg.reduce { arith.addf } ins(%x : !m) outs(%sums : memref<37xf32>) dimensions = [1]
  %column = memref.expand_shape %sums [[0, 1]] output_shape [37, 1] : memref<37xf32> into memref<37x1xf32>
  linalg.generic {indexing_maps = [#all, affine_map<(r, c) -> (r, 0)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %column : !m, memref<37x1xf32>) outs(%y : !m) {
  ^bb0(%value: f32, %sum: f32, %old: f32):
    %gap = arith.subf %value, %sum : f32
    linalg.yield %gap : f32
  }
  return
}

// 1 0
func.func @two_sums_and_a_stored_input(%x: !m, %w: !m, %s: memref<37xf32>, %p: memref<37xf32>) {
  linalg.add ins(%x, %w : !m, !m) outs(%x : !m)
  linalg.reduce { arith.addf } ins(%x : !m) outs(%s : memref<37xf32>) dimensions = [1]
  linalg.reduce { arith.maxnumf } ins(%w : !m) outs(%p : memref<37xf32>) dimensions = [1]
  linalg.mul ins(%s, %p : memref<37xf32>, memref<37xf32>) outs(%p : memref<37xf32>)
  return
}

// 2 1
func.func @columns(%x: memref<600x70xf32>, %y: memref<600x70xf32>) {
  %zero = arith.constant 0.0 : f32
  %sums = memref.alloc() : memref<70xf32>
  linalg.fill ins(%zero : f32) outs(%sums : memref<70xf32>)
  linalg.reduce { arith.addf } ins(%x : memref<600x70xf32>) outs(%sums : memref<70xf32>) dimensions = [0]
  linalg.broadcast ins(%sums : memref<70xf32>) outs(%y : memref<600x70xf32>) dimensions = [0]
  linalg.sub ins(%x, %y : memref<600x70xf32>, memref<600x70xf32>) outs(%y : memref<600x70xf32>)
  return
}

// 1 0
func.func @middle(%x: memref<3x530x40xi32>, %y: memref<3x40xi32>) {
  linalg.reduce { arith.maxui } ins(%x : memref<3x530x40xi32>) outs(%y : memref<3x40xi32>) dimensions = [1]
  return
}

// 1 0
func.func @whole(%x: memref<9x5000xi32>, %total: memref<i32>) {
  linalg.reduce { arith.addi } ins(%x : memref<9x5000xi32>) outs(%total : memref<i32>) dimensions = [0, 1]
  linalg.mul ins(%total, %total : memref<i32>, memref<i32>) outs(%total : memref<i32>)
  return
}

// 1 0
func.func @product_and_epilogue(%a: memref<19x33xf32>, %b: memref<33x45xf32>, %c: memref<19x45xf32>) {
  %zero = arith.constant 0.0 : f32
  %t = memref.alloc() : memref<19x45xf32>
  linalg.fill ins(%zero : f32) outs(%t : memref<19x45xf32>)
  linalg.matmul ins(%a, %b : memref<19x33xf32>, memref<33x45xf32>) outs(%t : memref<19x45xf32>)
  linalg.max ins(%t, %c : memref<19x45xf32>, memref<19x45xf32>) outs(%c : memref<19x45xf32>)
  return
}

// 2 1
func.func @costly_before_a_product(%a: memref<19x33xf32>, %b: memref<33x45xf32>, %c: memref<19x45xf32>) {
  %t = memref.alloc() : memref<19x33xf32>
  linalg.tanh ins(%a : memref<19x33xf32>) outs(%t : memref<19x33xf32>)
  linalg.matmul ins(%t, %b : memref<19x33xf32>, memref<33x45xf32>) outs(%c : memref<19x45xf32>)
  return
}

// 1 0
func.func @matrix_by_vector(%a: !m, %v: memref<150xf32>, %y: memref<37xf32>) {
  linalg.matvec ins(%a, %v : !m, memref<150xf32>) outs(%y : memref<37xf32>)
  return
}

// 3 1
func.func @padded_window(%x: memref<20x30xf32>, %k: memref<5x5xf32>, %y: memref<20x30xf32>) {
  %zero = arith.constant 0.0 : f32
  %padded = memref.alloc() : memref<24x34xf32>
  linalg.fill ins(%zero : f32) outs(%padded : memref<24x34xf32>)
  %inner = memref.subview %padded[2, 2][20, 30][1, 1] : memref<24x34xf32> to memref<20x30xf32, strided<[34, 1], offset: 70>>
  memref.copy %x, %inner : memref<20x30xf32> to memref<20x30xf32, strided<[34, 1], offset: 70>>
  linalg.conv_2d ins(%padded, %k : memref<24x34xf32>, memref<5x5xf32>) outs(%y : memref<20x30xf32>)
  return
}

// 1 0
func.func @sliced(%x: memref<100xf32>, %y: memref<99xf32>) {
  %t = memref.alloc() : memref<100xf32>
  linalg.square ins(%x : memref<100xf32>) outs(%t : memref<100xf32>)
  %left = memref.subview %t[0][99][1] : memref<100xf32> to memref<99xf32, strided<[1]>>
  %right = memref.subview %t[1][99][1] : memref<100xf32> to memref<99xf32, strided<[1], offset: 1>>
  linalg.sub ins(%right, %left : memref<99xf32, strided<[1], offset: 1>>, memref<99xf32, strided<[1]>>) outs(%y : memref<99xf32>)
  return
}

// 1 0
func.func @reshaped(%x: !m, %y: memref<37x10xf32>) {
  %t = memref.alloc() : !m
  linalg.negf ins(%x : !m) outs(%t : !m)
  %groups = memref.expand_shape %t [[0], [1, 2]] output_shape [37, 10, 15] : !m into memref<37x10x15xf32>
  linalg.reduce { arith.addf } ins(%groups : memref<37x10x15xf32>) outs(%y : memref<37x10xf32>) dimensions = [2]
  return
}

// 1 0
func.func @unit_vectors(%x: memref<300x3xf32>) {
  %zero = arith.constant 0.0 : f32
  %norms = memref.alloc() : memref<300xf32>
  linalg.fill ins(%zero : f32) outs(%norms : memref<300xf32>)
  linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<300x3xf32>) outs(%norms : memref<300xf32>) {
  ^bb0(%value: f32, %sum: f32):
    %more = math.fma %value, %value, %sum : f32
    linalg.yield %more : f32
  }
  linalg.generic {indexing_maps = [#row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%norms : memref<300xf32>) outs(%x : memref<300x3xf32>) {
  ^bb0(%sum: f32, %value: f32):
    %length = math.sqrt %sum : f32
    %unit = arith.divf %value, %length : f32
    linalg.yield %unit : f32
  }
  return
}

// 1 0
func.func @argmax(%x: !m, %best: memref<37xf32>, %at: memref<37xindex>) {
  linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%best, %at : memref<37xf32>, memref<37xindex>) {
  ^bb0(%value: f32, %top: f32, %place: index):
    %c = linalg.index 1 : index
    %wins = arith.cmpf ogt, %value, %top : f32
    %new_top = arith.select %wins, %value, %top : f32
    %new_place = arith.select %wins, %c, %place : index
    linalg.yield %new_top, %new_place : f32, index
  }
  return
}

// 2 1
func.func @gathered(%x: memref<100xf32>, %y: memref<100xf32>) {
  %t = memref.alloc() : memref<100xf32>
  linalg.negf ins(%x : memref<100xf32>) outs(%t : memref<100xf32>)
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%y : memref<100xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %j = affine.apply affine_map<(i) -> (i * 37 mod 100)>(%i)
    %value = memref.load %t[%j] : memref<100xf32>
    linalg.yield %value : f32
  }
  return
}

// 1 0
func.func @running_sums(%x: memref<37x21xi32>) {
  %before = memref.subview %x[0, 0][37, 20][1, 1] : memref<37x21xi32> to memref<37x20xi32, strided<[21, 1]>>
  %after = memref.subview %x[0, 1][37, 20][1, 1] : memref<37x21xi32> to memref<37x20xi32, strided<[21, 1], offset: 1>>
  linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "reduction"]}
      ins(%before : memref<37x20xi32, strided<[21, 1]>>) outs(%after : memref<37x20xi32, strided<[21, 1], offset: 1>>) {
  ^bb0(%sum: i32, %value: i32):
    %more = arith.addi %sum, %value : i32
    linalg.yield %more : i32
  }
  return
}

func.func private @scale(%x: !m, %by: f32) {
  linalg.map outs(%x : !m) () { linalg.yield %by : f32 }
  return
}

// 1 0
func.func @called_twice(%x: !m, %y: !m, %factor: memref<f32>) {
  %two = arith.constant 2.0 : f32
  %t = memref.alloc() : !m
  func.call @scale(%t, %two) : (!m, f32) -> ()
  %other = memref.load %factor[] : memref<f32>
  func.call @scale(%y, %other) : (!m, f32) -> ()
  linalg.mul ins(%t, %x : !m, !m) outs(%t : !m)
  linalg.add ins(%t, %y : !m, !m) outs(%y : !m)
  return
}

// 2 0
func.func @nests(%x: memref<37x150xi32>, %y: memref<150x37xi32>, %total: memref<i32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %rows = arith.constant 37 : index
  %cols = arith.constant 150 : index
  %seven = arith.constant 7 : i32
  scf.parallel (%c, %r) = (%c1, %c0) to (%cols, %rows) step (%c3, %c1) {
    %value = memref.load %x[%r, %c] : memref<37x150xi32>
    memref.store %value, %y[%c, %r] : memref<150x37xi32>
  }
  %sum = scf.parallel (%c, %r) = (%c0, %c3) to (%cols, %rows) step (%c1, %c1) init(%seven) -> i32 {
    %value = memref.load %y[%c, %r] : memref<150x37xi32>
    scf.reduce(%value : i32) {
    ^bb0(%a: i32, %b: i32):
      %more = arith.addi %a, %b : i32
      scf.reduce.return %more : i32
    }
  }
  memref.store %sum, %total[] : memref<i32>
  return
}

// 1 0
func.func @affine_nest(%x: memref<37x150xi32>, %y: memref<37xi32>) {
  affine.parallel (%r) = (0) to (37) {
    %top = affine.parallel (%c) = (%r) to (min(150, %r + 100)) reduce ("addi") -> i32 {
      %value = affine.load %x[%r, %c] : memref<37x150xi32>
      affine.yield %value : i32
    }
    affine.store %top, %y[%r] : memref<37xi32>
  }
  return
}

// 1 0
func.func @tiled(%x: memref<64x48xf32>, %y: memref<48x64xf32>) {
  scf.forall (%r, %c) = (0, 0) to (64, 48) step (16, 16) {
    %from = memref.subview %x[%r, %c][16, 16][1, 1] : memref<64x48xf32> to memref<16x16xf32, strided<[48, 1], offset: ?>>
    %to = memref.subview %y[%c, %r][16, 16][1, 1] : memref<48x64xf32> to memref<16x16xf32, strided<[64, 1], offset: ?>>
    %tile = memref.alloc() : memref<16x16xf32>
    linalg.copy ins(%from : memref<16x16xf32, strided<[48, 1], offset: ?>>) outs(%tile : memref<16x16xf32>)
    linalg.transpose ins(%tile : memref<16x16xf32>) outs(%to : memref<16x16xf32, strided<[64, 1], offset: ?>>) permutation = [1, 0]
  } {mapping = [#gpu.block<y>, #gpu.block<x>]}
  return
}

// 1 1
func.func @time_steps(%x: memref<40x40xf32>) {
  %t = memref.alloc() : memref<40x40xf32>
  affine.for %step = 0 to 3 {
    linalg.transpose ins(%x : memref<40x40xf32>) outs(%t : memref<40x40xf32>) permutation = [1, 0]
    linalg.sub ins(%t, %x : memref<40x40xf32>, memref<40x40xf32>) outs(%x : memref<40x40xf32>)
  }
  return
}

func.func private @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}

func.func private @poke(%x: !m) {
  %one = arith.constant 1.0 : f32
  affine.store %one, %x[3, 4] : !m
  return
}

// 2 0
func.func @calls_keep_their_places(%x: !m, %y: !m) {
  %t = memref.alloc() : !m
  linalg.map ins(%x : !m) outs(%t : !m) (%value: f32) {
    %more = func.call @twice(%value) : (f32) -> f32
    linalg.yield %more : f32
  }
  linalg.negf ins(%t : !m) outs(%y : !m)
  func.call @poke(%y) : (!m) -> ()
  return
}

// 1 0
func.func @one_row(%x: memref<1x1000xf32>, %top: memref<1xf32>) {
  linalg.reduce { arith.maximumf } ins(%x : memref<1x1000xf32>) outs(%top : memref<1xf32>) dimensions = [1]
  linalg.broadcast ins(%top : memref<1xf32>) outs(%x : memref<1x1000xf32>) dimensions = [1]
  return
}

// 1 0
func.func @short_columns(%x: !m, %top: memref<150xf32>) {
  linalg.reduce { arith.maximumf } ins(%x : !m) outs(%top : memref<150xf32>) dimensions = [0]
  linalg.broadcast ins(%top : memref<150xf32>) outs(%x : !m) dimensions = [0]
  return
}

// 1 0
func.func @unread_indices(%x: !m, %top: memref<37xf32>) {
  %c0 = arith.constant 0 : index
  %at = memref.alloc() : memref<37xindex>
  linalg.fill ins(%c0 : index) outs(%at : memref<37xindex>)
  linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%top, %at : memref<37xf32>, memref<37xindex>) {
  ^bb0(%value: f32, %so_far: f32, %place: index):
    %c = linalg.index 1 : index
    %larger = arith.maximumf %value, %so_far : f32
    %wins = arith.cmpf ogt, %value, %so_far : f32
    %new_place = arith.select %wins, %c, %place : index
    linalg.yield %larger, %new_place : f32, index
  }
  linalg.broadcast ins(%top : memref<37xf32>) outs(%x : !m) dimensions = [1]
  return
}

// 1 0
func.func @unread_maximum(%x: !m, %at: memref<37xindex>) {
  %lowest = arith.constant -1.0e9 : f32
  %top = memref.alloc() : memref<37xf32>
  linalg.fill ins(%lowest : f32) outs(%top : memref<37xf32>)
  linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%top, %at : memref<37xf32>, memref<37xindex>) {
  ^bb0(%value: f32, %so_far: f32, %place: index):
    %c = linalg.index 1 : index
    %larger = arith.maximumf %value, %so_far : f32
    %wins = arith.cmpf ogt, %value, %so_far : f32
    %new_place = arith.select %wins, %c, %place : index
    linalg.yield %larger, %new_place : f32, index
  }
  return
}

// 1 0
func.func @fused_squares(%x: !m, %sums: memref<37xf32>) {
  linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%sums : memref<37xf32>) {
  ^bb0(%value: f32, %sum: f32):
    %more = math.fma %value, %value, %sum : f32
    linalg.yield %more : f32
  }
  linalg.broadcast ins(%sums : memref<37xf32>) outs(%x : !m) dimensions = [1]
  return
}

memref.global "private" constant @ones : memref<37x150xf32> = dense<1.5>

// 1 0
func.func @apart_but_alike(%x: !m, %y: !m) {
  %two = arith.constant 2.0 : f32
  %ones = memref.get_global @ones : !m
  linalg.fill ins(%two : f32) outs(%x : !m)
  linalg.copy ins(%ones : !m) outs(%y : !m)
  return
}

// 1 0
func.func @computed_places(%x: !m, %y: memref<5550xf32>) {
  linalg.generic {indexing_maps = [#all, affine_map<(r, c) -> (r + 37 * c)>], iterator_types = ["parallel", "parallel"]}
      ins(%x : !m) outs(%y : memref<5550xf32>) {
  ^bb0(%value: f32, %old: f32):
    linalg.yield %value : f32
  }
  return
}

// 1 0
func.func @linear_mapping(%y: memref<6x50xindex>) {
  %c7 = arith.constant 7 : index
  scf.forall (%r) in (6) {
    scf.forall (%a, %b) in (5, 10) {
      %c = affine.linearize_index [%a, %b] by (5, 10) : index
      %n = affine.apply affine_map<(r, c)[s] -> ((c - 20) * s + (c - 9) mod s + r ceildiv s)>(%r, %c)[%c7]
      %d:3 = affine.delinearize_index %n into (%c7, 3) : index, index, index
      %mixed = affine.apply affine_map<(a, b, c) -> (a * 10000 + b * 100 + c)>(%d#0, %d#1, %d#2)
      memref.store %mixed, %y[%r, %c] : memref<6x50xindex>
    } {mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>]}
  } {mapping = [#gpu.block<linear_dim_0>]}
  return
}
