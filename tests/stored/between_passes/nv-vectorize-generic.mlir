"builtin.module"() ({
  "func.func"() <{sym_name = "square", function_type = (i32) -> i32}> ({
  ^bb0(%v: i32):
    %r = "nv.mul"(%v, %v) : (i32, i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
  "nv.kernel"() <{sym_name = "elementwise", arg_attrs = [{nv.restrict}, {nv.restrict}]}> ({
  ^bb0(%x: memref<?xi32>, %y: memref<?xi32>):
    %c0 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %c1 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
    %n = "nv.dim"(%x) <{dimension = #builtin.int<0>}> : (memref<?xi32>) -> index
    %0 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
    "nv.for"(%c0, %n, %0) <{parallel = #nv.parallel<TIDx>}> ({
    ^bb0(%first: index):
      %1 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
      %2 = "nv.add"(%first, %1) : (index, index) -> index
      %end = "nv.min"(%2, %n) : (index, index) -> index
      %x_at = "nv.bit_address"(%x, %first) : (memref<?xi32>, index) -> ui64
      %3 = "nv.constant"() <{value = #nv.value<127 : ui64>}> : () -> ui64
      %4 = "nv.bitwise_and"(%x_at, %3) : (ui64, ui64) -> ui64
      %5 = "nv.constant"() <{value = #nv.value<0 : ui64>}> : () -> ui64
      %6 = "nv.eq"(%4, %5) : (ui64, ui64) -> i1
      %y_at = "nv.bit_address"(%y, %first) : (memref<?xi32>, index) -> ui64
      %7 = "nv.constant"() <{value = #nv.value<127 : ui64>}> : () -> ui64
      %8 = "nv.bitwise_and"(%y_at, %7) : (ui64, ui64) -> ui64
      %9 = "nv.constant"() <{value = #nv.value<0 : ui64>}> : () -> ui64
      %10 = "nv.eq"(%8, %9) : (ui64, ui64) -> i1
      %fits_vectors = "nv.logical_and"(%6, %10) : (i1, i1) -> i1
      %tail = "nv.if"(%fits_vectors) <{predicate = "Vectorize"}> ({
        %11 = "nv.constant"() <{value = #nv.value<3 : index>}> : () -> index
        %vector_limit = "nv.sub"(%end, %11) : (index, index) -> index
        %12 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
        "nv.for"(%first, %vector_limit, %12) ({
        ^bb0(%i: index):
          %v = "nv.load"(%x, %i) {nv.guarded} : (memref<?xi32>, index) -> vector<4xi32>
          %lanes = "nv.alloc"() : () -> memref<4xi32, #nv.memory<register>>
          %13 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
          %14 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
          %15 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
          "nv.for"(%13, %14, %15) ({
          ^bb0(%k: index):
            %16 = "nv.add"(%i, %k) : (index, index) -> index
            %v_k = "nv.extract"(%v, %k) : (vector<4xi32>, index) -> i32
            %s = "func.call"(%v_k) <{callee = @square}> {nv.pure} : (i32) -> i32
            "nv.store"(%s, %lanes, %k) : (i32, memref<4xi32, #nv.memory<register>>, index) -> ()
          }) {nv.unroll = 4 : i64} : (index, index, index) -> ()
          %s_1 = "nv.load"(%lanes, %13) : (memref<4xi32, #nv.memory<register>>, index) -> vector<4xi32>
          "nv.store"(%s_1, %y, %i) {nv.guarded, nv.unsplit} : (vector<4xi32>, memref<?xi32>, index) -> ()
        }) : (index, index, index) -> ()
        %17 = "nv.sub"(%end, %first) : (index, index) -> index
        %18 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
        %19 = "nv.max"(%17, %18) : (index, index) -> index
        %20 = "nv.constant"() <{value = #nv.value<-4 : index>}> : () -> index
        %21 = "nv.bitwise_and"(%19, %20) : (index, index) -> index
        %22 = "nv.add"(%first, %21) : (index, index) -> index
        "nv.yield"(%22) : (index) -> ()
      }, {
        "nv.yield"(%first) : (index) -> ()
      }) : (i1) -> index
      "nv.for"(%tail, %end, %c1) ({
      ^bb0(%i_1: index):
        %v_1 = "nv.load"(%x, %i_1) : (memref<?xi32>, index) -> i32
        %s_2 = "func.call"(%v_1) <{callee = @square}> {nv.pure} : (i32) -> i32
        "nv.store"(%s_2, %y, %i_1) : (i32, memref<?xi32>, index) -> ()
      }) {nv.unroll = 1 : i64} : (index, index, index) -> ()
    }) {nv.tied, nv.unroll = 1 : i64} : (index, index, index) -> ()
    %23 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
    "nv.for"(%c0, %n, %23) <{parallel = #nv.parallel<TIDx>}> ({
    ^bb0(%first_1: index):
      %24 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
      %25 = "nv.add"(%first_1, %24) : (index, index) -> index
      %end_1 = "nv.min"(%25, %n) : (index, index) -> index
      %x_at_1 = "nv.bit_address"(%x, %first_1) : (memref<?xi32>, index) -> ui64
      %26 = "nv.constant"() <{value = #nv.value<127 : ui64>}> : () -> ui64
      %27 = "nv.bitwise_and"(%x_at_1, %26) : (ui64, ui64) -> ui64
      %28 = "nv.constant"() <{value = #nv.value<0 : ui64>}> : () -> ui64
      %29 = "nv.eq"(%27, %28) : (ui64, ui64) -> i1
      %y_at_1 = "nv.bit_address"(%y, %first_1) : (memref<?xi32>, index) -> ui64
      %30 = "nv.constant"() <{value = #nv.value<127 : ui64>}> : () -> ui64
      %31 = "nv.bitwise_and"(%y_at_1, %30) : (ui64, ui64) -> ui64
      %32 = "nv.constant"() <{value = #nv.value<0 : ui64>}> : () -> ui64
      %33 = "nv.eq"(%31, %32) : (ui64, ui64) -> i1
      %y_at_2 = "nv.bit_address"(%y, %first_1) : (memref<?xi32>, index) -> ui64
      %34 = "nv.constant"() <{value = #nv.value<127 : ui64>}> : () -> ui64
      %35 = "nv.bitwise_and"(%y_at_2, %34) : (ui64, ui64) -> ui64
      %36 = "nv.constant"() <{value = #nv.value<0 : ui64>}> : () -> ui64
      %37 = "nv.eq"(%35, %36) : (ui64, ui64) -> i1
      %fits_vectors_1 = "nv.logical_and"(%29, %33) : (i1, i1) -> i1
      %fits_vectors_2 = "nv.logical_and"(%fits_vectors_1, %37) : (i1, i1) -> i1
      %tail_1 = "nv.if"(%fits_vectors_2) <{predicate = "Vectorize"}> ({
        %38 = "nv.constant"() <{value = #nv.value<3 : index>}> : () -> index
        %vector_limit_1 = "nv.sub"(%end_1, %38) : (index, index) -> index
        %39 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
        "nv.for"(%first_1, %vector_limit_1, %39) ({
        ^bb0(%i_2: index):
          %v_2 = "nv.load"(%x, %i_2) {nv.guarded} : (memref<?xi32>, index) -> vector<4xi32>
          %s_3 = "nv.load"(%y, %i_2) {nv.guarded} : (memref<?xi32>, index) -> vector<4xi32>
          %t = "nv.add"(%s_3, %v_2) : (vector<4xi32>, vector<4xi32>) -> vector<4xi32>
          "nv.store"(%t, %y, %i_2) {nv.guarded, nv.unsplit} : (vector<4xi32>, memref<?xi32>, index) -> ()
        }) : (index, index, index) -> ()
        %40 = "nv.sub"(%end_1, %first_1) : (index, index) -> index
        %41 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
        %42 = "nv.max"(%40, %41) : (index, index) -> index
        %43 = "nv.constant"() <{value = #nv.value<-4 : index>}> : () -> index
        %44 = "nv.bitwise_and"(%42, %43) : (index, index) -> index
        %45 = "nv.add"(%first_1, %44) : (index, index) -> index
        "nv.yield"(%45) : (index) -> ()
      }, {
        "nv.yield"(%first_1) : (index) -> ()
      }) : (i1) -> index
      "nv.for"(%tail_1, %end_1, %c1) ({
      ^bb0(%i_3: index):
        %v_3 = "nv.load"(%x, %i_3) : (memref<?xi32>, index) -> i32
        %s_4 = "nv.load"(%y, %i_3) : (memref<?xi32>, index) -> i32
        %t_1 = "nv.add"(%s_4, %v_3) : (i32, i32) -> i32
        "nv.store"(%t_1, %y, %i_3) : (i32, memref<?xi32>, index) -> ()
      }) {nv.unroll = 1 : i64} : (index, index, index) -> ()
    }) {nv.tied, nv.unroll = 1 : i64} : (index, index, index) -> ()
    %last = "nv.sub"(%n, %c1) : (index, index) -> index
    "nv.barrier"() : () -> ()
    %46 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %x_at_2 = "nv.bit_address"(%x, %46) : (memref<?xi32>, index) -> ui64
    %47 = "nv.constant"() <{value = #nv.value<127 : ui64>}> : () -> ui64
    %48 = "nv.bitwise_and"(%x_at_2, %47) : (ui64, ui64) -> ui64
    %49 = "nv.constant"() <{value = #nv.value<0 : ui64>}> : () -> ui64
    %fits_vectors_3 = "nv.eq"(%48, %49) : (ui64, ui64) -> i1
    %tail_2 = "nv.if"(%fits_vectors_3) <{predicate = "Vectorize"}> ({
      %50 = "nv.constant"() <{value = #nv.value<3 : index>}> : () -> index
      %vector_limit_2 = "nv.sub"(%n, %50) : (index, index) -> index
      %51 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
      "nv.for"(%c0, %vector_limit_2, %51) <{parallel = #nv.parallel<TIDx>}> ({
      ^bb0(%i_4: index):
        %lanes_1 = "nv.alloc"() : () -> memref<4xi32, #nv.memory<register>>
        %52 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
        %53 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
        %54 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
        "nv.for"(%52, %53, %54) ({
        ^bb0(%k_1: index):
          %55 = "nv.add"(%i_4, %k_1) : (index, index) -> index
          %j = "nv.sub"(%last, %55) : (index, index) -> index
          %v_4 = "nv.load"(%y, %j) : (memref<?xi32>, index) -> i32
          "nv.store"(%v_4, %lanes_1, %k_1) : (i32, memref<4xi32, #nv.memory<register>>, index) -> ()
        }) {nv.unroll = 4 : i64} : (index, index, index) -> ()
        %v_5 = "nv.load"(%lanes_1, %52) : (memref<4xi32, #nv.memory<register>>, index) -> vector<4xi32>
        "nv.store"(%v_5, %x, %i_4) {nv.guarded, nv.unsplit} : (vector<4xi32>, memref<?xi32>, index) -> ()
      }) {nv.unroll = 1 : i64} : (index, index, index) -> ()
      %56 = "nv.sub"(%n, %c0) : (index, index) -> index
      %57 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
      %58 = "nv.max"(%56, %57) : (index, index) -> index
      %59 = "nv.constant"() <{value = #nv.value<-4 : index>}> : () -> index
      %60 = "nv.bitwise_and"(%58, %59) : (index, index) -> index
      %61 = "nv.add"(%c0, %60) : (index, index) -> index
      "nv.yield"(%61) : (index) -> ()
    }, {
      "nv.yield"(%c0) : (index) -> ()
    }) : (i1) -> index
    "nv.for"(%tail_2, %n, %c1) <{parallel = #nv.parallel<TIDx>}> ({
    ^bb0(%i_5: index):
      %j_1 = "nv.sub"(%last, %i_5) : (index, index) -> index
      %v_6 = "nv.load"(%y, %j_1) : (memref<?xi32>, index) -> i32
      "nv.store"(%v_6, %x, %i_5) : (i32, memref<?xi32>, index) -> ()
    }) {nv.any_shape, nv.unroll = 1 : i64} : (index, index, index) -> ()
  }) {nv.bound = #nv.axes<TIDx>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-vectorize"} : () -> ()
  "nv.kernel"() <{sym_name = "below_max", arg_attrs = [{nv.restrict}, {nv.restrict}, {}, {nv.computed = "1", nv.restrict}, {nv.computed = "blocks(0)", nv.restrict}, {nv.computed = "1", nv.restrict}]}> ({
  ^bb0(%x: memref<?xi32>, %y: memref<?xi32>, %least: i32, %saved0: memref<?xi32>, %shares0: memref<?x!nv.struct<most: i32, has_any: i1>>, %arrived0: memref<?xindex>):
    %c0 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %c1 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
    %n = "nv.dim"(%x) <{dimension = #builtin.int<0>}> : (memref<?xi32>) -> index
    %0 = "nv.constant"() <{value = #nv.value<false : i1>}> : () -> i1
    %m, %has_any = "nv.for"(%c0, %n, %c1, %least, %0) <{parallel = #nv.parallel<BIDx>}> ({
    ^bb0(%i: index, %m_1: i32, %has_any_1: i1):
      %v = "nv.load"(%x, %i) : (memref<?xi32>, index) -> i32
      %1 = "nv.constant"() <{value = #nv.value<true : i1>}> : () -> i1
      %joined, %2 = "nv.combine"(%m_1, %has_any_1, %v, %1) ({
      ^bb0(%a: i32, %3: i1, %b: i32, %4: i1):
        %larger = "nv.max"(%a, %b) : (i32, i32) -> i32
        %5 = "nv.where"(%4, %larger, %a) : (i1, i32, i32) -> i32
        %6 = "nv.where"(%3, %5, %b) : (i1, i32, i32) -> i32
        %7 = "nv.logical_or"(%3, %4) : (i1, i1) -> i1
        "nv.yield"(%6, %7) : (i32, i1) -> ()
      }) {nv.flagged} : (i32, i1, i32, i1) -> (i32, i1)
      "nv.yield"(%joined, %2) : (i32, i1) -> ()
    }) {nv.private} : (index, index, index, i32, i1) -> (i32, i1)
    %8 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %9 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
    %10 = "nv.extent"() <{axis = #nv.parallel<BIDx>}> : () -> index
    %11 = "nv.id"() <{axis = #nv.parallel<BIDx>}> : () -> index
    %12 = "nv.mul"(%8, %10) : (index, index) -> index
    %slot = "nv.add"(%12, %11) : (index, index) -> index
    %13 = "nv.extent"() <{axis = #nv.parallel<BIDx>}> : () -> index
    %blocks = "nv.mul"(%9, %13) : (index, index) -> index
    %parts = "nv.construct"(%m, %has_any) : (i32, i1) -> !nv.struct<most: i32, has_any: i1>
    %14 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
    "nv.store"(%parts, %shares0, %slot) {nv.each = #nv.axes<BIDx>} : (!nv.struct<most: i32, has_any: i1>, memref<?x!nv.struct<most: i32, has_any: i1>>, index) -> ()
    "nv.fence"() <{scope = "device"}> {nv.each = #nv.axes<BIDx>} : () -> ()
    %ticket = "nv.atomic"(%14, %arrived0, %8) <{kind = "add"}> {nv.each = #nv.axes<BIDx>} : (index, memref<?xindex>, index) -> index
    "nv.fence"() <{scope = "device"}> {nv.each = #nv.axes<BIDx>} : () -> ()
    %15 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
    %16 = "nv.sub"(%blocks, %15) : (index, index) -> index
    %is_last = "nv.eq"(%ticket, %16) : (index, index) -> i1
    %17 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    "nv.if"(%is_last) <{predicate = "ReductionWrite"}> ({
      %18 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
      %19 = "nv.atomic"(%18, %arrived0, %8) <{kind = "exchange"}> : (index, memref<?xindex>, index) -> index
      %20 = "nv.mul"(%8, %blocks) : (index, index) -> index
      %21 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
      %22 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
      %of_thread, %of_thread_1 = "nv.for"(%21, %blocks, %22, %least, %0) ({
      ^bb0(%block: index, %joined_1: i32, %joined_2: i1):
        %23 = "nv.add"(%20, %block) : (index, index) -> index
        %share = "nv.load"(%shares0, %23) : (memref<?x!nv.struct<most: i32, has_any: i1>>, index) -> !nv.struct<most: i32, has_any: i1>
        %share_most = "nv.extract"(%share) <{position = "most"}> : (!nv.struct<most: i32, has_any: i1>) -> i32
        %share_has_any = "nv.extract"(%share) <{position = "has_any"}> : (!nv.struct<most: i32, has_any: i1>) -> i1
        %24, %25 = "nv.combine"(%joined_1, %joined_2, %share_most, %share_has_any) ({
        ^bb0(%a_1: i32, %26: i1, %b_1: i32, %27: i1):
          %larger_1 = "nv.max"(%a_1, %b_1) : (i32, i32) -> i32
          %28 = "nv.where"(%27, %larger_1, %a_1) : (i1, i32, i32) -> i32
          %29 = "nv.where"(%26, %28, %b_1) : (i1, i32, i32) -> i32
          %30 = "nv.logical_or"(%26, %27) : (i1, i1) -> i1
          "nv.yield"(%29, %30) : (i32, i1) -> ()
        }) {nv.flagged} : (i32, i1, i32, i1) -> (i32, i1)
        "nv.yield"(%24, %25) : (i32, i1) -> ()
      }) : (index, index, index, i32, i1) -> (i32, i1)
      %31 = "nv.constant"() <{value = #nv.value<true : i1>}> : () -> i1
      %most, %32 = "nv.combine"(%least, %31, %of_thread, %of_thread_1) ({
      ^bb0(%a_2: i32, %33: i1, %b_2: i32, %34: i1):
        %larger_2 = "nv.max"(%a_2, %b_2) : (i32, i32) -> i32
        %35 = "nv.where"(%34, %larger_2, %a_2) : (i1, i32, i32) -> i32
        %36 = "nv.where"(%33, %35, %b_2) : (i1, i32, i32) -> i32
        %37 = "nv.logical_or"(%33, %34) : (i1, i1) -> i1
        "nv.yield"(%36, %37) : (i32, i1) -> ()
      }) {nv.flagged} : (i32, i1, i32, i1) -> (i32, i1)
      "nv.store"(%most, %saved0, %17) : (i32, memref<?xi32>, index) -> ()
    }, {
    }) {nv.each = #nv.axes<BIDx>} : (i1) -> ()
  }) {nv.then = ["below_max_part2"], nv.bound = #nv.axes<BIDx>, nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.stage = "nv-vectorize"} : () -> ()
  "nv.kernel"() <{sym_name = "below_max_part2", arg_attrs = [{nv.restrict}, {nv.restrict}, {}, {nv.computed = "1", nv.restrict}]}> ({
  ^bb0(%x: memref<?xi32>, %y: memref<?xi32>, %least: i32, %saved0: memref<?xi32>):
    %0 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %most = "nv.load"(%saved0, %0) : (memref<?xi32>, index) -> i32
    %c0 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %c1 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
    %n = "nv.dim"(%x) <{dimension = #builtin.int<0>}> : (memref<?xi32>) -> index
    "nv.for"(%c0, %n, %c1) <{parallel = #nv.parallel<Stream>}> ({
    ^bb0(%i: index):
      %v = "nv.load"(%x, %i) : (memref<?xi32>, index) -> i32
      %d = "nv.sub"(%v, %most) : (i32, i32) -> i32
      "nv.store"(%d, %y, %i) : (i32, memref<?xi32>, index) -> ()
    }) : (index, index, index) -> ()
  }) {nv.bound = #nv.axes<BIDz>, nv.idle = #nv.axes<BIDx, BIDy, TIDx, TIDy, TIDz>, nv.stream = #nv.axes<BIDz>, nv.stage = "nv-vectorize"} : () -> ()
  "nv.kernel"() <{sym_name = "by_hand"}> ({
  ^bb0(%x: memref<?xi32>, %y: memref<?xi32>):
    %partials = "nv.alloc"() : () -> memref<64xi32, #nv.memory<shared>>
    %c0 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %c1 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
    %zero = "nv.constant"() <{value = #nv.value<0 : i32>}> : () -> i32
    %n = "nv.dim"(%x) <{dimension = #builtin.int<0>}> : (memref<?xi32>) -> index
    %b = "nv.id"() <{axis = #nv.parallel<BIDx>}> : () -> index
    %0 = "nv.constant"() <{value = #nv.value<0 : i32>}> : () -> i32
    %1 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %x_at = "nv.bit_address"(%x, %1) : (memref<?xi32>, index) -> ui64
    %2 = "nv.constant"() <{value = #nv.value<127 : ui64>}> : () -> ui64
    %3 = "nv.bitwise_and"(%x_at, %2) : (ui64, ui64) -> ui64
    %4 = "nv.constant"() <{value = #nv.value<0 : ui64>}> : () -> ui64
    %fits_vectors = "nv.eq"(%3, %4) : (ui64, ui64) -> i1
    %s, %tail = "nv.if"(%fits_vectors) <{predicate = "Vectorize"}> ({
      %5 = "nv.constant"() <{value = #nv.value<3 : index>}> : () -> index
      %vector_limit = "nv.sub"(%n, %5) : (index, index) -> index
      %6 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
      %7 = "nv.for"(%c0, %vector_limit, %6, %0) <{parallel = #nv.parallel<TIDx>}> ({
      ^bb0(%i: index, %s_1: i32):
        %v = "nv.load"(%x, %i) {nv.guarded} : (memref<?xi32>, index) -> vector<4xi32>
        %8 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
        %9 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
        %10 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
        %11 = "nv.for"(%8, %9, %10, %s_1) ({
        ^bb0(%k: index, %s_2: i32):
          %12 = "nv.add"(%i, %k) : (index, index) -> index
          %v_k = "nv.extract"(%v, %k) : (vector<4xi32>, index) -> i32
          %t = "nv.add"(%s_2, %v_k) : (i32, i32) -> i32
          "nv.yield"(%t) : (i32) -> ()
        }) {nv.unroll = 4 : i64} : (index, index, index, i32) -> i32
        "nv.yield"(%11) : (i32) -> ()
      }) {nv.private, nv.unroll = 1 : i64} : (index, index, index, i32) -> i32
      %13 = "nv.sub"(%n, %c0) : (index, index) -> index
      %14 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
      %15 = "nv.max"(%13, %14) : (index, index) -> index
      %16 = "nv.constant"() <{value = #nv.value<-4 : index>}> : () -> index
      %17 = "nv.bitwise_and"(%15, %16) : (index, index) -> index
      %18 = "nv.add"(%c0, %17) : (index, index) -> index
      "nv.yield"(%7, %18) : (i32, index) -> ()
    }, {
      "nv.yield"(%0, %c0) : (i32, index) -> ()
    }) : (i1) -> (i32, index)
    %s_3 = "nv.for"(%tail, %n, %c1, %s) <{parallel = #nv.parallel<TIDx>}> ({
    ^bb0(%i_1: index, %s_4: i32):
      %v_1 = "nv.load"(%x, %i_1) : (memref<?xi32>, index) -> i32
      %t_1 = "nv.add"(%s_4, %v_1) : (i32, i32) -> i32
      "nv.yield"(%t_1) : (i32) -> ()
    }) {nv.private, nv.any_shape, nv.unroll = 1 : i64} : (index, index, index, i32) -> i32
    %of_block = "nv.block_reduce"(%s_3, %partials) <{axes = #nv.axes<TIDx>}> ({
    ^bb0(%a: i32, %b_1: i32):
      %19 = "nv.add"(%a, %b_1) : (i32, i32) -> i32
      "nv.yield"(%19) : (i32) -> ()
    }) : (i32, memref<64xi32, #nv.memory<shared>>) -> i32
    %sum = "nv.add"(%zero, %of_block) : (i32, i32) -> i32
    %20 = "nv.id"() <{axis = #nv.parallel<TIDx>}> : () -> index
    %21 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %is_first = "nv.eq"(%20, %21) : (index, index) -> i1
    "nv.if"(%is_first) <{predicate = "ReductionWrite"}> ({
      "nv.for"(%c0, %c1, %c1) <{parallel = #nv.parallel<Unroll>}> ({
      ^bb0(%k_1: index):
        %old = "nv.atomic"(%sum, %y, %b) <{kind = "add"}> : (i32, memref<?xi32>, index) -> i32
      }) : (index, index, index) -> ()
    }, {
    }) {nv.only_first = #nv.axes<TIDx>} : (i1) -> ()
  }) {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<BIDx>, nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-vectorize"} : () -> ()
  "nv.kernel"() <{sym_name = "staged", arg_attrs = [{nv.restrict}, {nv.restrict}]}> ({
  ^bb0(%x: memref<?xi32>, %y: memref<?xi32>):
    %c0 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
    %c1 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
    %c31 = "nv.constant"() <{value = #nv.value<31 : index>}> : () -> index
    %c32 = "nv.constant"() <{value = #nv.value<32 : index>}> : () -> index
    %n = "nv.dim"(%x) <{dimension = #builtin.int<0>}> : (memref<?xi32>) -> index
    %tile = "nv.alloc"() : () -> memref<32xi32, #nv.memory<shared>>
    "nv.for"(%c0, %n, %c32) <{stages = #builtin.int<2>}> ({
    ^bb0(%start: index):
      "nv.tile_copy"(%x, %start, %tile) <{inside, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0>}> {nv.bound = #nv.axes<TIDx>} : (memref<?xi32>, index, memref<32xi32, #nv.memory<shared>>) -> ()
      %y_at = "nv.bit_address"(%y, %start) : (memref<?xi32>, index) -> ui64
      %0 = "nv.constant"() <{value = #nv.value<127 : ui64>}> : () -> ui64
      %1 = "nv.bitwise_and"(%y_at, %0) : (ui64, ui64) -> ui64
      %2 = "nv.constant"() <{value = #nv.value<0 : ui64>}> : () -> ui64
      %fits_vectors = "nv.eq"(%1, %2) : (ui64, ui64) -> i1
      "nv.if"(%fits_vectors) <{predicate = "Vectorize"}> ({
        %3 = "nv.constant"() <{value = #nv.value<3 : index>}> : () -> index
        %vector_limit = "nv.sub"(%c32, %3) : (index, index) -> index
        %4 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
        "nv.for"(%c0, %vector_limit, %4) <{parallel = #nv.parallel<TIDx>}> ({
        ^bb0(%i: index):
          %lanes = "nv.alloc"() : () -> memref<4xi32, #nv.memory<register>>
          %5 = "nv.constant"() <{value = #nv.value<0 : index>}> : () -> index
          %6 = "nv.constant"() <{value = #nv.value<4 : index>}> : () -> index
          %7 = "nv.constant"() <{value = #nv.value<1 : index>}> : () -> index
          "nv.for"(%5, %6, %7) ({
          ^bb0(%k: index):
            %8 = "nv.add"(%i, %k) : (index, index) -> index
            %j = "nv.sub"(%c31, %8) : (index, index) -> index
            %v = "nv.load"(%tile, %j) : (memref<32xi32, #nv.memory<shared>>, index) -> i32
            "nv.store"(%v, %lanes, %k) : (i32, memref<4xi32, #nv.memory<register>>, index) -> ()
          }) {nv.unroll = 4 : i64} : (index, index, index) -> ()
          %v_1 = "nv.load"(%lanes, %5) : (memref<4xi32, #nv.memory<register>>, index) -> vector<4xi32>
          %9 = "nv.add"(%start, %i) : (index, index) -> index
          "nv.store"(%v_1, %y, %9) {nv.guarded, nv.unsplit} : (vector<4xi32>, memref<?xi32>, index) -> ()
        }) {nv.unroll = 1 : i64} : (index, index, index) -> ()
      }, {
        "nv.for"(%c0, %c32, %c1) <{parallel = #nv.parallel<TIDx>}> ({
        ^bb0(%i_1: index):
          %at = "nv.add"(%start, %i_1) : (index, index) -> index
          %j_1 = "nv.sub"(%c31, %i_1) : (index, index) -> index
          %v_2 = "nv.load"(%tile, %j_1) : (memref<32xi32, #nv.memory<shared>>, index) -> i32
          "nv.store"(%v_2, %y, %at) : (i32, memref<?xi32>, index) -> ()
        }) {nv.any_shape, nv.unroll = 1 : i64} : (index, index, index) -> ()
      }) : (i1) -> ()
    }) : (index, index, index) -> ()
  }) {nv.once, nv.bound = #nv.axes<TIDx>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-vectorize"} : () -> ()
}) : () -> ()

