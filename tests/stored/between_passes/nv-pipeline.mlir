builtin.module {
  func.func @square(%v: i32) -> i32 {
    %r = nv.mul %v, %v : i32
    func.return %r : i32
  }
  nv.kernel @elementwise(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-pipeline", nv.block = ["min(power_of_two(max(ceildiv(size(0, 0), 4), ceildiv(size(0, 0) - 3, 4))), 256)", "1", "1"], nv.grid = ["1", "1", "1"]} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %0 = nv.constant 4 : index
    %1 = nv.id TIDx
    %2 = nv.extent TIDx
    %3 = nv.mul %1, %0 : index
    %4 = nv.add %c0, %3 : index
    %stride = nv.mul %2, %0 : index
    nv.for %first = %4 to %n step %stride {
      %5 = nv.constant 4 : index
      %6 = nv.add %first, %5 : index
      %end = nv.min %6, %n : index
      %x_at = nv.bit_address %x[%first] : memref<?xi32>
      %7 = nv.constant 127 : ui64
      %8 = nv.bitwise_and %x_at, %7 : ui64
      %9 = nv.constant 0 : ui64
      %10 = nv.eq %8, %9 : ui64
      %y_at = nv.bit_address %y[%first] : memref<?xi32>
      %11 = nv.constant 127 : ui64
      %12 = nv.bitwise_and %y_at, %11 : ui64
      %13 = nv.constant 0 : ui64
      %14 = nv.eq %12, %13 : ui64
      %fits_vectors = nv.logical_and %10, %14 : i1
      %tail = nv.if Vectorize %fits_vectors -> (index) {
        %15 = nv.constant 3 : index
        %vector_limit = nv.sub %end, %15 : index
        %16 = nv.constant 4 : index
        nv.for %i = %first to %vector_limit step %16 {
          %v = nv.load %x[%i] {nv.guarded} : memref<?xi32>, vector<4xi32>
          %lanes = nv.alloc : memref<4xi32, #nv.memory<register>>
          %17 = nv.constant 0 : index
          %18 = nv.constant 4 : index
          %19 = nv.constant 1 : index
          nv.for %k = %17 to %18 step %19 {
            %20 = nv.add %i, %k : index
            %v_k = nv.extract %v[%k] : vector<4xi32>
            %s = func.call @square(%v_k) {nv.pure} : (i32) -> i32
            nv.store %s, %lanes[%k] : memref<4xi32, #nv.memory<register>>
          } {nv.unroll = 4 : i64}
          %s_1 = nv.load %lanes[%17] : memref<4xi32, #nv.memory<register>>, vector<4xi32>
          nv.store %s_1, %y[%i] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
        }
        %21 = nv.sub %end, %first : index
        %22 = nv.constant 0 : index
        %23 = nv.max %21, %22 : index
        %24 = nv.constant -4 : index
        %25 = nv.bitwise_and %23, %24 : index
        %26 = nv.add %first, %25 : index
        nv.yield %26 : index
      } else {
        nv.yield %first : index
      }
      nv.for %i_1 = %tail to %end step %c1 {
        %v_1 = nv.load %x[%i_1] : memref<?xi32>
        %s_2 = func.call @square(%v_1) {nv.pure} : (i32) -> i32
        nv.store %s_2, %y[%i_1] : memref<?xi32>
      } {nv.unroll = 1 : i64}
    } {nv.unroll = 1 : i64}
    %27 = nv.constant 4 : index
    %28 = nv.id TIDx
    %29 = nv.extent TIDx
    %30 = nv.mul %28, %27 : index
    %31 = nv.add %c0, %30 : index
    %stride_1 = nv.mul %29, %27 : index
    nv.for %first_1 = %31 to %n step %stride_1 {
      %32 = nv.constant 4 : index
      %33 = nv.add %first_1, %32 : index
      %end_1 = nv.min %33, %n : index
      %x_at_1 = nv.bit_address %x[%first_1] : memref<?xi32>
      %34 = nv.constant 127 : ui64
      %35 = nv.bitwise_and %x_at_1, %34 : ui64
      %36 = nv.constant 0 : ui64
      %37 = nv.eq %35, %36 : ui64
      %y_at_1 = nv.bit_address %y[%first_1] : memref<?xi32>
      %38 = nv.constant 127 : ui64
      %39 = nv.bitwise_and %y_at_1, %38 : ui64
      %40 = nv.constant 0 : ui64
      %41 = nv.eq %39, %40 : ui64
      %y_at_2 = nv.bit_address %y[%first_1] : memref<?xi32>
      %42 = nv.constant 127 : ui64
      %43 = nv.bitwise_and %y_at_2, %42 : ui64
      %44 = nv.constant 0 : ui64
      %45 = nv.eq %43, %44 : ui64
      %fits_vectors_1 = nv.logical_and %37, %41 : i1
      %fits_vectors_2 = nv.logical_and %fits_vectors_1, %45 : i1
      %tail_1 = nv.if Vectorize %fits_vectors_2 -> (index) {
        %46 = nv.constant 3 : index
        %vector_limit_1 = nv.sub %end_1, %46 : index
        %47 = nv.constant 4 : index
        nv.for %i_2 = %first_1 to %vector_limit_1 step %47 {
          %v_2 = nv.load %x[%i_2] {nv.guarded} : memref<?xi32>, vector<4xi32>
          %s_3 = nv.load %y[%i_2] {nv.guarded} : memref<?xi32>, vector<4xi32>
          %t = nv.add %s_3, %v_2 : vector<4xi32>
          nv.store %t, %y[%i_2] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
        }
        %48 = nv.sub %end_1, %first_1 : index
        %49 = nv.constant 0 : index
        %50 = nv.max %48, %49 : index
        %51 = nv.constant -4 : index
        %52 = nv.bitwise_and %50, %51 : index
        %53 = nv.add %first_1, %52 : index
        nv.yield %53 : index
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
    %54 = nv.constant 0 : index
    %x_at_2 = nv.bit_address %x[%54] : memref<?xi32>
    %55 = nv.constant 127 : ui64
    %56 = nv.bitwise_and %x_at_2, %55 : ui64
    %57 = nv.constant 0 : ui64
    %fits_vectors_3 = nv.eq %56, %57 : ui64
    %tail_2 = nv.if Vectorize %fits_vectors_3 -> (index) {
      %58 = nv.constant 3 : index
      %vector_limit_2 = nv.sub %n, %58 : index
      %59 = nv.constant 4 : index
      %60 = nv.id TIDx
      %61 = nv.extent TIDx
      %62 = nv.mul %60, %59 : index
      %63 = nv.add %c0, %62 : index
      %stride_2 = nv.mul %61, %59 : index
      nv.for %i_4 = %63 to %vector_limit_2 step %stride_2 {
        %lanes_1 = nv.alloc : memref<4xi32, #nv.memory<register>>
        %64 = nv.constant 0 : index
        %65 = nv.constant 4 : index
        %66 = nv.constant 1 : index
        nv.for %k_1 = %64 to %65 step %66 {
          %67 = nv.add %i_4, %k_1 : index
          %j = nv.sub %last, %67 : index
          %v_4 = nv.load %y[%j] : memref<?xi32>
          nv.store %v_4, %lanes_1[%k_1] : memref<4xi32, #nv.memory<register>>
        } {nv.unroll = 4 : i64}
        %v_5 = nv.load %lanes_1[%64] : memref<4xi32, #nv.memory<register>>, vector<4xi32>
        nv.store %v_5, %x[%i_4] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
      } {nv.unroll = 1 : i64}
      %68 = nv.sub %n, %c0 : index
      %69 = nv.constant 0 : index
      %70 = nv.max %68, %69 : index
      %71 = nv.constant -4 : index
      %72 = nv.bitwise_and %70, %71 : index
      %73 = nv.add %c0, %72 : index
      nv.yield %73 : index
    } else {
      nv.yield %c0 : index
    }
    %74 = nv.id TIDx
    %75 = nv.extent TIDx
    %76 = nv.mul %74, %c1 : index
    %77 = nv.add %tail_2, %76 : index
    %stride_3 = nv.mul %75, %c1 : index
    nv.for %i_5 = %77 to %n step %stride_3 {
      %j_1 = nv.sub %last, %i_5 : index
      %v_6 = nv.load %y[%j_1] : memref<?xi32>
      nv.store %v_6, %x[%i_5] : memref<?xi32>
    } {nv.unroll = 1 : i64}
  }
  nv.kernel @below_max(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}, %shares0: memref<?x!nv.struct<most: i32, has_any: i1>> {nv.computed = "blocks(0)", nv.restrict}, %arrived0: memref<?xindex> {nv.computed = "1", nv.restrict}) attributes {nv.then = ["below_max_part2"], nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.stage = "nv-pipeline", nv.block = ["1", "1", "1"], nv.grid = ["max(min(size(0, 0), 1024), 1)", "1", "1"]} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %0 = nv.constant false : i1
    %1 = nv.id BIDx
    %2 = nv.extent BIDx
    %3 = nv.mul %1, %c1 : index
    %4 = nv.add %c0, %3 : index
    %stride = nv.mul %2, %c1 : index
    %m, %has_any = nv.for %i = %4 to %n step %stride iter_args(%m_1 = %least, %has_any_1 = %0) -> (i32, i1) {
      %v = nv.load %x[%i] : memref<?xi32>
      %5 = nv.constant true : i1
      %joined, %6 = nv.combine (%a = %m_1, %7 = %has_any_1), (%b = %v, %8 = %5) -> (i32, i1) {
        %larger = nv.max %a, %b : i32
        %9 = nv.where %8, %larger, %a : i32
        %10 = nv.where %7, %9, %b : i32
        %11 = nv.logical_or %7, %8 : i1
        nv.yield %10, %11 : i32, i1
      } {nv.flagged}
      nv.yield %joined, %6 : i32, i1
    }
    %12 = nv.constant 0 : index
    %13 = nv.constant 1 : index
    %14 = nv.extent BIDx
    %15 = nv.id BIDx
    %16 = nv.mul %12, %14 : index
    %slot = nv.add %16, %15 : index
    %17 = nv.extent BIDx
    %blocks = nv.mul %13, %17 : index
    %parts = nv.construct %m, %has_any : !nv.struct<most: i32, has_any: i1>
    %18 = nv.constant 1 : index
    nv.store %parts, %shares0[%slot] : memref<?x!nv.struct<most: i32, has_any: i1>>
    nv.fence device
    %ticket = nv.atomic add %18, %arrived0[%12] : memref<?xindex>
    nv.fence device
    %19 = nv.constant 1 : index
    %20 = nv.sub %blocks, %19 : index
    %is_last = nv.eq %ticket, %20 : index
    %21 = nv.constant 0 : index
    nv.if ReductionWrite %is_last {
      %22 = nv.constant 0 : index
      %23 = nv.atomic exchange %22, %arrived0[%12] : memref<?xindex>
      %24 = nv.mul %12, %blocks : index
      %25 = nv.constant 0 : index
      %26 = nv.constant 1 : index
      %of_thread, %of_thread_1 = nv.for %block = %25 to %blocks step %26 iter_args(%joined_1 = %least, %joined_2 = %0) -> (i32, i1) {
        %27 = nv.add %24, %block : index
        %share = nv.load %shares0[%27] : memref<?x!nv.struct<most: i32, has_any: i1>>
        %share_most = nv.extract %share[most] : !nv.struct<most: i32, has_any: i1>
        %share_has_any = nv.extract %share[has_any] : !nv.struct<most: i32, has_any: i1>
        %28, %29 = nv.combine (%a_1 = %joined_1, %30 = %joined_2), (%b_1 = %share_most, %31 = %share_has_any) -> (i32, i1) {
          %larger_1 = nv.max %a_1, %b_1 : i32
          %32 = nv.where %31, %larger_1, %a_1 : i32
          %33 = nv.where %30, %32, %b_1 : i32
          %34 = nv.logical_or %30, %31 : i1
          nv.yield %33, %34 : i32, i1
        } {nv.flagged}
        nv.yield %28, %29 : i32, i1
      }
      %35 = nv.constant true : i1
      %most, %36 = nv.combine (%a_2 = %least, %37 = %35), (%b_2 = %of_thread, %38 = %of_thread_1) -> (i32, i1) {
        %larger_2 = nv.max %a_2, %b_2 : i32
        %39 = nv.where %38, %larger_2, %a_2 : i32
        %40 = nv.where %37, %39, %b_2 : i32
        %41 = nv.logical_or %37, %38 : i1
        nv.yield %40, %41 : i32, i1
      } {nv.flagged}
      nv.store %most, %saved0[%21] : memref<?xi32>
    }
  }
  nv.kernel @below_max_part2(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}, %stream: index {nv.computed = "stream()"}, %streams: index {nv.computed = "streams()"}) attributes {nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDx, TIDy, TIDz>, nv.stage = "nv-pipeline", nv.block = ["1", "1", "1"], nv.grid = ["1", "1", "1"], nv.streams = "max(min(size(0, 0), 4), 1)"} {
    %0 = nv.constant 0 : index
    %most = nv.load %saved0[%0] : memref<?xi32>
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %1 = nv.mul %stream, %c1 : index
    %2 = nv.add %c0, %1 : index
    %stride = nv.mul %streams, %c1 : index
    nv.for %i = %2 to %n step %stride {
      %v = nv.load %x[%i] : memref<?xi32>
      %d = nv.sub %v, %most : i32
      nv.store %d, %y[%i] : memref<?xi32>
    }
  }
  nv.kernel @by_hand(%x: memref<?xi32>, %y: memref<?xi32>) attributes {nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-pipeline", nv.block = ["min(power_of_two(ceildiv(size(0, 0) - 3, 4)), 256)", "1", "1"]} {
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
      %10 = nv.add %c0, %9 : index
      %stride = nv.mul %8, %6 : index
      %11 = nv.for %i = %10 to %vector_limit step %stride iter_args(%s_1 = %0) -> (i32) {
        %v = nv.load %x[%i] {nv.guarded} : memref<?xi32>, vector<4xi32>
        %12 = nv.constant 0 : index
        %13 = nv.constant 4 : index
        %14 = nv.constant 1 : index
        %15 = nv.for %k = %12 to %13 step %14 iter_args(%s_2 = %s_1) -> (i32) {
          %16 = nv.add %i, %k : index
          %v_k = nv.extract %v[%k] : vector<4xi32>
          %t = nv.add %s_2, %v_k : i32
          nv.yield %t : i32
        } {nv.unroll = 4 : i64}
        nv.yield %15 : i32
      } {nv.unroll = 1 : i64}
      %17 = nv.sub %n, %c0 : index
      %18 = nv.constant 0 : index
      %19 = nv.max %17, %18 : index
      %20 = nv.constant -4 : index
      %21 = nv.bitwise_and %19, %20 : index
      %22 = nv.add %c0, %21 : index
      nv.yield %11, %22 : i32, index
    } else {
      nv.yield %0, %c0 : i32, index
    }
    %23 = nv.id TIDx
    %24 = nv.extent TIDx
    %25 = nv.mul %23, %c1 : index
    %26 = nv.add %tail, %25 : index
    %stride_1 = nv.mul %24, %c1 : index
    %s_3 = nv.for %i_1 = %26 to %n step %stride_1 iter_args(%s_4 = %s) -> (i32) {
      %v_1 = nv.load %x[%i_1] : memref<?xi32>
      %t_1 = nv.add %s_4, %v_1 : i32
      nv.yield %t_1 : i32
    } {nv.unroll = 1 : i64}
    %of_block = nv.block_reduce <TIDx> %s_3, %partials : memref<64xi32, #nv.memory<shared>> (%a, %b_1) {
      %27 = nv.add %a, %b_1 : i32
      nv.yield %27 : i32
    }
    %sum = nv.add %zero, %of_block : i32
    %28 = nv.id TIDx
    %29 = nv.constant 0 : index
    %is_first = nv.eq %28, %29 : index
    nv.if ReductionWrite %is_first {
      nv.for Unroll %k_1 = %c0 to %c1 step %c1 {
        %old = nv.atomic add %sum, %y[%b] : memref<?xi32>
      }
    }
  }
  nv.kernel @staged(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.once, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-pipeline", nv.block = ["min(power_of_two(256), 256)", "1", "1"], nv.grid = ["1", "1", "1"]} {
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
    %4 = nv.div %2, %3 : index
    %5 = nv.mod %2, %3 : index
    %6 = nv.constant 0 : index
    %7 = nv.ne %5, %6 : index
    %8 = nv.constant 0 : index
    %9 = nv.lt %5, %8 : index
    %10 = nv.constant 0 : index
    %11 = nv.lt %3, %10 : index
    %12 = nv.bitwise_xor %9, %11 : i1
    %13 = nv.bitwise_and %7, %12 : i1
    %14 = nv.cast %13 : i1 to index
    %15 = nv.sub %4, %14 : index
    %warps = nv.cast %15 : index to ui32
    %16 = nv.constant 0 : index
    %17 = nv.eq %thread, %16 : index
    nv.if %17 {
      %18 = nv.constant 0 : index
      %19 = nv.constant 2 : index
      %20 = nv.constant 1 : index
      nv.for %stage = %18 to %19 step %20 {
        %21 = nv.smem_address %full[%stage] : memref<2xui64, #nv.memory<shared>>
        %22 = nv.smem_address %empty[%stage] : memref<2xui64, #nv.memory<shared>>
        %23 = nv.constant 1 : ui32
        nv.mbarrier_init %21, %23 : !nv.smem_address, ui32
        nv.mbarrier_init %22, %warps : !nv.smem_address, ui32
      }
    }
    nv.proxy_fence
    nv.barrier
    %24 = nv.min %c0, %n : index
    %25 = nv.constant 0 : index
    %26 = nv.constant 1 : index
    %27 = nv.constant 1 : index
    %28 = nv.for %stage_1 = %25 to %26 step %27 iter_args(%ahead = %24) -> (index) {
      %29 = nv.lt %ahead, %n : index
      nv.if %29 {
        %30 = nv.constant 32 : index
        %31 = nv.lt %thread, %30 : index
        nv.if %31 {
          %is_elected = nv.elect_sync
          nv.if ElectSync %is_elected {
            %32 = nv.smem_address %full[%stage_1] : memref<2xui64, #nv.memory<shared>>
            %33 = nv.constant 128 : ui32
            nv.mbarrier_arrive_expect_tx %32, %33 : !nv.smem_address, ui32
            %34 = nv.constant 0 : index
            %35 = nv.constant 32 : index
            nv.bulk_copy %x[%ahead] to %tile[%stage_1, %34] count %35 barrier %32 : memref<?xi32>, memref<2x32xi32, #nv.memory<shared>>
          }
        }
      }
      %36 = nv.add %ahead, %c32 : index
      %37 = nv.min %36, %n : index
      nv.yield %37 : index
    } {nv.unroll = 1 : i64}
    %38 = nv.constant 0 : index
    %39, %40, %41 = nv.for %start = %c0 to %n step %c32 iter_args(%stage_2 = %38, %ahead_1 = %28, %parity = %0) -> (index, index, ui32) {
      %42 = nv.constant 0 : index
      %is_first = nv.eq %stage_2, %42 : index
      %43 = nv.constant 1 : ui32
      %flipped = nv.bitwise_xor %parity, %43 : ui32
      nv.barrier
      %44 = nv.constant 1 : index
      %45 = nv.sub %stage_2, %44 : index
      %46 = nv.constant 1 : index
      %freed = nv.where %is_first, %46, %45 : index
      %47 = nv.where %is_first, %flipped, %parity : ui32
      %48 = nv.lt %ahead_1, %n : index
      nv.if %48 {
        %49 = nv.constant 32 : index
        %50 = nv.lt %thread, %49 : index
        nv.if %50 {
          %is_elected_1 = nv.elect_sync
          nv.if ElectSync %is_elected_1 {
            %51 = nv.smem_address %empty[%freed] : memref<2xui64, #nv.memory<shared>>
            nv.mbarrier_wait_parity %51, %47 : !nv.smem_address, ui32
            nv.proxy_fence shared
            %52 = nv.smem_address %full[%freed] : memref<2xui64, #nv.memory<shared>>
            %53 = nv.constant 128 : ui32
            nv.mbarrier_arrive_expect_tx %52, %53 : !nv.smem_address, ui32
            %54 = nv.constant 0 : index
            %55 = nv.constant 32 : index
            nv.bulk_copy %x[%ahead_1] to %tile[%freed, %54] count %55 barrier %52 : memref<?xi32>, memref<2x32xi32, #nv.memory<shared>>
          }
        }
      }
      nv.warp_barrier
      %56 = nv.smem_address %full[%stage_2] : memref<2xui64, #nv.memory<shared>>
      nv.mbarrier_wait_parity %56, %parity : !nv.smem_address, ui32
      %y_at = nv.bit_address %y[%start] : memref<?xi32>
      %57 = nv.constant 127 : ui64
      %58 = nv.bitwise_and %y_at, %57 : ui64
      %59 = nv.constant 0 : ui64
      %fits_vectors = nv.eq %58, %59 : ui64
      nv.if Vectorize %fits_vectors {
        %60 = nv.constant 3 : index
        %vector_limit = nv.sub %c32, %60 : index
        %61 = nv.constant 4 : index
        %62 = nv.id TIDx
        %63 = nv.extent TIDx
        %64 = nv.mul %62, %61 : index
        %65 = nv.add %c0, %64 : index
        %stride = nv.mul %63, %61 : index
        nv.for %i = %65 to %vector_limit step %stride {
          %lanes = nv.alloc : memref<4xi32, #nv.memory<register>>
          %66 = nv.constant 0 : index
          %67 = nv.constant 4 : index
          %68 = nv.constant 1 : index
          nv.for %k = %66 to %67 step %68 {
            %69 = nv.add %i, %k : index
            %j = nv.sub %c31, %69 : index
            %v = nv.load %tile[%stage_2, %j] : memref<2x32xi32, #nv.memory<shared>>
            nv.store %v, %lanes[%k] : memref<4xi32, #nv.memory<register>>
          } {nv.unroll = 4 : i64}
          %v_1 = nv.load %lanes[%66] : memref<4xi32, #nv.memory<register>>, vector<4xi32>
          %70 = nv.add %start, %i : index
          nv.store %v_1, %y[%70] {nv.guarded, nv.unsplit} : memref<?xi32>, vector<4xi32>
        } {nv.unroll = 1 : i64}
      } else {
        %71 = nv.id TIDx
        %72 = nv.extent TIDx
        %73 = nv.mul %71, %c1 : index
        %74 = nv.add %c0, %73 : index
        %stride_1 = nv.mul %72, %c1 : index
        nv.for %i_1 = %74 to %c32 step %stride_1 {
          %at = nv.add %start, %i_1 : index
          %j_1 = nv.sub %c31, %i_1 : index
          %v_2 = nv.load %tile[%stage_2, %j_1] : memref<2x32xi32, #nv.memory<shared>>
          nv.store %v_2, %y[%at] : memref<?xi32>
        } {nv.unroll = 1 : i64}
      }
      %75 = nv.smem_address %empty[%stage_2] : memref<2xui64, #nv.memory<shared>>
      nv.warp_barrier
      %76 = nv.constant 31 : index
      %77 = nv.bitwise_and %thread, %76 : index
      %78 = nv.constant 0 : index
      %79 = nv.eq %77, %78 : index
      nv.if %79 {
        nv.mbarrier_arrive %75 : !nv.smem_address
      }
      %80 = nv.constant 1 : index
      %wraps = nv.eq %stage_2, %80 : index
      %81 = nv.constant 1 : index
      %82 = nv.add %stage_2, %81 : index
      %83 = nv.constant 0 : index
      %84 = nv.where %wraps, %83, %82 : index
      %85 = nv.add %ahead_1, %c32 : index
      %86 = nv.min %85, %n : index
      %87 = nv.where %wraps, %flipped, %parity : ui32
      nv.yield %84, %86, %87 : index, index, ui32
    } {nv.unroll = 1 : i64}
    nv.barrier
    %88 = nv.constant 0 : index
    %89 = nv.eq %thread, %88 : index
    nv.if %89 {
      %90 = nv.constant 0 : index
      %91 = nv.constant 2 : index
      %92 = nv.constant 1 : index
      nv.for %stage_3 = %90 to %91 step %92 {
        %93 = nv.smem_address %full[%stage_3] : memref<2xui64, #nv.memory<shared>>
        %94 = nv.smem_address %empty[%stage_3] : memref<2xui64, #nv.memory<shared>>
        nv.mbarrier_inval %93 : !nv.smem_address
        nv.mbarrier_inval %94 : !nv.smem_address
      }
    }
  }
}

