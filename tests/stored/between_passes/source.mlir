!row = memref<?xi32>
!tile = memref<32xi32, #nv.memory<shared>>

func.func @square(%v: i32) -> i32 {
  %r = nv.mul %v, %v : i32
  func.return %r : i32
}

// y = x * x + x, in two loops that need no barrier; then x is y reversed, which needs one.
nv.kernel @elementwise(%x: !row {nv.restrict}, %y: !row {nv.restrict}) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %x, 0 : !row
  nv.for TIDx %i = %c0 to %n step %c1 {
    %v = nv.load %x[%i] : !row
    %s = func.call @square(%v) : (i32) -> i32
    nv.store %s, %y[%i] : !row
  }
  nv.for TIDx %i = %c0 to %n step %c1 {
    %v = nv.load %x[%i] : !row
    %s = nv.load %y[%i] : !row
    %t = nv.add %s, %v : i32
    nv.store %t, %y[%i] : !row
  }
  %last = nv.sub %n, %c1 : index
  nv.for TIDx %i = %c0 to %n step %c1 {
    %j = nv.sub %last, %i : index
    %v = nv.load %y[%j] : !row
    nv.store %v, %x[%i] : !row
  }
}

// y = x - max(x): a grid reduction, and then a second launch on several streams.
nv.kernel @below_max(%x: !row {nv.restrict}, %y: !row {nv.restrict}, %least: i32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %x, 0 : !row
  %most = nv.for BIDx %i = %c0 to %n step %c1 iter_args(%m = %least) -> (i32) {
    %v = nv.load %x[%i] : !row
    %joined = nv.combine (%a = %m), (%b = %v) -> (i32) {
      %larger = nv.max %a, %b : i32
      nv.yield %larger : i32
    }
    nv.yield %joined : i32
  }
  nv.segmenter_set
  nv.for Stream %i = %c0 to %n step %c1 {
    %v = nv.load %x[%i] : !row
    %d = nv.sub %v, %most : i32
    nv.store %d, %y[%i] : !row
  }
}

// Each block, indexed by hand, adds the sum of x to its element of y.
nv.kernel @by_hand(%x: !row, %y: !row) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0 : i32
  %n = nv.dim %x, 0 : !row
  %b = nv.id BIDx
  %sum = nv.for TIDx %i = %c0 to %n step %c1 iter_args(%s = %zero) -> (i32) {
    %v = nv.load %x[%i] : !row
    %t = nv.add %s, %v : i32
    nv.yield %t : i32
  }
  nv.for Unroll %k = %c0 to %c1 step %c1 {
    %old = nv.atomic add %sum, %y[%b] : !row
  }
}

// y is x with each 32 elements reversed, through a pipelined tile.
nv.kernel @staged(%x: !row {nv.restrict}, %y: !row {nv.restrict}) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c31 = nv.constant 31 : index
  %c32 = nv.constant 32 : index
  %n = nv.dim %x, 0 : !row
  %tile = nv.alloc : !tile
  nv.for %start = %c0 to %n step %c32 stages(2) {
    nv.for TIDx %i = %c0 to %c32 step %c1 {
      %at = nv.add %start, %i : index
      %v = nv.load %x[%at] : !row
      nv.store %v, %tile[%i] : !tile
    }
    nv.for TIDx %i = %c0 to %c32 step %c1 {
      %at = nv.add %start, %i : index
      %j = nv.sub %c31, %i : index
      %v = nv.load %tile[%j] : !tile
      nv.store %v, %y[%at] : !row
    }
  }
}
