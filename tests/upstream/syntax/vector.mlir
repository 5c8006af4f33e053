#matmul = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @values(%v: vector<4xf32>, %w: vector<4x4xf32>, %f: f32, %i: index, %n: i32, %m: vector<4xi1>) {
  %0 = vector.bitcast %v : vector<4xf32> to vector<8xf16>
  %1 = vector.shape_cast %w : vector<4x4xf32> to vector<16xf32>
  %2 = vector.broadcast %f : f32 to vector<f32>
  %3 = vector.splat %f : vector<2x4xf32>
  %4 = vector.step : vector<4xindex>
  %5 = vector.from_elements %f, %f : vector<2x1xf32>
  %6:4 = vector.to_elements %v : vector<4xf32>
  %7 = vector.constant_mask [1, 2] : vector<2x4xi1>
  %8 = vector.create_mask %i, %i : vector<2x4xi1>
  %9 = vector.fma %v, %v, %v : vector<4xf32>
  %10 = vector.extract %w[%i, 1] : f32 from vector<4x4xf32>
  %11 = vector.insert %v, %w[2] : vector<4xf32> into vector<4x4xf32>
  %12 = vector.extractelement %v[%n : i32] : vector<4xf32>
  %13 = vector.insertelement %f, %2[] : vector<f32>
  %14 = vector.extract_strided_slice %w {offsets = [1], sizes = [2], strides = [1]} : vector<4x4xf32> to vector<2x4xf32>
  %15 = vector.insert_strided_slice %14, %w {offsets = [1, 0], strides = [1, 1]} : vector<2x4xf32> into vector<4x4xf32>
  %16 = vector.interleave %v, %v : vector<4xf32> -> vector<8xf32>
  %17:2 = vector.deinterleave %v : vector<4xf32> -> vector<2xf32>
  %18 = vector.shuffle %w, %14 [5, 0, 1] : vector<4x4xf32>, vector<2x4xf32>
  %19 = vector.transpose %14, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %20 = vector.reduction <add>, %v, %f fastmath<reassoc> : vector<4xf32> into f32
  %21 = vector.multi_reduction <maximumf>, %w, %v [1] : vector<4x4xf32> to vector<4xf32>
  %22:2 = vector.scan <mul>, %w, %v {inclusive = true, reduction_dim = 0 : i64} : vector<4x4xf32>, vector<4xf32>
  %23 = vector.outerproduct %v, %17#1 : vector<4xf32>, vector<2xf32>
  %24 = vector.outerproduct %v, %f, %v {kind = #vector.kind<minnumf>} : vector<4xf32>, f32
  %25 = vector.contract #matmul %w, %w, %w : vector<4x4xf32>, vector<4x4xf32> into vector<4x4xf32>
  %26 = vector.mask %m { vector.reduction <mul>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32
  vector.print %w : vector<4x4xf32>
  vector.print %f : f32 punctuation <no_punctuation>
  vector.print punctuation <open>
  vector.print str "text\n"
  %27 = vector.shuffle %2, %2 [0, 1] : vector<f32>, vector<f32>
  return
}

func.func @memory(%x: memref<?x?xf32>, %t: tensor<?x?xf32>, %one: memref<f32>, %fixed: memref<4xf32>, %i: index,
                  %f: f32, %m: vector<4xi1>, %mm: vector<4x2xi1>, %at: vector<4xi32>) {
  %v = vector.load %x[%i, %i] {nontemporal = true} : memref<?x?xf32>, vector<4xf32>
  vector.store %v, %x[%i, %i] : memref<?x?xf32>, vector<4xf32>
  %0 = vector.maskedload %x[%i, %i], %m, %v : memref<?x?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %1 = vector.expandload %x[%i, %i], %m, %v : memref<?x?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %x[%i, %i], %m, %v : memref<?x?xf32>, vector<4xi1>, vector<4xf32>
  vector.compressstore %x[%i, %i], %m, %v : memref<?x?xf32>, vector<4xi1>, vector<4xf32>
  %2 = vector.gather %x[%i, %i][%at], %m, %v : memref<?x?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %x[%i, %i][%at], %m, %v : memref<?x?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  %3 = vector.transfer_read %x[%i, %i], %f : memref<?x?xf32>, vector<4xf32>
  %4 = vector.transfer_read %t[%i, %i], %f, %mm {in_bounds = [true, false], permutation_map = affine_map<(a, b) -> (b, a)>}
    : tensor<?x?xf32>, vector<2x4xf32>
  %5 = vector.transfer_read %x[%i, %i], %f, %m {in_bounds = [false, true], permutation_map = affine_map<(a, b) -> (a, 0)>}
    : memref<?x?xf32>, vector<4x3xf32>
  %6 = vector.transfer_read %one[], %f : memref<f32>, vector<f32>
  vector.transfer_write %v, %x[%i, %i], %m : vector<4xf32>, memref<?x?xf32>
  %7 = vector.transfer_write %4, %t[%i, %i] {in_bounds = [true, true]} : vector<2x4xf32>, tensor<?x?xf32>
  %8 = vector.mask %m, %v { vector.transfer_read %x[%i, %i], %f : memref<?x?xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  %9 = vector.type_cast %fixed : memref<4xf32> to memref<vector<4xf32>>
  return
}
