// Vectors of several dimensions. Each function is run in one thread, beside MLIR's own lowering.
!in = memref<4x6xi32>
!out = memref<12x6xi32>
!v = vector<2x3xi32>

func.func @elementwise(%x: memref<4x6xf32>, %y: memref<4x6xf32>, %n: !in) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = vector.load %x[%c1, %c2] : memref<4x6xf32>, vector<2x4xf32>
  %k = arith.constant dense<[[1.0, 2.0, 3.0, 4.0], [-5.0, 6.0, -7.0, 8.0]]> : vector<2x4xf32>
  %sum = scf.for %i = %c0 to %c2 step %c1 iter_args(%s = %k) -> vector<2x4xf32> {
    %t = vector.fma %a, %k, %s : vector<2x4xf32>
    scf.yield %t : vector<2x4xf32>
  }
  %less = arith.cmpf olt, %a, %k : vector<2x4xf32>
  %size = math.absf %a : vector<2x4xf32>
  %picked = arith.select %less, %sum, %size : vector<2x4xi1>, vector<2x4xf32>
  vector.store %picked, %y[%c2, %c1] : memref<4x6xf32>, vector<2x4xf32>
  %whole = arith.fptosi %picked : vector<2x4xf32> to vector<2x4xi32>
  vector.store %whole, %n[%c0, %c0] : !in, vector<2x4xi32>
  %one = vector.load %x[%c1, %c1] : memref<4x6xf32>, vector<f32>
  %twice = arith.addf %one, %one : vector<f32>
  vector.store %twice, %y[%c0, %c0] : memref<4x6xf32>, vector<f32>
  return
}

func.func @lanes(%x: !in, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %all = vector.load %x[%c0, %c0] : !in, vector<4x6xi32>
  %cube = vector.shape_cast %all : vector<4x6xi32> to vector<2x3x4xi32>
  %turned = vector.transpose %cube, [2, 0, 1] : vector<2x3x4xi32> to vector<4x2x3xi32>
  %a = vector.extract %turned[3] : !v from vector<4x2x3xi32>
  %lane = vector.extract %cube[1, 2, %c1] : i32 from vector<2x3x4xi32>
  %b = vector.insert %lane, %a[1, 0] : i32 into !v
  vector.store %b, %y[%c0, %c0] : !out, !v
  %column = vector.extract_strided_slice %all {offsets = [1, 4], sizes = [2, 1], strides = [1, 1]}
      : vector<4x6xi32> to vector<2x1xi32>
  %wide = vector.broadcast %column : vector<2x1xi32> to !v
  vector.store %wide, %y[%c0, %c3] : !out, !v
  %row = vector.extract %turned[1, 1] : vector<3xi32> from vector<4x2x3xi32>
  %rows = vector.broadcast %row : vector<3xi32> to !v
  %mixed = vector.shuffle %a, %rows [2, 0] : !v, !v
  %woven = vector.interleave %mixed, %b : !v -> vector<2x6xi32>
  vector.store %woven, %y[%c2, %c0] : !out, vector<2x6xi32>
  %p = vector.insert_strided_slice %b, %all {offsets = [1, 2], strides = [1, 1]}
      : !v into vector<4x6xi32>
  %q = vector.insert_strided_slice %row, %p {offsets = [3, 1], strides = [1]}
      : vector<3xi32> into vector<4x6xi32>
  vector.store %q, %y[%c4, %c0] : !out, vector<4x6xi32>
  %deep = vector.insert %rows, %turned[2] : !v into vector<4x2x3xi32>
  %flat = vector.shape_cast %deep : vector<4x2x3xi32> to vector<4x6xi32>
  %m = vector.create_mask %c3, %c2 : vector<4x6xi1>
  %k = vector.constant_mask [1, 5] : vector<4x6xi1>
  %either = arith.xori %m, %k : vector<4x6xi1>
  %r = arith.select %either, %all, %flat : vector<4x6xi1>, vector<4x6xi32>
  vector.store %r, %y[%c8, %c0] : !out, vector<4x6xi32>
  return
}

