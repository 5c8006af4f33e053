builtin.module {
  func.func @square(%v: i32) -> i32 {
    %r = nv.mul %v, %v : i32
    func.return %r : i32
  }
  nv.kernel @elementwise(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.bound = #nv.axes<TIDx>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-vectorize"} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %0 = nv.constant 4 : index
    nv.for TIDx %first = %c0 to %n step %0 {
      %1 = nv.constant 4 : index
      %2 = nv.add %first, %1 : index
      %end = nv.min %2, %n : index
      %x_at = nv.bit_address %x[%first] : memref<?xi32>
      %3 = nv.constant 127 : ui64
      %4 = nv.bitwise_and %x_at, %3 : ui64
      %5 = nv.constant 0 : ui64
      %6 = nv.eq %4, %5 : ui64
      %y_at = nv.bit_address %y[%first] : memref<?xi32>
      %7 = nv.constant 127 : ui64
      %8 = nv.bitwise_and %y_at, %7 : ui64
      %9 = nv.constant 0 : ui64
      %10 = nv.eq %8, %9 : ui64
      %fits_vectors = nv.logical_and %6, %10 : i1
      %tail = nv.if Vectorize %fits_vectors -> (index) {
        %11 = nv.constant 3 : index
        %vector_limit = nv.sub %end, %11 : index
        %12 = nv.constant 4 : index
        nv.for %i = %first to %vector_limit step %12 {
          %v = nv.load %x[%i] {nv.guarded} : memref<?xi32>, vector<4xi32>
          %lanes = nv.alloc : memref<4xi32, #nv.memory<register>>
          %13 = nv.constant 0 : index
          %14 = nv.constant 4 : index
          %15 = nv.constant 1 : index
          nv.for %k = %13 to %14 step %15 {
            %16 = nv.add %i, %k : index
            %v_k = nv.extract %v[%k] : vector<4xi32>
            %s = func.call @square(%v_k) {nv.pure} : (i32) -> i32
            nv.store %s, %lanes[%k] : memref<4xi32, #nv.memory<register>>
          } {nv.unroll = 4 : i64}
          %s_1 = nv.load %lanes[%13] : memref<4xi32, #nv.memory<register>>, vector<4xi32>
          nv.store %s_1, %y[%i] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
        }
        %17 = nv.sub %end, %first : index
        %18 = nv.constant 0 : index
        %19 = nv.max %17, %18 : index
        %20 = nv.constant -4 : index
        %21 = nv.bitwise_and %19, %20 : index
        %22 = nv.add %first, %21 : index
        nv.yield %22 : index
      } else {
        nv.yield %first : index
      }
      nv.for %i_1 = %tail to %end step %c1 {
        %v_1 = nv.load %x[%i_1] : memref<?xi32>
        %s_2 = func.call @square(%v_1) {nv.pure} : (i32) -> i32
        nv.store %s_2, %y[%i_1] : memref<?xi32>
      } {nv.unroll = 1 : i64}
    } {nv.tied, nv.unroll = 1 : i64}
    %23 = nv.constant 4 : index
    nv.for TIDx %first_1 = %c0 to %n step %23 {
      %24 = nv.constant 4 : index
      %25 = nv.add %first_1, %24 : index
      %end_1 = nv.min %25, %n : index
      %x_at_1 = nv.bit_address %x[%first_1] : memref<?xi32>
      %26 = nv.constant 127 : ui64
      %27 = nv.bitwise_and %x_at_1, %26 : ui64
      %28 = nv.constant 0 : ui64
      %29 = nv.eq %27, %28 : ui64
      %y_at_1 = nv.bit_address %y[%first_1] : memref<?xi32>
      %30 = nv.constant 127 : ui64
      %31 = nv.bitwise_and %y_at_1, %30 : ui64
      %32 = nv.constant 0 : ui64
      %33 = nv.eq %31, %32 : ui64
      %y_at_2 = nv.bit_address %y[%first_1] : memref<?xi32>
      %34 = nv.constant 127 : ui64
      %35 = nv.bitwise_and %y_at_2, %34 : ui64
      %36 = nv.constant 0 : ui64
      %37 = nv.eq %35, %36 : ui64
      %fits_vectors_1 = nv.logical_and %29, %33 : i1
      %fits_vectors_2 = nv.logical_and %fits_vectors_1, %37 : i1
      %tail_1 = nv.if Vectorize %fits_vectors_2 -> (index) {
        %38 = nv.constant 3 : index
        %vector_limit_1 = nv.sub %end_1, %38 : index
        %39 = nv.constant 4 : index
        nv.for %i_2 = %first_1 to %vector_limit_1 step %39 {
          %v_2 = nv.load %x[%i_2] {nv.guarded} : memref<?xi32>, vector<4xi32>
          %s_3 = nv.load %y[%i_2] {nv.guarded} : memref<?xi32>, vector<4xi32>
          %t = nv.add %s_3, %v_2 : vector<4xi32>
          nv.store %t, %y[%i_2] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
        }
        %40 = nv.sub %end_1, %first_1 : index
        %41 = nv.constant 0 : index
        %42 = nv.max %40, %41 : index
        %43 = nv.constant -4 : index
        %44 = nv.bitwise_and %42, %43 : index
        %45 = nv.add %first_1, %44 : index
        nv.yield %45 : index
      } else {
        nv.yield %first_1 : index
      }
      nv.for %i_3 = %tail_1 to %end_1 step %c1 {
        %v_3 = nv.load %x[%i_3] : memref<?xi32>
        %s_4 = nv.load %y[%i_3] : memref<?xi32>
        %t_1 = nv.add %s_4, %v_3 : i32
        nv.store %t_1, %y[%i_3] : memref<?xi32>
      } {nv.unroll = 1 : i64}
    } {nv.tied, nv.unroll = 1 : i64}
    %last = nv.sub %n, %c1 : index
    nv.barrier
    %46 = nv.constant 0 : index
    %x_at_2 = nv.bit_address %x[%46] : memref<?xi32>
    %47 = nv.constant 127 : ui64
    %48 = nv.bitwise_and %x_at_2, %47 : ui64
    %49 = nv.constant 0 : ui64
    %fits_vectors_3 = nv.eq %48, %49 : ui64
    %tail_2 = nv.if Vectorize %fits_vectors_3 -> (index) {
      %50 = nv.constant 3 : index
      %vector_limit_2 = nv.sub %n, %50 : index
      %51 = nv.constant 4 : index
      nv.for TIDx %i_4 = %c0 to %vector_limit_2 step %51 {
        %lanes_1 = nv.alloc : memref<4xi32, #nv.memory<register>>
        %52 = nv.constant 0 : index
        %53 = nv.constant 4 : index
        %54 = nv.constant 1 : index
        nv.for %k_1 = %52 to %53 step %54 {
          %55 = nv.add %i_4, %k_1 : index
          %j = nv.sub %last, %55 : index
          %v_4 = nv.load %y[%j] : memref<?xi32>
          nv.store %v_4, %lanes_1[%k_1] : memref<4xi32, #nv.memory<register>>
        } {nv.unroll = 4 : i64}
        %v_5 = nv.load %lanes_1[%52] : memref<4xi32, #nv.memory<register>>, vector<4xi32>
        nv.store %v_5, %x[%i_4] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
      } {nv.unroll = 1 : i64}
      %56 = nv.sub %n, %c0 : index
      %57 = nv.constant 0 : index
      %58 = nv.max %56, %57 : index
      %59 = nv.constant -4 : index
      %60 = nv.bitwise_and %58, %59 : index
      %61 = nv.add %c0, %60 : index
      nv.yield %61 : index
    } else {
      nv.yield %c0 : index
    }
    nv.for TIDx %i_5 = %tail_2 to %n step %c1 {
      %j_1 = nv.sub %last, %i_5 : index
      %v_6 = nv.load %y[%j_1] : memref<?xi32>
      nv.store %v_6, %x[%i_5] : memref<?xi32>
    } {nv.any_shape, nv.unroll = 1 : i64}
  }
  nv.kernel @below_max(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}, %shares0: memref<?x!nv.struct<most: i32, has_any: i1>> {nv.computed = "blocks(0)", nv.restrict}, %arrived0: memref<?xindex> {nv.computed = "1", nv.restrict}) attributes {nv.then = ["below_max_part2"], nv.bound = #nv.axes<BIDx>, nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.stage = "nv-vectorize"} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %0 = nv.constant false : i1
    %m, %has_any = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%m_1 = %least, %has_any_1 = %0) -> (i32, i1) {
      %v = nv.load %x[%i] : memref<?xi32>
      %1 = nv.constant true : i1
      %joined, %2 = nv.combine (%a = %m_1, %3 = %has_any_1), (%b = %v, %4 = %1) -> (i32, i1) {
        %larger = nv.max %a, %b : i32
        %5 = nv.where %4, %larger, %a : i32
        %6 = nv.where %3, %5, %b : i32
        %7 = nv.logical_or %3, %4 : i1
        nv.yield %6, %7 : i32, i1
      } {nv.flagged}
      nv.yield %joined, %2 : i32, i1
    } {nv.private}
    %8 = nv.constant 0 : index
    %9 = nv.constant 1 : index
    %10 = nv.extent BIDx
    %11 = nv.id BIDx
    %12 = nv.mul %8, %10 : index
    %slot = nv.add %12, %11 : index
    %13 = nv.extent BIDx
    %blocks = nv.mul %9, %13 : index
    %parts = nv.construct %m, %has_any : !nv.struct<most: i32, has_any: i1>
    %14 = nv.constant 1 : index
    nv.store %parts, %shares0[%slot] {nv.each = #nv.axes<BIDx>} : memref<?x!nv.struct<most: i32, has_any: i1>>
    nv.fence device {nv.each = #nv.axes<BIDx>}
    %ticket = nv.atomic add %14, %arrived0[%8] {nv.each = #nv.axes<BIDx>} : memref<?xindex>
    nv.fence device {nv.each = #nv.axes<BIDx>}
    %15 = nv.constant 1 : index
    %16 = nv.sub %blocks, %15 : index
    %is_last = nv.eq %ticket, %16 : index
    %17 = nv.constant 0 : index
    nv.if ReductionWrite %is_last {
      %18 = nv.constant 0 : index
      %19 = nv.atomic exchange %18, %arrived0[%8] : memref<?xindex>
      %20 = nv.mul %8, %blocks : index
      %21 = nv.constant 0 : index
      %22 = nv.constant 1 : index
      %of_thread, %of_thread_1 = nv.for %block = %21 to %blocks step %22 iter_args(%joined_1 = %least, %joined_2 = %0) -> (i32, i1) {
        %23 = nv.add %20, %block : index
        %share = nv.load %shares0[%23] : memref<?x!nv.struct<most: i32, has_any: i1>>
        %share_most = nv.extract %share[most] : !nv.struct<most: i32, has_any: i1>
        %share_has_any = nv.extract %share[has_any] : !nv.struct<most: i32, has_any: i1>
        %24, %25 = nv.combine (%a_1 = %joined_1, %26 = %joined_2), (%b_1 = %share_most, %27 = %share_has_any) -> (i32, i1) {
          %larger_1 = nv.max %a_1, %b_1 : i32
          %28 = nv.where %27, %larger_1, %a_1 : i32
          %29 = nv.where %26, %28, %b_1 : i32
          %30 = nv.logical_or %26, %27 : i1
          nv.yield %29, %30 : i32, i1
        } {nv.flagged}
        nv.yield %24, %25 : i32, i1
      }
      %31 = nv.constant true : i1
      %most, %32 = nv.combine (%a_2 = %least, %33 = %31), (%b_2 = %of_thread, %34 = %of_thread_1) -> (i32, i1) {
        %larger_2 = nv.max %a_2, %b_2 : i32
        %35 = nv.where %34, %larger_2, %a_2 : i32
        %36 = nv.where %33, %35, %b_2 : i32
        %37 = nv.logical_or %33, %34 : i1
        nv.yield %36, %37 : i32, i1
      } {nv.flagged}
      nv.store %most, %saved0[%17] : memref<?xi32>
    } {nv.each = #nv.axes<BIDx>}
  }
  nv.kernel @below_max_part2(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}) attributes {nv.bound = #nv.axes<BIDz>, nv.idle = #nv.axes<BIDx, BIDy, TIDx, TIDy, TIDz>, nv.stream = #nv.axes<BIDz>, nv.stage = "nv-vectorize"} {
    %0 = nv.constant 0 : index
    %most = nv.load %saved0[%0] : memref<?xi32>
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    nv.for Stream %i = %c0 to %n step %c1 {
      %v = nv.load %x[%i] : memref<?xi32>
      %d = nv.sub %v, %most : i32
      nv.store %d, %y[%i] : memref<?xi32>
    }
  }
  nv.kernel @by_hand(%x: memref<?xi32>, %y: memref<?xi32>) attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<BIDx>, nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-vectorize"} {
    %partials = nv.alloc : memref<64xi32, #nv.memory<shared>>
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %zero = nv.constant 0 : i32
    %n = nv.dim %x, 0 : memref<?xi32>
    %b = nv.id BIDx
    %0 = nv.constant 0 : i32
    %1 = nv.constant 0 : index
    %x_at = nv.bit_address %x[%1] : memref<?xi32>
    %2 = nv.constant 127 : ui64
    %3 = nv.bitwise_and %x_at, %2 : ui64
    %4 = nv.constant 0 : ui64
    %fits_vectors = nv.eq %3, %4 : ui64
    %s, %tail = nv.if Vectorize %fits_vectors -> (i32, index) {
      %5 = nv.constant 3 : index
      %vector_limit = nv.sub %n, %5 : index
      %6 = nv.constant 4 : index
      %7 = nv.for TIDx %i = %c0 to %vector_limit step %6 iter_args(%s_1 = %0) -> (i32) {
        %v = nv.load %x[%i] {nv.guarded} : memref<?xi32>, vector<4xi32>
        %8 = nv.constant 0 : index
        %9 = nv.constant 4 : index
        %10 = nv.constant 1 : index
        %11 = nv.for %k = %8 to %9 step %10 iter_args(%s_2 = %s_1) -> (i32) {
          %12 = nv.add %i, %k : index
          %v_k = nv.extract %v[%k] : vector<4xi32>
          %t = nv.add %s_2, %v_k : i32
          nv.yield %t : i32
        } {nv.unroll = 4 : i64}
        nv.yield %11 : i32
      } {nv.private, nv.unroll = 1 : i64}
      %13 = nv.sub %n, %c0 : index
      %14 = nv.constant 0 : index
      %15 = nv.max %13, %14 : index
      %16 = nv.constant -4 : index
      %17 = nv.bitwise_and %15, %16 : index
      %18 = nv.add %c0, %17 : index
      nv.yield %7, %18 : i32, index
    } else {
      nv.yield %0, %c0 : i32, index
    }
    %s_3 = nv.for TIDx %i_1 = %tail to %n step %c1 iter_args(%s_4 = %s) -> (i32) {
      %v_1 = nv.load %x[%i_1] : memref<?xi32>
      %t_1 = nv.add %s_4, %v_1 : i32
      nv.yield %t_1 : i32
    } {nv.private, nv.any_shape, nv.unroll = 1 : i64}
    %of_block = nv.block_reduce <TIDx> %s_3, %partials : memref<64xi32, #nv.memory<shared>> (%a, %b_1) {
      %19 = nv.add %a, %b_1 : i32
      nv.yield %19 : i32
    }
    %sum = nv.add %zero, %of_block : i32
    %20 = nv.id TIDx
    %21 = nv.constant 0 : index
    %is_first = nv.eq %20, %21 : index
    nv.if ReductionWrite %is_first {
      nv.for Unroll %k_1 = %c0 to %c1 step %c1 {
        %old = nv.atomic add %sum, %y[%b] : memref<?xi32>
      }
    } {nv.only_first = #nv.axes<TIDx>}
  }
  nv.kernel @staged(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.once, nv.bound = #nv.axes<TIDx>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-vectorize"} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %c31 = nv.constant 31 : index
    %c32 = nv.constant 32 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %tile = nv.alloc : memref<32xi32, #nv.memory<shared>>
    nv.for %start = %c0 to %n step %c32 stages(2) {
      nv.tile_copy inside %x[%start] to %tile[] {nv.bound = #nv.axes<TIDx>} : memref<?xi32>, memref<32xi32, #nv.memory<shared>>
      %y_at = nv.bit_address %y[%start] : memref<?xi32>
      %0 = nv.constant 127 : ui64
      %1 = nv.bitwise_and %y_at, %0 : ui64
      %2 = nv.constant 0 : ui64
      %fits_vectors = nv.eq %1, %2 : ui64
      nv.if Vectorize %fits_vectors {
        %3 = nv.constant 3 : index
        %vector_limit = nv.sub %c32, %3 : index
        %4 = nv.constant 4 : index
        nv.for TIDx %i = %c0 to %vector_limit step %4 {
          %lanes = nv.alloc : memref<4xi32, #nv.memory<register>>
          %5 = nv.constant 0 : index
          %6 = nv.constant 4 : index
          %7 = nv.constant 1 : index
          nv.for %k = %5 to %6 step %7 {
            %8 = nv.add %i, %k : index
            %j = nv.sub %c31, %8 : index
            %v = nv.load %tile[%j] : memref<32xi32, #nv.memory<shared>>
            nv.store %v, %lanes[%k] : memref<4xi32, #nv.memory<register>>
          } {nv.unroll = 4 : i64}
          %v_1 = nv.load %lanes[%5] : memref<4xi32, #nv.memory<register>>, vector<4xi32>
          %9 = nv.add %start, %i : index
          nv.store %v_1, %y[%9] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
        } {nv.unroll = 1 : i64}
      } else {
        nv.for TIDx %i_1 = %c0 to %c32 step %c1 {
          %at = nv.add %start, %i_1 : index
          %j_1 = nv.sub %c31, %i_1 : index
          %v_2 = nv.load %tile[%j_1] : memref<32xi32, #nv.memory<shared>>
          nv.store %v_2, %y[%at] : memref<?xi32>
        } {nv.any_shape, nv.unroll = 1 : i64}
      }
    }
  }
}

