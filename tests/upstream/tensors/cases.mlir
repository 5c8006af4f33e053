// What the random programs lack. test_bufferize.py has the arguments and the results of each.
!five = tensor<5xf32>

func.func @constants() -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<3xi8>, tensor<2xi8>) {
  %large = arith.constant dense<16777216.0> : tensor<2xf32>
  %zeros = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>
  %low = arith.constant dense<0xFF800000> : tensor<2xf32>
  %nan = arith.constant dense<0x7FC00001> : tensor<2xf32>
  %flags = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %true = arith.constant dense<true> : tensor<2xi1>
  %bytes = arith.extui %flags : tensor<3xi1> to tensor<3xi8>
  %ones = arith.extsi %true : tensor<2xi1> to tensor<2xi8>
  return %large, %zeros, %low, %nan, %bytes, %ones : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<3xi8>, tensor<2xi8>
}

func.func @scalar_ops(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xi32>, tensor<?xi32>) {
  %absolute = math.absf %x : tensor<?xf32>
  %bits = tensor.bitcast %x : tensor<?xf32> to tensor<?xi32>
  %low, %high = arith.mului_extended %bits, %bits : tensor<?xi32>
  return %absolute, %bits, %high : tensor<?xf32>, tensor<?xi32>, tensor<?xi32>
}

func.func @shapes(%x: tensor<?x3xf32>, %axis: index) -> tensor<2xi64> {
  %rank = tensor.rank %x : tensor<?x3xf32>
  %size = tensor.dim %x, %axis : tensor<?x3xf32>
  %both = tensor.from_elements %rank, %size : tensor<2xindex>
  %wide = arith.index_cast %both : tensor<2xindex> to tensor<2xi64>
  return %wide : tensor<2xi64>
}

func.func @unranked(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x3xf32>
  %right = tensor.extract_slice %x[0, 1] [%rows, 2] [1, 1] : tensor<?x3xf32> to tensor<?x2xf32>
  %any = tensor.cast %right : tensor<?x2xf32> to tensor<*xf32>
  %back = tensor.cast %any : tensor<*xf32> to tensor<?x2xf32>
  return %back : tensor<?x2xf32>
}

func.func @through_rank_zero(%x: tensor<1x1xf32>) -> (tensor<f32>, tensor<1x1x1xf32>) {
  %none = arith.constant dense<> : tensor<0xi32>
  %ones = arith.constant dense<1> : tensor<3xi32>
  %scalar = tensor.reshape %x(%none) : (tensor<1x1xf32>, tensor<0xi32>) -> tensor<f32>
  %cube = tensor.reshape %scalar(%ones) : (tensor<f32>, tensor<3xi32>) -> tensor<1x1x1xf32>
  return %scalar, %cube : tensor<f32>, tensor<1x1x1xf32>
}

func.func @no_elements(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %none = tensor.extract_slice %x[0, 1] [2, 0] [1, 1] : tensor<2x3xf32> to tensor<2x0xf32>
  %negated = arith.negf %none : tensor<2x0xf32>
  %row = tensor.extract_slice %x[1, 0] [1, 0] [1, 1] : tensor<2x3xf32> to tensor<1x0xf32>
  %joined = tensor.concat dim(1) %negated, %x, %none : (tensor<2x0xf32>, tensor<2x3xf32>, tensor<2x0xf32>) -> tensor<2x3xf32>
  %same = tensor.insert_slice %row into %joined[0, 1] [1, 0] [1, 1] : tensor<1x0xf32> into tensor<2x3xf32>
  return %same : tensor<2x3xf32>
}

// The body ignores its init, which is still the result of a reduction over no elements.
func.func @last_or_init(%x: tensor<2x3xf32>, %init: tensor<2xf32>, %n: index) -> tensor<2xf32> {
  %some = tensor.extract_slice %x[0, 0] [2, %n] [1, 1] : tensor<2x3xf32> to tensor<2x?xf32>
  %last = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%some : tensor<2x?xf32>) outs(%init : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<2xf32>
  return %last : tensor<2xf32>
}

func.func @doubling(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %long = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %x) -> tensor<?xf32> {
    %negated = arith.negf %so_far : tensor<?xf32>
    %twice = tensor.concat dim(0) %so_far, %negated : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %twice : tensor<?xf32>
  }
  return %long : tensor<?xf32>
}

