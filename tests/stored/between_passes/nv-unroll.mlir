builtin.module {
  func.func @square(%v: i32) -> i32 {
    %r = nv.mul %v, %v : i32
    func.return %r : i32
  }
  nv.kernel @elementwise(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-unroll", nv.block = ["min(power_of_two(max(ceildiv(size(0, 0), 4), ceildiv(size(0, 0) - 3, 4))), 256)", "1", "1"], nv.grid = ["1", "1", "1"]} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %0 = nv.constant 4 : index
    %1 = nv.id TIDx
    %stride = nv.extent TIDx
    %2 = nv.mul %1, %0 : index
    %stride_1 = nv.mul %stride, %0 : index
    nv.for %first = %2 to %n step %stride_1 {
      %3 = nv.constant 4 : index
      %4 = nv.add %first, %3 : index
      %end = nv.min %4, %n : index
      %x_at = nv.bit_address %x[%first] : memref<?xi32>
      %5 = nv.constant 127 : ui64
      %6 = nv.bitwise_and %x_at, %5 : ui64
      %7 = nv.constant 0 : ui64
      %8 = nv.eq %6, %7 : ui64
      %y_at = nv.bit_address %y[%first] : memref<?xi32>
      %9 = nv.constant 127 : ui64
      %10 = nv.bitwise_and %y_at, %9 : ui64
      %11 = nv.constant 0 : ui64
      %12 = nv.eq %10, %11 : ui64
      %fits_vectors = nv.logical_and %8, %12 : i1
      %tail = nv.if Vectorize %fits_vectors -> (index) {
        %13 = nv.constant 3 : index
        %vector_limit = nv.sub %end, %13 : index
        %14 = nv.constant 4 : index
        nv.for %i = %first to %vector_limit step %14 {
          %v = nv.load %x[%i] {nv.guarded} : memref<?xi32>, vector<4xi32>
          %lanes = nv.alloc : memref<4xi32, #nv.memory<register>>
          %15 = nv.constant 0 : index
          %16 = nv.constant 4 : index
          %17 = nv.constant 1 : index
          nv.for %k = %15 to %16 step %17 {
            %18 = nv.add %i, %k : index
            %v_k = nv.extract %v[%k] : vector<4xi32>
            %s = func.call @square(%v_k) {nv.pure} : (i32) -> i32
            nv.store %s, %lanes[%k] : memref<4xi32, #nv.memory<register>>
          } {nv.unroll = 4 : i64}
          %s_1 = nv.load %lanes[%15] : memref<4xi32, #nv.memory<register>>, vector<4xi32>
          nv.store %s_1, %y[%i] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
        }
        %19 = nv.sub %end, %first : index
        %20 = nv.constant 0 : index
        %21 = nv.max %19, %20 : index
        %22 = nv.constant -4 : index
        %23 = nv.bitwise_and %21, %22 : index
        %24 = nv.add %first, %23 : index
        nv.yield %24 : index
      } else {
        nv.yield %first : index
      }
      nv.for %i_1 = %tail to %end step %c1 {
        %v_1 = nv.load %x[%i_1] : memref<?xi32>
        %s_2 = func.call @square(%v_1) {nv.pure} : (i32) -> i32
        nv.store %s_2, %y[%i_1] : memref<?xi32>
      } {nv.unroll = 1 : i64}
    } {nv.unroll = 1 : i64}
    %25 = nv.constant 4 : index
    nv.for %first_1 = %2 to %n step %stride_1 {
      %26 = nv.constant 4 : index
      %27 = nv.add %first_1, %26 : index
      %end_1 = nv.min %27, %n : index
      %x_at_1 = nv.bit_address %x[%first_1] : memref<?xi32>
      %28 = nv.constant 127 : ui64
      %29 = nv.bitwise_and %x_at_1, %28 : ui64
      %30 = nv.constant 0 : ui64
      %31 = nv.eq %29, %30 : ui64
      %y_at_1 = nv.bit_address %y[%first_1] : memref<?xi32>
      %32 = nv.constant 127 : ui64
      %33 = nv.bitwise_and %y_at_1, %32 : ui64
      %34 = nv.constant 0 : ui64
      %35 = nv.eq %33, %34 : ui64
      %36 = nv.constant 127 : ui64
      %37 = nv.constant 0 : ui64
      %fits_vectors_1 = nv.logical_and %31, %35 : i1
      %fits_vectors_2 = nv.logical_and %fits_vectors_1, %35 : i1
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
    } {nv.unroll = 1 : i64}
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
      nv.for %i_4 = %2 to %vector_limit_2 step %stride_1 {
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
      %56 = nv.constant 0 : index
      %57 = nv.max %n, %56 : index
      %58 = nv.constant -4 : index
      %59 = nv.bitwise_and %57, %58 : index
      nv.yield %59 : index
    } else {
      nv.yield %c0 : index
    }
    %60 = nv.add %tail_2, %1 : index
    nv.for %i_5 = %60 to %n step %stride {
      %j_1 = nv.sub %last, %i_5 : index
      %v_6 = nv.load %y[%j_1] : memref<?xi32>
      nv.store %v_6, %x[%i_5] : memref<?xi32>
    } {nv.unroll = 1 : i64}
  }
  nv.kernel @below_max(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}, %shares0: memref<?x!nv.struct<most: i32, has_any: i1>> {nv.computed = "blocks(0)", nv.restrict}, %arrived0: memref<?xindex> {nv.computed = "1", nv.restrict}) attributes {nv.then = ["below_max_part2"], nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.stage = "nv-unroll", nv.block = ["1", "1", "1"], nv.grid = ["max(min(size(0, 0), 1024), 1)", "1", "1"]} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %0 = nv.constant false : i1
    %slot = nv.id BIDx
    %stride = nv.extent BIDx
    %m, %has_any = nv.for %i = %slot to %n step %stride iter_args(%m_1 = %least, %has_any_1 = %0) -> (i32, i1) {
      %v = nv.load %x[%i] : memref<?xi32>
      %1 = nv.constant true : i1
      %larger = nv.max %m_1, %v : i32
      %joined = nv.where %has_any_1, %larger, %v : i32
      %2 = nv.constant true : i1
      nv.yield %joined, %2 : i32, i1
    }
    %3 = nv.constant 0 : index
    %4 = nv.constant 1 : index
    %5 = nv.constant 0 : index
    %parts = nv.construct %m, %has_any : !nv.struct<most: i32, has_any: i1>
    %6 = nv.constant 1 : index
    nv.store %parts, %shares0[%slot] : memref<?x!nv.struct<most: i32, has_any: i1>>
    nv.fence device
    %ticket = nv.atomic add %6, %arrived0[%3] : memref<?xindex>
    nv.fence device
    %7 = nv.constant 1 : index
    %8 = nv.sub %stride, %7 : index
    %is_last = nv.eq %ticket, %8 : index
    %9 = nv.constant 0 : index
    nv.if ReductionWrite %is_last {
      %10 = nv.constant 0 : index
      %11 = nv.atomic exchange %10, %arrived0[%3] : memref<?xindex>
      %12 = nv.constant 0 : index
      %13 = nv.constant 0 : index
      %14 = nv.constant 1 : index
      %of_thread, %of_thread_1 = nv.for %block = %13 to %stride step %14 iter_args(%joined_1 = %least, %joined_2 = %0) -> (i32, i1) {
        %share = nv.load %shares0[%block] : memref<?x!nv.struct<most: i32, has_any: i1>>
        %share_most = nv.extract %share[most] : !nv.struct<most: i32, has_any: i1>
        %share_has_any = nv.extract %share[has_any] : !nv.struct<most: i32, has_any: i1>
        %larger_1 = nv.max %joined_1, %share_most : i32
        %15 = nv.where %share_has_any, %larger_1, %joined_1 : i32
        %16 = nv.where %joined_2, %15, %share_most : i32
        %17 = nv.logical_or %joined_2, %share_has_any : i1
        nv.yield %16, %17 : i32, i1
      }
      %18 = nv.constant true : i1
      %larger_2 = nv.max %least, %of_thread : i32
      %most = nv.where %of_thread_1, %larger_2, %least : i32
      %19 = nv.constant true : i1
      nv.store %most, %saved0[%9] : memref<?xi32>
    }
  }
  nv.kernel @below_max_part2(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}, %stream: index {nv.computed = "stream()"}, %streams: index {nv.computed = "streams()"}) attributes {nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDx, TIDy, TIDz>, nv.stage = "nv-unroll", nv.block = ["1", "1", "1"], nv.grid = ["1", "1", "1"], nv.streams = "max(min(size(0, 0), 4), 1)"} {
    %0 = nv.constant 0 : index
    %most = nv.load %saved0[%0] : memref<?xi32>
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    nv.for %i = %stream to %n step %streams {
      %v = nv.load %x[%i] : memref<?xi32>
      %d = nv.sub %v, %most : i32
      nv.store %d, %y[%i] : memref<?xi32>
    }
  }
  nv.kernel @by_hand(%x: memref<?xi32>, %y: memref<?xi32>) attributes {nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-unroll", nv.block = ["min(power_of_two(ceildiv(size(0, 0) - 3, 4)), 256)", "1", "1"]} {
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
      %7 = nv.id TIDx
      %8 = nv.extent TIDx
      %9 = nv.mul %7, %6 : index
      %stride = nv.mul %8, %6 : index
      %10 = nv.for %i = %9 to %vector_limit step %stride iter_args(%s_1 = %0) -> (i32) {
        %v = nv.load %x[%i] {nv.guarded} : memref<?xi32>, vector<4xi32>
        %11 = nv.constant 0 : index
        %12 = nv.constant 4 : index
        %13 = nv.constant 1 : index
        %14 = nv.for %k = %11 to %12 step %13 iter_args(%s_2 = %s_1) -> (i32) {
          %15 = nv.add %i, %k : index
          %v_k = nv.extract %v[%k] : vector<4xi32>
          %t = nv.add %s_2, %v_k : i32
          nv.yield %t : i32
        } {nv.unroll = 4 : i64}
        nv.yield %14 : i32
      } {nv.unroll = 1 : i64}
      %16 = nv.constant 0 : index
      %17 = nv.max %n, %16 : index
      %18 = nv.constant -4 : index
      %19 = nv.bitwise_and %17, %18 : index
      nv.yield %10, %19 : i32, index
    } else {
      nv.yield %0, %c0 : i32, index
    }
    %20 = nv.id TIDx
    %stride_1 = nv.extent TIDx
    %21 = nv.add %tail, %20 : index
    %s_3 = nv.for %i_1 = %21 to %n step %stride_1 iter_args(%s_4 = %s) -> (i32) {
      %v_1 = nv.load %x[%i_1] : memref<?xi32>
      %t_1 = nv.add %s_4, %v_1 : i32
      nv.yield %t_1 : i32
    } {nv.unroll = 1 : i64}
    %of_block = nv.block_reduce <TIDx> %s_3, %partials : memref<64xi32, #nv.memory<shared>> (%a, %b_1) {
      %22 = nv.add %a, %b_1 : i32
      nv.yield %22 : i32
    }
    %23 = nv.constant 0 : index
    %is_first = nv.eq %20, %23 : index
    nv.if ReductionWrite %is_first {
      nv.for %k_1 = %c0 to %c1 step %c1 {
        %old = nv.atomic add %of_block, %y[%b] : memref<?xi32>
      } {nv.unroll = 1 : i64}
    }
  }
  nv.kernel @staged(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.once, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-unroll", nv.block = ["min(power_of_two(256), 256)", "1", "1"], nv.grid = ["1", "1", "1"]} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %c31 = nv.constant 31 : index
    %c32 = nv.constant 32 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %threads = nv.extent TIDx
    %thread = nv.id TIDx
    %tile = nv.alloc dynamic align(128) : memref<2x32xi32, #nv.memory<shared>>
    %full = nv.alloc : memref<2xui64, #nv.memory<shared>>
    %empty = nv.alloc : memref<2xui64, #nv.memory<shared>>
    %0 = nv.constant 0 : ui32
    %1 = nv.constant 31 : index
    %2 = nv.add %threads, %1 : index
    %3 = nv.constant 32 : index
    %4 = nv.constant 5 : index
    %5 = nv.rshift %2, %4 : index
    %6 = nv.constant 31 : index
    %7 = nv.bitwise_and %2, %6 : index
    %8 = nv.constant 0 : index
    %9 = nv.ne %7, %8 : index
    %10 = nv.constant 0 : index
    %11 = nv.lt %7, %10 : index
    %12 = nv.constant 0 : index
    %13 = nv.constant false : i1
    %14 = nv.bitwise_and %9, %11 : i1
    %15 = nv.cast %14 : i1 to index
    %16 = nv.sub %5, %15 : index
    %warps = nv.cast %16 : index to ui32
    %17 = nv.constant 0 : index
    %18 = nv.eq %thread, %17 : index
    nv.if %18 {
      %19 = nv.constant 0 : index
      %20 = nv.constant 2 : index
      %21 = nv.constant 1 : index
      nv.for %stage = %19 to %20 step %21 {
        %22 = nv.smem_address %full[%stage] : memref<2xui64, #nv.memory<shared>>
        %23 = nv.smem_address %empty[%stage] : memref<2xui64, #nv.memory<shared>>
        %24 = nv.constant 1 : ui32
        nv.mbarrier_init %22, %24 : !nv.smem_address, ui32
        nv.mbarrier_init %23, %warps : !nv.smem_address, ui32
      }
    }
    nv.proxy_fence
    nv.barrier
    %25 = nv.min %c0, %n : index
    %26 = nv.constant 0 : index
    %27 = nv.constant 1 : index
    %28 = nv.constant 1 : index
    %29 = nv.for %stage_1 = %26 to %27 step %28 iter_args(%ahead = %25) -> (index) {
      %30 = nv.lt %ahead, %n : index
      nv.if %30 {
        %31 = nv.constant 32 : index
        %32 = nv.lt %thread, %31 : index
        nv.if %32 {
          %is_elected = nv.elect_sync
          nv.if ElectSync %is_elected {
            %33 = nv.smem_address %full[%stage_1] : memref<2xui64, #nv.memory<shared>>
            %34 = nv.constant 128 : ui32
            nv.mbarrier_arrive_expect_tx %33, %34 : !nv.smem_address, ui32
            %35 = nv.constant 0 : index
            %36 = nv.constant 32 : index
            nv.bulk_copy %x[%ahead] to %tile[%stage_1, %35] count %36 barrier %33 : memref<?xi32>, memref<2x32xi32, #nv.memory<shared>>
          }
        }
      }
      %37 = nv.add %ahead, %c32 : index
      %38 = nv.min %37, %n : index
      nv.yield %38 : index
    } {nv.unroll = 1 : i64}
    %39 = nv.constant 0 : index
    %40, %41, %42 = nv.for %start = %c0 to %n step %c32 iter_args(%stage_2 = %39, %ahead_1 = %29, %parity = %0) -> (index, index, ui32) {
      %43 = nv.constant 0 : index
      %is_first = nv.eq %stage_2, %43 : index
      %44 = nv.constant 1 : ui32
      %flipped = nv.bitwise_xor %parity, %44 : ui32
      nv.barrier
      %45 = nv.constant 1 : index
      %46 = nv.sub %stage_2, %45 : index
      %47 = nv.constant 1 : index
      %freed = nv.where %is_first, %47, %46 : index
      %48 = nv.where %is_first, %flipped, %parity : ui32
      %49 = nv.lt %ahead_1, %n : index
      nv.if %49 {
        %50 = nv.constant 32 : index
        %51 = nv.lt %thread, %50 : index
        nv.if %51 {
          %is_elected_1 = nv.elect_sync
          nv.if ElectSync %is_elected_1 {
            %52 = nv.smem_address %empty[%freed] : memref<2xui64, #nv.memory<shared>>
            nv.mbarrier_wait_parity %52, %48 : !nv.smem_address, ui32
            nv.proxy_fence shared
            %53 = nv.smem_address %full[%freed] : memref<2xui64, #nv.memory<shared>>
            %54 = nv.constant 128 : ui32
            nv.mbarrier_arrive_expect_tx %53, %54 : !nv.smem_address, ui32
            %55 = nv.constant 0 : index
            %56 = nv.constant 32 : index
            nv.bulk_copy %x[%ahead_1] to %tile[%freed, %55] count %56 barrier %53 : memref<?xi32>, memref<2x32xi32, #nv.memory<shared>>
          }
        }
      }
      nv.warp_barrier
      %57 = nv.smem_address %full[%stage_2] : memref<2xui64, #nv.memory<shared>>
      nv.mbarrier_wait_parity %57, %parity : !nv.smem_address, ui32
      %y_at = nv.bit_address %y[%start] : memref<?xi32>
      %58 = nv.constant 127 : ui64
      %59 = nv.bitwise_and %y_at, %58 : ui64
      %60 = nv.constant 0 : ui64
      %fits_vectors = nv.eq %59, %60 : ui64
      nv.if Vectorize %fits_vectors {
        %61 = nv.constant 3 : index
        %vector_limit = nv.constant 29 : index
        %62 = nv.constant 4 : index
        %63 = nv.mul %thread, %62 : index
        %stride = nv.mul %threads, %62 : index
        nv.for %i = %63 to %vector_limit step %stride {
          %lanes = nv.alloc : memref<4xi32, #nv.memory<register>>
          %64 = nv.constant 0 : index
          %65 = nv.constant 4 : index
          %66 = nv.constant 1 : index
          nv.for %k = %64 to %65 step %66 {
            %67 = nv.add %i, %k : index
            %j = nv.sub %c31, %67 : index
            %v = nv.load %tile[%stage_2, %j] : memref<2x32xi32, #nv.memory<shared>>
            nv.store %v, %lanes[%k] : memref<4xi32, #nv.memory<register>>
          } {nv.unroll = 4 : i64}
          %v_1 = nv.load %lanes[%64] : memref<4xi32, #nv.memory<register>>, vector<4xi32>
          %68 = nv.add %start, %i : index
          nv.store %v_1, %y[%68] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
        } {nv.unroll = 1 : i64}
      } else {
        nv.for %i_1 = %thread to %c32 step %threads {
          %at = nv.add %start, %i_1 : index
          %j_1 = nv.sub %c31, %i_1 : index
          %v_2 = nv.load %tile[%stage_2, %j_1] : memref<2x32xi32, #nv.memory<shared>>
          nv.store %v_2, %y[%at] : memref<?xi32>
        } {nv.unroll = 1 : i64}
      }
      %69 = nv.smem_address %empty[%stage_2] : memref<2xui64, #nv.memory<shared>>
      nv.warp_barrier
      %70 = nv.constant 31 : index
      %71 = nv.bitwise_and %thread, %70 : index
      %72 = nv.constant 0 : index
      %73 = nv.eq %71, %72 : index
      nv.if %73 {
        nv.mbarrier_arrive %69 : !nv.smem_address
      }
      %74 = nv.constant 1 : index
      %wraps = nv.eq %stage_2, %74 : index
      %75 = nv.constant 1 : index
      %76 = nv.add %stage_2, %75 : index
      %77 = nv.constant 0 : index
      %78 = nv.where %wraps, %77, %76 : index
      %79 = nv.add %ahead_1, %c32 : index
      %80 = nv.min %79, %n : index
      %81 = nv.where %wraps, %flipped, %parity : ui32
      nv.yield %78, %80, %81 : index, index, ui32
    } {nv.unroll = 1 : i64}
    nv.barrier
    %82 = nv.constant 0 : index
    nv.if %18 {
      %83 = nv.constant 0 : index
      %84 = nv.constant 2 : index
      %85 = nv.constant 1 : index
      nv.for %stage_3 = %83 to %84 step %85 {
        %86 = nv.smem_address %full[%stage_3] : memref<2xui64, #nv.memory<shared>>
        %87 = nv.smem_address %empty[%stage_3] : memref<2xui64, #nv.memory<shared>>
        nv.mbarrier_inval %86 : !nv.smem_address
        nv.mbarrier_inval %87 : !nv.smem_address
      }
    }
  }
}

