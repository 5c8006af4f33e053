// RUN: %errors --allow-unregistered-dialect -p convert-to-nv %s | filecheck %s

func.func @two_dimensions(%x: f32) {
  // CHECK: vector.broadcast: cannot be converted for vector<2x2xf32>
  %v = vector.broadcast %x : f32 to vector<2x2xf32>
  func.return
}

// -----

func.func @scalable(%x: f32) {
  // CHECK: vector.broadcast: cannot be converted for vector<[4]xf32>
  %v = vector.broadcast %x : f32 to vector<[4]xf32>
  func.return
}

// -----

func.func @no_rule(%v: vector<2xf32>) {
  // CHECK: vector.transpose: has no conversion to nv
  %w = "vector.transpose"(%v) <{permutation = array<i64: 0>}> : (vector<2xf32>) -> vector<2xf32>
  func.return
}

// -----

func.func @odd(%v: vector<3xf32>) {
  // CHECK: vector.deinterleave: needs an even number of lanes, not 3
  %a, %b = "vector.deinterleave"(%v) : (vector<3xf32>) -> (vector<2xf32>, vector<1xf32>)
  func.return
}

// -----

func.func @operand_missing(%v: vector<2xf32>) {
  // CHECK: vector.interleave: needs 2 operands, not 1
  %w = "vector.interleave"(%v) : (vector<2xf32>) -> vector<4xf32>
  func.return
}