func.func @either(%x: tensor<?xf32>, %y: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %is_zero = arith.cmpi eq, %n, %c0 : index
  %chosen = arith.select %is_zero, %x, %y : tensor<?xf32>
  return %chosen : tensor<?xf32>
}

func.func @running_sums(%x: tensor<5xf32>) -> tensor<5xf32> {
  %sums = affine.for %i = 1 to 5 iter_args(%so_far = %x) -> tensor<5xf32> {
    %before = affine.apply affine_map<(i) -> (i - 1)>(%i)
    %a = tensor.extract %so_far[%before] : tensor<5xf32>
    %b = tensor.extract %so_far[%i] : tensor<5xf32>
    %sum = arith.addf %a, %b : f32
    %next = tensor.insert %sum into %so_far[%i] : tensor<5xf32>
    affine.yield %next : tensor<5xf32>
  }
  return %sums : tensor<5xf32>
}

func.func @tiled_matmul(%a: tensor<4x6xf32>, %b: tensor<6x4xf32>) -> tensor<4x4xf32> {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c6 = arith.constant 6 : index
  %empty = tensor.empty() : tensor<4x4xf32>
  %c = scf.forall (%i, %j) = (0, 0) to (4, 4) step (2, 2) shared_outs(%out = %empty) -> tensor<4x4xf32> {
    %tile = tensor.extract_slice %out[%i, %j] [2, 2] [1, 1] : tensor<4x4xf32> to tensor<2x2xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%tile : tensor<2x2xf32>) -> tensor<2x2xf32>
    %sum = scf.for %k = %c0 to %c6 step %c3 iter_args(%so_far = %zeros) -> tensor<2x2xf32> {
      %left = tensor.extract_slice %a[%i, %k] [2, 3] [1, 1] : tensor<4x6xf32> to tensor<2x3xf32>
      %right = tensor.extract_slice %b[%k, %j] [3, 2] [1, 1] : tensor<6x4xf32> to tensor<3x2xf32>
      %next = linalg.matmul ins(%left, %right : tensor<2x3xf32>, tensor<3x2xf32>) outs(%so_far : tensor<2x2xf32>) -> tensor<2x2xf32>
      scf.yield %next : tensor<2x2xf32>
    }
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sum into %out[%i, %j] [2, 2] [1, 1] : tensor<2x2xf32> into tensor<4x4xf32>
    }
  }
  return %c : tensor<4x4xf32>
}

func.func @reversed_in_parallel(%x: tensor<5xf32>) -> tensor<5xf32> {
  %own = arith.negf %x : tensor<5xf32>
  %reversed = scf.forall (%i) in (5) shared_outs(%out = %own) -> tensor<5xf32> {
    %j = affine.apply affine_map<(i) -> (4 - i)>(%i)
    %other = tensor.extract_slice %out[%j] [1] [1] : tensor<5xf32> to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %other into %out[%i] [1] [1] : tensor<1xf32> into tensor<5xf32>
    }
  }
  return %reversed : tensor<5xf32>
}

func.func @switched(%x: tensor<5xf32>, %n: index) -> (tensor<5xf32>, tensor<5xf32>) {
  %c0 = arith.constant 0 : index
  %nine = arith.constant 9.0 : f32
  %own = arith.negf %x : tensor<5xf32>
  %flag = arith.index_cast %n : index to i32
  cf.switch %flag : i32, [default: ^end(%own : tensor<5xf32>), 1: ^change]
^end(%result: tensor<5xf32>):
  return %result, %own : tensor<5xf32>, tensor<5xf32>
^change:
  %changed = tensor.insert %nine into %own[%c0] : tensor<5xf32>
  cf.br ^end(%changed : tensor<5xf32>)
}

