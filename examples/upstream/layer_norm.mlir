// LayerNorm of each row, as eight linalg ops. They become one kernel, which needs no temporary.
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
#col = affine_map<(r, c) -> (c)>
#each = affine_map<(r) -> (r)>
!matrix = memref<?x?xf32>
!list = memref<?xf32>

func.func @layer_norm(%x: !matrix, %weight: !list, %bias: !list, %y: !matrix, %epsilon: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = memref.dim %x, %c0 : !matrix
  %cols = memref.dim %x, %c1 : !matrix
  %whole = arith.index_cast %cols : index to i64
  %count = arith.sitofp %whole : i64 to f32
  %mean = memref.alloc(%rows) : !list
  %scale = memref.alloc(%rows) : !list
  %centred = memref.alloc(%rows, %cols) : !matrix

  linalg.fill ins(%zero : f32) outs(%mean : !list)
  linalg.reduce ins(%x : !matrix) outs(%mean : !list) dimensions = [1]
    (%value: f32, %sum: f32) {
      %more = arith.addf %sum, %value : f32
      linalg.yield %more : f32
    }
  linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]} outs(%mean : !list) {
  ^bb0(%sum: f32):
    %average = arith.divf %sum, %count : f32
    linalg.yield %average : f32
  }
  linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %mean : !matrix, !list) outs(%centred : !matrix) {
  ^bb0(%value: f32, %average: f32, %old: f32):
    %gap = arith.subf %value, %average : f32
    linalg.yield %gap : f32
  }
  linalg.fill ins(%zero : f32) outs(%scale : !list)
  linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%centred : !matrix) outs(%scale : !list) {
  ^bb0(%gap: f32, %sum: f32):
    %square = arith.mulf %gap, %gap : f32
    %more = arith.addf %sum, %square : f32
    linalg.yield %more : f32
  }
  linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]} outs(%scale : !list) {
  ^bb0(%sum: f32):
    %variance = arith.divf %sum, %count : f32
    %padded = arith.addf %variance, %epsilon : f32
    %inverse = math.rsqrt %padded : f32
    linalg.yield %inverse : f32
  }
  linalg.generic {indexing_maps = [#all, #row, #col, #col, #all],
                  iterator_types = ["parallel", "parallel"]}
      ins(%centred, %scale, %weight, %bias : !matrix, !list, !list, !list) outs(%y : !matrix) {
  ^bb0(%gap: f32, %inverse: f32, %gain: f32, %shift: f32, %old: f32):
    %normal = arith.mulf %gap, %inverse : f32
    %scaled = arith.mulf %normal, %gain : f32
    %out = arith.addf %scaled, %shift : f32
    linalg.yield %out : f32
  }

  memref.dealloc %mean : !list
  memref.dealloc %scale : !list
  memref.dealloc %centred : !matrix
  func.return
}
