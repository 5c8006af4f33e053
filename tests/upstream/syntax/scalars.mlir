// The scalar ops that have more than operands and a type. test_syntax.py writes out the others.
func.func @flags(%f: f32, %n: i32, %i: index, %v: vector<2x4xf32>, %m: vector<2x4xi1>, %b: i1,
                 %t: tensor<?xi32>, %s: f8E8M0FNU, %q: f4E2M1FN, %z: complex<f32>) {
  %0 = arith.addf %f, %f fastmath<nnan,ninf> {note = "kept"} : f32
  %1 = arith.addi %n, %n overflow<nsw, nuw> : i32
  %2 = arith.trunci %n overflow<nuw> : i32 to i8
  %3 = arith.truncf %f toward_zero fastmath<fast> : f32 to f16
  %4 = arith.extf %f fastmath<contract> : f32 to f64
  %5 = arith.cmpf uno, %v, %v fastmath<nsz> : vector<2x4xf32>
  %6 = arith.cmpi uge, %t, %t : tensor<?xi32>
  %7 = arith.select %m, %v, %v : vector<2x4xi1>, vector<2x4xf32>
  %8 = arith.select %b, %v, %v : vector<2x4xf32>
  %9 = arith.scaling_extf %q, %s : f4E2M1FN, f8E8M0FNU to f32
  %10 = arith.scaling_truncf %f, %s upward : f32, f8E8M0FNU to f4E2M1FN
  %11:2 = arith.addui_extended %n, %n : i32, i1
  %12 = arith.addi %11#0, %n : i32
  %13 = math.exp %f fastmath<afn> : f32
  %14 = math.isnan %v : vector<2x4xf32>
  %15 = complex.abs %z fastmath<nnan> : complex<f32>
  %16 = complex.constant [1.5 : f32, -2.0 : f32] : complex<f32>
  %17 = ub.poison : vector<4xf32>
  %18 = index.cmp ult(%i, %i)
  %19 = index.constant -3
  %20 = index.bool.constant true
  %21 = index.sizeof
  return
}

memref.global "private" constant @table : memref<2x2xf32> = dense<[[1.0, -0.0], [0x7FC00001, 3.0e-40]]>
memref.global @splat : memref<1000x1000xbf16> = dense<1.5> {alignment = 64 : i64}
memref.global "private" @scratch : memref<4xi32, 3> = uninitialized
memref.global "private" @elsewhere : memref<4xi32>
memref.global constant @odd : memref<2xi7> = dense<[1, 2]>
memref.global constant @weights : memref<2xf32> = dense_resource<weights>

func.func @constants() {
  %0 = arith.constant true
  %1 = arith.constant 255 : i8
  %2 = arith.constant 0xFF800000 : f32
  %3 = arith.constant 1.0e10 : f16
  %4 = arith.constant {note} dense<[[1, 2], [3, -4]]> : vector<2x2xindex>
  %5 = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %6 = arith.constant dense<[(1.0, 2.0), (3.0, -0.0)]> : tensor<2xcomplex<f32>>
  %7 = arith.constant dense<> : tensor<0x3xf32>
  %8 = arith.constant dense<7> : tensor<i4>
  %9 = arith.constant dense_resource<weights> : tensor<2xf32>
  %10 = arith.constant dense_resource<__elided__> : tensor<2xf32>
  %11 = arith.constant 3 : i7
  %12 = memref.get_global @table : memref<2x2xf32>
  return
}

{-#
  dialect_resources: { builtin: { weights: "0x040000000100C07F00000080" } }
#-}
