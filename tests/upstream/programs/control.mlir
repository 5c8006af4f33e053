// Each function takes memrefs of the sizes in its types, and is run by one thread.
!list = memref<24xi32>

func.func @loops(%x: !list, %y: !list) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %low = arith.constant -7 : i8
  %high = arith.constant 100 : i8
  %step = arith.constant 9 : i8
  %one = arith.constant 1 : i32
  %a, %b = scf.for %i = %low to %high step %step iter_args(%p = %one, %q = %one) -> (i32, i32) : i8 {
    %wide = arith.extsi %i : i8 to i32
    %next = arith.addi %p, %wide : i32
    scf.yield %q, %next : i32, i32
  }
  memref.store %a, %y[%c0] : !list
  memref.store %b, %y[%c1] : !list
  %limit = arith.constant 1000 : i32
  %last:2 = scf.while (%n = %one) : (i32) -> (i32, i32) {
    %twice = arith.addi %n, %n : i32
    %goes_on = arith.cmpi slt, %twice, %limit : i32
    scf.condition(%goes_on) %twice, %n : i32, i32
  } do {
  ^bb0(%twice: i32, %n: i32):
    %next = arith.addi %twice, %n : i32
    scf.yield %next : i32
  }
  memref.store %last#1, %y[%c2] : !list
  return
}

func.func @switches(%x: !list, %y: !list) {
  affine.for %i = 0 to 24 {
    %value = affine.load %x[%i] : !list
    %chosen = scf.index_switch %i -> i32
    case 7 {
      %seven = arith.constant 70 : i32
      scf.yield %seven : i32
    }
    case 2 {
      %square = arith.muli %value, %value : i32
      scf.yield %square : i32
    }
    case 20 {
      %inner = scf.execute_region -> i32 { scf.yield %value : i32 }
      scf.yield %inner : i32
    }
    default {
      %own = arith.index_cast %i : index to i32
      scf.yield %own : i32
    }
    affine.store %chosen, %y[23 - %i] : !list
  }
  return
}

func.func @affine_rounding(%x: !list, %y: memref<24x6xindex>) {
  affine.for %i = 0 to 24 {
    %0 = affine.apply affine_map<(d) -> ((d - 12) mod 5)>(%i)
    %1 = affine.apply affine_map<(d) -> ((d - 12) floordiv 5)>(%i)
    %2 = affine.apply affine_map<(d) -> ((d - 12) ceildiv 5)>(%i)
    %3 = affine.min affine_map<(d)[s] -> (d, 20 - d, s + 9)>(%i)[%1]
    %4 = affine.max affine_map<(d) -> (d - 12, 3 - d)>(%i)
    %5 = affine.if affine_set<(d) : (d - 5 >= 0, d mod 3 == 0)>(%i) -> index {
      affine.yield %0 : index
    } else {
      affine.yield %i : index
    }
    affine.store %0, %y[%i, 0] : memref<24x6xindex>
    affine.store %1, %y[%i, 1] : memref<24x6xindex>
    affine.store %2, %y[%i, 2] : memref<24x6xindex>
    affine.store %3, %y[%i, 3] : memref<24x6xindex>
    affine.store %4, %y[%i, 4] : memref<24x6xindex>
    affine.store %5, %y[%i, 5] : memref<24x6xindex>
  }
  return
}

func.func @affine_bounds(%x: !list, %y: !list) {
  affine.for %i = 0 to 24 step 2 {
    %zero = arith.constant 0 : i32
    %sum = affine.for %j = max affine_map<(d) -> (0, d - 3)>(%i)
        to min affine_map<(d) -> (24, d + 4)>(%i) iter_args(%so_far = %zero) -> i32 {
      %value = affine.load %x[%j] : !list
      %more = arith.addi %so_far, %value : i32
      affine.yield %more : i32
    }
    affine.store %sum, %y[%i + 1] : !list
  }
  return
}

func.func private @row_of(%m: memref<4x6xi32>, %r: index) -> memref<6xi32, strided<[1], offset: ?>> {
  %row = memref.subview %m[%r, 0][1, 6][1, 1] : memref<4x6xi32> to memref<6xi32, strided<[1], offset: ?>>
  return %row : memref<6xi32, strided<[1], offset: ?>>
}

