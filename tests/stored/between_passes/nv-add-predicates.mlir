builtin.module {
  func.func @square(%v: i32) -> i32 {
    %r = nv.mul %v, %v : i32
    func.return %r : i32
  }
  nv.kernel @elementwise(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.bound = #nv.axes<TIDx>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-add-predicates"} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    nv.for TIDx %i = %c0 to %n step %c1 {
      %v = nv.load %x[%i] : memref<?xi32>
      %s = func.call @square(%v) {nv.pure} : (i32) -> i32
      nv.store %s, %y[%i] : memref<?xi32>
    }
    nv.for TIDx %i_1 = %c0 to %n step %c1 {
      %v_1 = nv.load %x[%i_1] : memref<?xi32>
      %s_1 = nv.load %y[%i_1] : memref<?xi32>
      %t = nv.add %s_1, %v_1 : i32
      nv.store %t, %y[%i_1] : memref<?xi32>
    }
    %last = nv.sub %n, %c1 : index
    nv.for TIDx %i_2 = %c0 to %n step %c1 {
      %j = nv.sub %last, %i_2 : index
      %v_2 = nv.load %y[%j] : memref<?xi32>
      nv.store %v_2, %x[%i_2] : memref<?xi32>
    }
  }
  nv.kernel @below_max(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}, %shares0: memref<?x!nv.struct<most: i32, has_any: i1>> {nv.computed = "blocks(0)", nv.restrict}, %arrived0: memref<?xindex> {nv.computed = "1", nv.restrict}) attributes {nv.then = ["below_max_part2"], nv.bound = #nv.axes<BIDx>, nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.stage = "nv-add-predicates"} {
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
  nv.kernel @below_max_part2(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}) attributes {nv.bound = #nv.axes<BIDz>, nv.idle = #nv.axes<BIDx, BIDy, TIDx, TIDy, TIDz>, nv.stream = #nv.axes<BIDz>, nv.stage = "nv-add-predicates"} {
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
  nv.kernel @by_hand(%x: memref<?xi32>, %y: memref<?xi32>) attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<BIDx>, nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-add-predicates"} {
    %partials = nv.alloc : memref<64xi32, #nv.memory<shared>>
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %zero = nv.constant 0 : i32
    %n = nv.dim %x, 0 : memref<?xi32>
    %b = nv.id BIDx
    %0 = nv.constant 0 : i32
    %s = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%s_1 = %0) -> (i32) {
      %v = nv.load %x[%i] : memref<?xi32>
      %t = nv.add %s_1, %v : i32
      nv.yield %t : i32
    } {nv.private}
    %of_block = nv.block_reduce <TIDx> %s, %partials : memref<64xi32, #nv.memory<shared>> (%a, %b_1) {
      %1 = nv.add %a, %b_1 : i32
      nv.yield %1 : i32
    }
    %sum = nv.add %zero, %of_block : i32
    %2 = nv.id TIDx
    %3 = nv.constant 0 : index
    %is_first = nv.eq %2, %3 : index
    nv.if ReductionWrite %is_first {
      nv.for Unroll %k = %c0 to %c1 step %c1 {
        %old = nv.atomic add %sum, %y[%b] : memref<?xi32>
      }
    } {nv.only_first = #nv.axes<TIDx>}
  }
  nv.kernel @staged(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.once, nv.bound = #nv.axes<TIDx>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-add-predicates"} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %c31 = nv.constant 31 : index
    %c32 = nv.constant 32 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %tile = nv.alloc : memref<32xi32, #nv.memory<shared>>
    nv.for %start = %c0 to %n step %c32 stages(2) {
      nv.tile_copy inside %x[%start] to %tile[] {nv.bound = #nv.axes<TIDx>} : memref<?xi32>, memref<32xi32, #nv.memory<shared>>
      nv.for TIDx %i = %c0 to %c32 step %c1 {
        %at = nv.add %start, %i : index
        %j = nv.sub %c31, %i : index
        %v = nv.load %tile[%j] : memref<32xi32, #nv.memory<shared>>
        nv.store %v, %y[%at] : memref<?xi32>
      }
    }
  }
}