func.func @transfers(%x: !in, %y: !out, %z: !in) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %c11 = arith.constant 11 : index
  %pad = arith.constant -7 : i32
  %edge = vector.transfer_read %x[%c3, %c4], %pad : !in, !v
  vector.transfer_write %edge, %y[%c0, %c0] {in_bounds = [true, true]} : !v, !out
  %rows = vector.transfer_read %x[%c3, %c1], %pad {in_bounds = [false, true]} : !in, !v
  vector.transfer_write %rows, %y[%c0, %c3] : !v, !out
  vector.transfer_write %rows, %y[%c11, %c0] {in_bounds = [false, true]} : !v, !out
  vector.transfer_write %edge, %y[%c11, %c4] : !v, !out
  %m = vector.create_mask %c1, %c2 : vector<3x2xi1>
  %turned = vector.transfer_read %x[%c1, %c2], %pad, %m
      {permutation_map = affine_map<(i, j) -> (j, i)>} : !in, !v
  vector.store %turned, %y[%c2, %c0] : !out, !v
  %spread = vector.transfer_read %x[%c2, %c1], %pad
      {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (0, i)>} : !in, !v
  vector.store %spread, %y[%c2, %c3] : !out, !v
  %repeated = vector.transfer_read %x[%c2, %c1], %pad
      {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (0, j)>} : !in, !v
  vector.store %repeated, %y[%c4, %c3] : !out, !v
  %n = vector.create_mask %c2, %c2 : vector<2x3xi1>
  %part = vector.mask %n { vector.transfer_read %x[%c0, %c0], %pad : !in, !v } : vector<2x3xi1> -> !v
  vector.store %part, %y[%c6, %c0] : !out, !v
  vector.transfer_write %repeated, %z[%c1, %c3], %m
      {permutation_map = affine_map<(i, j) -> (j, i)>} : !v, !in
  return
}

func.func @reductions(%x: !in, %f: memref<4x4xf32>, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %all = vector.load %x[%c0, %c0] : !in, vector<4x6xi32>
  %cube = vector.shape_cast %all : vector<4x6xi32> to vector<2x4x3xi32>
  %a = vector.load %x[%c1, %c1] : !in, !v
  %row = vector.extract %a[1] : vector<3xi32> from !v
  %first = vector.extract %a[0, 0] : i32 from !v
  %tops = vector.multi_reduction <maxsi>, %cube, %a [1] : vector<2x4x3xi32> to !v
  vector.store %tops, %y[%c0, %c0] : !out, !v
  %sum = vector.multi_reduction <add>, %a, %first [0, 1] : !v to i32
  memref.store %sum, %y[%c0, %c3] : !out
  %m = vector.create_mask %c1, %c2 : vector<2x3xi1>
  %some = vector.mask %m { vector.multi_reduction <add>, %a, %row [0] : !v to vector<3xi32> }
      : vector<2x3xi1> -> vector<3xi32>
  vector.store %some, %y[%c1, %c3] : !out, vector<3xi32>
  %pair = vector.load %x[%c3, %c4] : !in, vector<2xi32>
  %outer = vector.outerproduct %pair, %row, %a {kind = #vector.kind<minsi>} : vector<2xi32>, vector<3xi32>
  vector.store %outer, %y[%c2, %c0] : !out, !v
  %scaled = vector.outerproduct %row, %first : vector<3xi32>, i32
  vector.store %scaled, %y[%c2, %c3] : !out, vector<3xi32>
  %l = vector.load %x[%c1, %c0] : !in, vector<2x4xi32>
  %r = vector.load %x[%c0, %c2] : !in, vector<3x4xi32>
  %product = vector.contract {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      %l, %r, %a : vector<2x4xi32>, vector<3x4xi32> into !v
  vector.store %product, %y[%c6, %c0] : !out, !v
  %g = vector.load %f[%c0, %c0] : memref<4x4xf32>, vector<2x2xf32>
  %h = vector.load %f[%c2, %c1] : memref<4x4xf32>, vector<2x2xf32>
  %turned = vector.contract {
      indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (n, m)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      %g, %h, %g : vector<2x2xf32>, vector<2x2xf32> into vector<2x2xf32>
  vector.store %turned, %f[%c0, %c2] : memref<4x4xf32>, vector<2x2xf32>
  return
}