// Neither a store to the memref nor one to a tensor's buffer changes a tensor.
func.func @beside_memrefs(%x: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>, tensor<5xf32>) {
  %c0 = arith.constant 0 : index
  %nine = arith.constant 9.0 : f32
  %own = bufferization.alloc_tensor() copy(%x) : tensor<5xf32>
  %buffer = bufferization.to_buffer %own : tensor<5xf32> to memref<5xf32, strided<[?], offset: ?>>
  memref.store %nine, %buffer[%c0] : memref<5xf32, strided<[?], offset: ?>>
  %before = bufferization.to_tensor %buffer restrict writable : memref<5xf32, strided<[?], offset: ?>> to tensor<5xf32>
  %negated = arith.negf %own : tensor<5xf32>
  %unused = bufferization.materialize_in_destination %negated in %before : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>
  %other = memref.alloc() : memref<5xf32>
  %after = bufferization.to_tensor %buffer : memref<5xf32, strided<[?], offset: ?>> to tensor<5xf32>
  bufferization.materialize_in_destination %after in writable %other : (tensor<5xf32>, memref<5xf32>) -> ()
  %last = bufferization.to_tensor %other restrict : memref<5xf32> to tensor<5xf32>
  bufferization.dealloc_tensor %after : tensor<5xf32>
  return %own, %before, %last : tensor<5xf32>, tensor<5xf32>, tensor<5xf32>
}

func.func @cropped(%x: tensor<5xf32>, %low: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %padded = tensor.pad %x low[%low] high[1] {
  ^bb0(%i: index):
    %first = tensor.extract %x[%c0] : tensor<5xf32>
    tensor.yield %first : f32
  } : tensor<5xf32> to tensor<?xf32>
  return %padded : tensor<?xf32>
}

func.func @argmax(%x: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xi64>) {
  %low = arith.constant dense<0xFF800000> : tensor<2xf32>
  %zeros = arith.constant dense<0> : tensor<2xi64>
  %max, %unused = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<2x3xf32>) outs(%low, %zeros : tensor<2xf32>, tensor<2xi64>) {
  ^bb0(%in: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %wide = arith.index_cast %j : index to i64
    %is_better = arith.cmpf ogt, %in, %best : f32
    %new_best = arith.maximumf %in, %best : f32
    %new_at = arith.select %is_better, %wide, %at : i64
    linalg.yield %new_best, %new_at : f32, i64
  } -> (tensor<2xf32>, tensor<2xi64>)
  return %max, %zeros : tensor<2xf32>, tensor<2xi64>
}

// Four corners cover the whole. Their like, of the same sizes but overlapping, do not.
func.func @corners(%x: tensor<2x3xf32>, %base: tensor<4x6xf32>) -> (tensor<4x6xf32>, tensor<4x6xf32>) {
  %y = arith.negf %x : tensor<2x3xf32>
  %a = tensor.insert_slice %x into %base[0, 0] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  %b = tensor.insert_slice %y into %a[2, 0] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  %c = tensor.insert_slice %x into %b[2, 3] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  %d = tensor.insert_slice %y into %c[0, 3] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  %e = tensor.insert_slice %x into %base[0, 0] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  %f = tensor.insert_slice %y into %e[2, 0] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  %g = tensor.insert_slice %x into %f[2, 3] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  %h = tensor.insert_slice %y into %g[2, 3] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  return %d, %h : tensor<4x6xf32>, tensor<4x6xf32>
}

// Each iteration starts from %own as it was before the loop.
func.func @same_destination(%x: tensor<5xf32>) -> tensor<5xf32> {
  %nine = arith.constant 9.0 : f32
  %own = arith.negf %x : tensor<5xf32>
  %last = affine.for %i = 0 to 3 iter_args(%unused = %x) -> tensor<5xf32> {
    %next = tensor.insert %nine into %own[%i] : tensor<5xf32>
    affine.yield %next : tensor<5xf32>
  }
  return %last : tensor<5xf32>
}

// The rest each keep an old value alive through an alias, while a later version is made.

func.func @carries_the_old_version(%x: !five) -> (!five, !five) {
  %nine = arith.constant 9.0 : f32
  %new, %old = affine.for %i = 0 to 2 iter_args(%a = %x, %b = %x) -> (!five, !five) {
    %next = tensor.insert %nine into %a[%i] : !five
    affine.yield %next, %a : !five, !five
  }
  return %new, %old : !five, !five
}

func.func private @identity(%x: !five) -> !five {
  return %x : !five
}