func.func private @total(%row: memref<?xi32, strided<[?], offset: ?>>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %n = memref.dim %row, %c0 : memref<?xi32, strided<[?], offset: ?>>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %zero) -> i32 {
    %value = memref.load %row[%i] : memref<?xi32, strided<[?], offset: ?>>
    %more = arith.addi %so_far, %value : i32
    scf.yield %more : i32
  }
  return %sum : i32
}

func.func @views(%x: !list, %y: !list) {
  %m = memref.expand_shape %x [[0, 1]] output_shape [4, 6] : !list into memref<4x6xi32>
  affine.for %i = 0 to 4 {
    %row = func.call @row_of(%m, %i) : (memref<4x6xi32>, index) -> memref<6xi32, strided<[1], offset: ?>>
    %any = memref.cast %row : memref<6xi32, strided<[1], offset: ?>> to memref<?xi32, strided<[?], offset: ?>>
    %sum = func.call @total(%any) : (memref<?xi32, strided<[?], offset: ?>>) -> i32
    affine.store %sum, %y[%i] : !list
  }
  %own = memref.alloca() : memref<2x3xi32>
  %part = memref.subview %m[1, 1][2, 3][2, 2] : memref<4x6xi32> to memref<2x3xi32, strided<[12, 2], offset: 7>>
  linalg.copy ins(%part : memref<2x3xi32, strided<[12, 2], offset: 7>>) outs(%own : memref<2x3xi32>)
  %flat = memref.collapse_shape %own [[0, 1]] : memref<2x3xi32> into memref<6xi32>
  %end = memref.subview %y[18][6][1] : !list to memref<6xi32, strided<[1], offset: 18>>
  memref.copy %flat, %end : memref<6xi32> to memref<6xi32, strided<[1], offset: 18>>
  return
}

memref.global "private" constant @floats : memref<2x2xf32> = dense<[[16777216.0, 0xFF800000], [-0.0, 0.1]]>
memref.global "private" constant @halves : memref<4xbf16> = dense<[0x7FC1, 1.5, -0.0, 3.0e38]>
memref.global "private" constant @bytes : memref<4xi8> = dense<[255, -128, 0, 7]>
memref.global "private" constant @splat : memref<4xf64> = dense<2.5>

func.func @constants(%f: memref<4xf32>, %h: memref<4xbf16>, %b: memref<4xi8>, %d: memref<4xf64>,
                     %v: memref<4xf32>, %z: memref<1xcomplex<f32>>) {
  %floats = memref.get_global @floats : memref<2x2xf32>
  %halves = memref.get_global @halves : memref<4xbf16>
  %bytes = memref.get_global @bytes : memref<4xi8>
  %splat = memref.get_global @splat : memref<4xf64>
  affine.for %i = 0 to 4 {
    %0 = affine.load %floats[%i floordiv 2, %i mod 2] : memref<2x2xf32>
    affine.store %0, %f[%i] : memref<4xf32>
  }
  memref.copy %halves, %h : memref<4xbf16> to memref<4xbf16>
  memref.copy %bytes, %b : memref<4xi8> to memref<4xi8>
  memref.copy %splat, %d : memref<4xf64> to memref<4xf64>
  %lanes = arith.constant dense<[0.0, -0.0, 16777216.0, 0x7F800000]> : vector<4xf32>
  affine.vector_store %lanes, %v[0] : memref<4xf32>, vector<4xf32>
  %pair = complex.constant [1.5 : f32, -0.1 : f32] : complex<f32>
  affine.store %pair, %z[0] : memref<1xcomplex<f32>>
  return
}

func.func @atomics(%x: !list, %y: !list, %f: memref<24xf32>, %g: memref<24xf32>) {
  affine.for %i = 0 to 24 {
    %c = affine.apply affine_map<(d) -> (d mod 3)>(%i)
    %c3 = affine.apply affine_map<(d) -> (d mod 3 + 3)>(%i)
    %c6 = affine.apply affine_map<(d) -> (d mod 3 + 6)>(%i)
    %c9 = affine.apply affine_map<(d) -> (d mod 3 + 9)>(%i)
    %value = affine.load %x[%i] : !list
    %old = memref.atomic_rmw addi %value, %y[%c] : (i32, !list) -> i32
    %0 = memref.atomic_rmw maxu %old, %y[%c3] : (i32, !list) -> i32
    %1 = memref.atomic_rmw mins %value, %y[%c6] : (i32, !list) -> i32
    %2 = memref.generic_atomic_rmw %y[%c9] : !list {
    ^bb0(%held: i32):
      %mixed = arith.subi %value, %held : i32
      memref.atomic_yield %mixed : i32
    }
    %real = affine.load %f[%i] : memref<24xf32>
    %3 = memref.atomic_rmw addf %real, %g[%c] : (f32, memref<24xf32>) -> f32
    %4 = memref.atomic_rmw maximumf %real, %g[%c3] : (f32, memref<24xf32>) -> f32
    %5 = memref.atomic_rmw assign %real, %g[%c6] : (f32, memref<24xf32>) -> f32
  }
  return
}

