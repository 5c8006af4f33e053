builtin.module {
  func.func @square(%v: i32) -> i32 {
    %r = nv.mul %v, %v : i32
    func.return %r : i32
  }
  nv.kernel @elementwise(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.bound = #nv.axes<TIDx>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-split-launches"} {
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
  nv.kernel @below_max(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}) attributes {nv.then = ["below_max_part2"], nv.bound = #nv.axes<BIDx>, nv.idle = #nv.axes<BIDy, BIDz, TIDx, TIDy, TIDz>, nv.stage = "nv-split-launches"} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %n = nv.dim %x, 0 : memref<?xi32>
    %most = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%m = %least) -> (i32) {
      %v = nv.load %x[%i] : memref<?xi32>
      %joined = nv.combine (%a = %m), (%b = %v) -> (i32) {
        %larger = nv.max %a, %b : i32
        nv.yield %larger : i32
      }
      nv.yield %joined : i32
    }
    %0 = nv.constant 0 : index
    nv.store %most, %saved0[%0] : memref<?xi32>
  }
  nv.kernel @below_max_part2(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %least: i32, %saved0: memref<?xi32> {nv.computed = "1", nv.restrict}) attributes {nv.bound = #nv.axes<BIDz>, nv.idle = #nv.axes<BIDx, BIDy, TIDx, TIDy, TIDz>, nv.stream = #nv.axes<BIDz>, nv.stage = "nv-split-launches"} {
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
  nv.kernel @by_hand(%x: memref<?xi32>, %y: memref<?xi32>) attributes {nv.bound = #nv.axes<TIDx>, nv.by_hand = #nv.axes<BIDx>, nv.idle = #nv.axes<BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-split-launches"} {
    %c0 = nv.constant 0 : index
    %c1 = nv.constant 1 : index
    %zero = nv.constant 0 : i32
    %n = nv.dim %x, 0 : memref<?xi32>
    %b = nv.id BIDx
    %sum = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%s = %zero) -> (i32) {
      %v = nv.load %x[%i] : memref<?xi32>
      %t = nv.add %s, %v : i32
      nv.yield %t : i32
    }
    nv.for Unroll %k = %c0 to %c1 step %c1 {
      %old = nv.atomic add %sum, %y[%b] : memref<?xi32>
    }
  }
  nv.kernel @staged(%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}) attributes {nv.once, nv.bound = #nv.axes<TIDx>, nv.idle = #nv.axes<BIDx, BIDy, BIDz, TIDy, TIDz>, nv.stage = "nv-split-launches"} {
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