func.func @aliased_by_results(%x: !five, %n: index) -> (!five, !five, !five, !five, !five) {
  %nine = arith.constant 9.0 : f32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %is_zero = arith.cmpi eq, %n, %c0 : index
  %a = arith.negf %x : !five
  %called = func.call @identity(%a) : (!five) -> !five
  %a9 = tensor.insert %nine into %a[%c0] : !five
  %b = arith.negf %a9 : !five
  %chosen = scf.if %is_zero -> !five {
    scf.yield %b : !five
  } else {
    %other = arith.negf %x : !five
    scf.yield %other : !five
  }
  %b9 = tensor.insert %nine into %b[%c0] : !five
  %c = arith.negf %b9 : !five
  %looped = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %c) -> !five {
    %next = arith.negf %so_far : !five
    scf.yield %next : !five
  }
  %c9 = tensor.insert %nine into %c[%c0] : !five
  %d = arith.negf %c9 : !five
  %branched = scf.execute_region -> !five {
    cf.br ^next(%d : !five)
  ^next(%same: !five):
    scf.yield %same : !five
  }
  %d9 = tensor.insert %nine into %d[%c0] : !five
  return %called, %chosen, %looped, %branched, %d9 : !five, !five, !five, !five, !five
}

// The gather reads its base and its first source after ops that are their last users.
func.func @deferred_reads(%x: !five) -> (!five, !five, tensor<2xf32>) {
  %nine = arith.constant 9.0 : f32
  %c0 = arith.constant 0 : index
  %base = arith.negf %x : !five
  %pair = tensor.extract_slice %x[0] [2] [1] : !five to tensor<2xf32>
  %source = arith.addf %pair, %pair : tensor<2xf32>
  %first = tensor.insert_slice %source into %base[1] [2] [1] : tensor<2xf32> into !five
  %base9 = tensor.insert %nine into %base[%c0] : !five
  %source9 = tensor.insert %nine into %source[%c0] : tensor<2xf32>
  %second = tensor.insert_slice %pair into %first[3] [2] [1] : tensor<2xf32> into !five
  return %second, %base9, %source9 : !five, !five, tensor<2xf32>
}

func.func @slice_outlives_its_insertion(%x: !five) -> (!five, tensor<2xf32>) {
  %own = arith.negf %x : !five
  %old = tensor.extract_slice %own[1] [2] [1] : !five to tensor<2xf32>
  %new = arith.addf %old, %old : tensor<2xf32>
  %whole = tensor.insert_slice %new into %own[1] [2] [1] : tensor<2xf32> into !five
  return %whole, %old : !five, tensor<2xf32>
}

func.func @shifted(%x: !five) -> !five {
  %own = arith.negf %x : !five
  %start = tensor.extract_slice %own[0] [4] [1] : !five to tensor<4xf32>
  %whole = tensor.insert_slice %start into %own[1] [4] [1] : tensor<4xf32> into !five
  return %whole : !five
}

func.func @exchanged_in_parallel(%x: !five) -> (!five, !five) {
  %y = arith.negf %x : !five
  %r:2 = scf.forall (%i) in (5) shared_outs(%a = %x, %b = %y) -> (!five, !five) {
    %of_a = tensor.extract_slice %a[%i] [1] [1] : !five to tensor<1xf32>
    %of_b = tensor.extract_slice %b[%i] [1] [1] : !five to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %of_b into %a[%i] [1] [1] : tensor<1xf32> into !five
      tensor.parallel_insert_slice %of_a into %b[%i] [1] [1] : tensor<1xf32> into !five
    }
  }
  return %r#0, %r#1 : !five, !five
}

// Element i becomes x[i] times the (i + 1)th Fibonacci number.
func.func @while_in_parallel(%x: !five) -> !five {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant dense<0.0> : tensor<1xf32>
  %r = scf.forall (%i) in (5) shared_outs(%out = %x) -> !five {
    %own = tensor.extract_slice %out[%i] [1] [1] : !five to tensor<1xf32>
    %last:3 = scf.while (%n = %c0, %a = %zero, %b = %own) : (index, tensor<1xf32>, tensor<1xf32>) -> (tensor<1xf32>, tensor<1xf32>, index) {
      %more = arith.cmpi slt, %n, %i : index
      scf.condition(%more) %b, %a, %n : tensor<1xf32>, tensor<1xf32>, index
    } do {
    ^bb0(%later: tensor<1xf32>, %earlier: tensor<1xf32>, %m: index):
      %sum = arith.addf %earlier, %later : tensor<1xf32>
      %step = arith.addi %m, %c1 : index
      scf.yield %step, %later, %sum : index, tensor<1xf32>, tensor<1xf32>
    }
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %last#0 into %out[%i] [1] [1] : tensor<1xf32> into !five
    }
  }
  return %r : !five
}
