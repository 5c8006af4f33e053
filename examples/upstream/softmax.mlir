// Softmax of each row, as eight linalg ops. They become one kernel, which needs no temporary.
#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
#each = affine_map<(r) -> (r)>
!wide = memref<?x?xf32>

func.func @softmax(%x: memref<?x?xbf16>, %y: memref<?x?xbf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %rows = memref.dim %x, %c0 : memref<?x?xbf16>
  %cols = memref.dim %x, %c1 : memref<?x?xbf16>
  %values = memref.alloc(%rows, %cols) : !wide
  %weights = memref.alloc(%rows, %cols) : !wide
  %largest = memref.alloc(%rows) : memref<?xf32>
  %total = memref.alloc(%rows) : memref<?xf32>

  linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<?x?xbf16>) outs(%values : !wide) {
  ^bb0(%in: bf16, %old: f32):
    %value = arith.extf %in : bf16 to f32
    linalg.yield %value : f32
  }
  linalg.fill ins(%lowest : f32) outs(%largest : memref<?xf32>)
  linalg.reduce ins(%values : !wide) outs(%largest : memref<?xf32>) dimensions = [1]
    (%value: f32, %so_far: f32) {
      %larger = arith.maximumf %so_far, %value : f32
      linalg.yield %larger : f32
    }
  linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%values, %largest : !wide, memref<?xf32>) outs(%weights : !wide) {
  ^bb0(%value: f32, %top: f32, %old: f32):
    %shifted = arith.subf %value, %top : f32
    %weight = math.exp %shifted : f32
    linalg.yield %weight : f32
  }
  linalg.fill ins(%zero : f32) outs(%total : memref<?xf32>)
  linalg.reduce ins(%weights : !wide) outs(%total : memref<?xf32>) dimensions = [1]
    (%weight: f32, %sum: f32) {
      %more = arith.addf %sum, %weight : f32
      linalg.yield %more : f32
    }
  linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]}
      outs(%total : memref<?xf32>) {
  ^bb0(%sum: f32):
    %scale = arith.divf %one, %sum : f32
    linalg.yield %scale : f32
  }
  linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%weights, %total : !wide, memref<?xf32>) outs(%y : memref<?x?xbf16>) {
  ^bb0(%weight: f32, %scale: f32, %old: bf16):
    %share = arith.mulf %weight, %scale : f32
    %out = arith.truncf %share : f32 to bf16
    linalg.yield %out : bf16
  }

  memref.dealloc %values : !wide
  memref.dealloc %weights : !wide
  memref.dealloc %largest : memref<?xf32>
  memref.dealloc %total : memref<?xf32>
  func.return
}
