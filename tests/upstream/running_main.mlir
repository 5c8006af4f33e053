memref.global "private" constant @primes : memref<3xi32> = dense<[2, 3, 5]>

func.func private @count_down(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  vector.print %n : i32
  %is_last = arith.cmpi sle, %n, %one : i32
  cf.cond_br %is_last, ^last, ^more
^last:
  return %one : i32
^more:
  %less = arith.subi %n, %one : i32
  %rest = call @count_down(%less) : (i32) -> i32
  %product = arith.muli %n, %rest : i32
  return %product : i32
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %nine = arith.constant 9 : i32
  %primes = memref.get_global @primes : memref<3xi32>
  %copy = bufferization.clone %primes : memref<3xi32> to memref<3xi32>
  %five = memref.load %copy[%c2] : memref<3xi32>
  %factorial = call @count_down(%five) : (i32) -> i32
  %longer = memref.realloc %copy : memref<3xi32> to memref<8xi32>
  memref.store %factorial, %longer[%c0] : memref<8xi32>
  %shorter = memref.realloc %longer(%c2) : memref<8xi32> to memref<?xi32>
  %in_global = memref.memory_space_cast %shorter : memref<?xi32> to memref<?xi32, 1>
  %first = memref.load %in_global[%c0] : memref<?xi32, 1>
  vector.print %first : i32
  %row = vector.transfer_read %shorter[%c0], %nine : memref<?xi32>, vector<3xi32>
  %square = arith.constant dense<[[1, 2, 3], [4, 5, 6], [7, 8, 9]]> : vector<3x3xi32>
  // scans
  return
}

// MLIR's runner has no scan of its own.
module @script attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["func.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %all { transform.apply_patterns.vector.lower_scan }
      : !transform.any_op
    transform.yield
  }
}
