// Functions that an analysis gets wrong if it assumes the harmless case.
#id = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>
#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>
!v = memref<8xi32>
!w = memref<300xi32>

func.func @cast_in_body(%x: !v, %y: !v) {
  %t = memref.alloc() : !v
  linalg.add ins(%x, %x : !v, !v) outs(%t : !v)
  linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%y : !v) {
  ^bb0(%old: i32):
    %i = linalg.index 0 : index
    %v = memref.cast %t : !v to memref<?xi32>
    %e = memref.load %v[%i] : memref<?xi32>
    linalg.yield %e : i32
  }
  return
}

func.func private @tail(%t: !w) -> memref<8xi32, strided<[1], offset: 292>> {
  %v = memref.subview %t[292][8][1] : !w to memref<8xi32, strided<[1], offset: 292>>
  return %v : memref<8xi32, strided<[1], offset: 292>>
}

func.func @view_from_a_call_in_body(%x: !w, %y: !v) {
  %t = memref.alloc() : !w
  linalg.add ins(%x, %x : !w, !w) outs(%t : !w)
  linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%y : !v) {
  ^bb0(%old: i32):
    %i = linalg.index 0 : index
    %v = func.call @tail(%t) : (!w) -> memref<8xi32, strided<[1], offset: 292>>
    %e = memref.load %v[%i] : memref<8xi32, strided<[1], offset: 292>>
    linalg.yield %e : i32
  }
  return
}

func.func @output_as_input(%x: !v, %y: memref<i32>) {
  linalg.generic {indexing_maps = [#id, #all, #all], iterator_types = ["reduction"]}
      ins(%x, %y : !v, memref<i32>) outs(%y : memref<i32>) {
  ^bb0(%a: i32, %p: i32, %o: i32):
    %s = arith.addi %a, %p : i32
    linalg.yield %s : i32
  }
  return
}

func.func @output_loaded_in_body(%x: memref<8x40xi32>, %y: !v) {
  linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<8x40xi32>) outs(%y : !v) {
  ^bb0(%a: i32, %o: i32):
    %i = linalg.index 0 : index
    %p = memref.load %y[%i] : !v
    %q = arith.xori %a, %p : i32
    %s = arith.addi %o, %q : i32
    linalg.yield %s : i32
  }
  return
}

func.func @one_output_twice(%x: !w, %y: memref<i32>) {
  linalg.generic {indexing_maps = [#id, #all, #all], iterator_types = ["reduction"]}
      ins(%x : !w) outs(%y, %y : memref<i32>, memref<i32>) {
  ^bb0(%a: i32, %o: i32, %p: i32):
    %s = arith.addi %a, %o : i32
    %t = arith.xori %a, %o : i32
    linalg.yield %s, %t : i32, i32
  }
  return
}

// The scan is serial, between two parallel ops.
func.func @scan_between_maps(%x: !w, %y: memref<i32>, %z: !w) {
  linalg.add ins(%x, %x : !w, !w) outs(%x : !w)
  linalg.generic {indexing_maps = [#id, #all, #all], iterator_types = ["reduction"]}
      ins(%x, %y : !w, memref<i32>) outs(%y : memref<i32>) {
  ^bb0(%a: i32, %p: i32, %o: i32):
    %s = arith.subi %a, %p : i32
    linalg.yield %s : i32
  }
  linalg.broadcast ins(%y : memref<i32>) outs(%z : !w) dimensions = [0]
  return
}

func.func @loaded_then_overwritten(%x: memref<9000xi32>) {
  %c0 = arith.constant 0 : index
  %first = memref.load %x[%c0] : memref<9000xi32>
  linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%x : memref<9000xi32>) {
  ^bb0(%o: i32):
    %s = arith.addi %o, %first : i32
    linalg.yield %s : i32
  }
  return
}

func.func @global_allocation_in_each_iteration(%x: !w, %y: !w) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 300 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %t = memref.alloca() : memref<1xi32, 1>
    %a = memref.load %x[%i] : !w
    memref.store %a, %t[%c0] : memref<1xi32, 1>
    %b = memref.load %t[%c0] : memref<1xi32, 1>
    memref.store %b, %y[%i] : !w
  }
  return
}

func.func @index_product_wraps(%y: !v) {
  %m = arith.constant 6364136223846793005 : index
  %d = arith.constant 1000 : index
  linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%y : !v) {
  ^bb0(%o: i32):
    %i = linalg.index 0 : index
    %h = arith.muli %i, %m : index
    %r = arith.remsi %h, %d : index
    %s = arith.index_cast %r : index to i32
    linalg.yield %s : i32
  }
  return
}

func.func @index_shift_and_sum_wrap(%y: !v) {
  %c62 = arith.constant 62 : index
  %top = arith.constant 9223372036854775804 : index
  %d = arith.constant 1000 : index
  linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%y : !v) {
  ^bb0(%o: i32):
    %i = linalg.index 0 : index
    %h = arith.shli %i, %c62 : index
    %g = arith.addi %i, %top : index
    %p = arith.remsi %h, %d : index
    %q = arith.remsi %g, %d : index
    %r = arith.subi %p, %q : index
    %s = arith.index_cast %r : index to i32
    linalg.yield %s : i32
  }
  return
}

func.func @index_reduction_wraps(%y: memref<i64>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.constant 600 : index
  %product = scf.parallel (%i) = (%c1) to (%n) step (%c2) init (%c1) -> index {
    scf.reduce(%i : index) {
    ^bb0(%a: index, %b: index):
      %p = arith.muli %a, %b : index
      scf.reduce.return %p : index
    }
  }
  %e = arith.index_cast %product : index to i64
  memref.store %e, %y[] : memref<i64>
  return
}