func.func @vectors(%x: memref<24xf32>, %y: memref<12x4xf32>, %n: memref<4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c22 = arith.constant 22 : index
  %pad = arith.constant -1.0 : f32
  %a = vector.load %x[%c0] : memref<24xf32>, vector<4xf32>
  %b = vector.load %x[%c3] : memref<24xf32>, vector<4xf32>
  %mask = vector.create_mask %c3 : vector<4xi1>
  %two = vector.constant_mask [2] : vector<4xi1>
  %order = arith.constant dense<[9, 0, 4, 2]> : vector<4xi32>
  %0 = vector.shuffle %a, %b [7, 0, 5, 2] : vector<4xf32>, vector<4xf32>
  %1 = vector.fma %a, %b, %0 : vector<4xf32>
  %2 = vector.transfer_read %x[%c22], %pad : memref<24xf32>, vector<4xf32>
  %3 = vector.maskedload %x[%c1], %mask, %1 : memref<24xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %4 = vector.gather %x[%c1][%order], %two, %a : memref<24xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %sum = vector.reduction <add>, %a, %pad : vector<4xf32> into f32
  %top = vector.reduction <maximumf>, %b : vector<4xf32> into f32
  %third = vector.extract %b[%c3] : f32 from vector<4xf32>
  %all = vector.broadcast %sum : f32 to vector<4xf32>
  %5 = vector.insert %top, %all[2] : f32 into vector<4xf32>
  %6 = vector.from_elements %top, %third, %sum, %pad : vector<4xf32>
  %both = vector.interleave %a, %b : vector<4xf32> -> vector<8xf32>
  %7 = vector.extract_strided_slice %both {offsets = [3], sizes = [4], strides = [1]} : vector<8xf32> to vector<4xf32>
  %even, %8 = vector.deinterleave %both : vector<8xf32> -> vector<4xf32>
  %9 = arith.select %two, %even, %7 : vector<4xi1>, vector<4xf32>
  affine.vector_store %0, %y[0, 0] : memref<12x4xf32>, vector<4xf32>
  affine.vector_store %1, %y[1, 0] : memref<12x4xf32>, vector<4xf32>
  affine.vector_store %2, %y[2, 0] : memref<12x4xf32>, vector<4xf32>
  affine.vector_store %3, %y[4, 0] : memref<12x4xf32>, vector<4xf32>
  affine.vector_store %4, %y[5, 0] : memref<12x4xf32>, vector<4xf32>
  affine.vector_store %5, %y[6, 0] : memref<12x4xf32>, vector<4xf32>
  affine.vector_store %6, %y[7, 0] : memref<12x4xf32>, vector<4xf32>
  affine.vector_store %8, %y[8, 0] : memref<12x4xf32>, vector<4xf32>
  affine.vector_store %9, %y[9, 0] : memref<12x4xf32>, vector<4xf32>
  %odd = arith.constant dense<[false, true, false, true]> : vector<4xi1>
  %c10 = arith.constant 10 : index
  %spread = vector.expandload %x[%c1], %odd, %9 : memref<24xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.compressstore %y[%c10, %c1], %odd, %spread : memref<12x4xf32>, vector<4xi1>, vector<4xf32>
  vector.maskedstore %y[%c3, %c0], %mask, %7 : memref<12x4xf32>, vector<4xi1>, vector<4xf32>
  vector.scatter %x[%c3][%order], %mask, %7 : memref<24xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  vector.transfer_write %a, %x[%c22] : vector<4xf32>, memref<24xf32>
  %bits = vector.bitcast %b : vector<4xf32> to vector<4xi32>
  %steps = vector.step : vector<4xindex>
  %narrow = arith.index_cast %steps : vector<4xindex> to vector<4xi32>
  %mixed = arith.xori %bits, %narrow : vector<4xi32>
  vector.store %mixed, %n[%c0] : memref<4xi32>, vector<4xi32>
  return
}
