// RUN: %errors --allow-unregistered-dialect -p convert-to-nv %s | filecheck %s

func.func @too_many_lanes(%x: f32) {
  // CHECK: vector.broadcast: cannot be converted for vector<16x32xf32>: vector<512xf32> must have 1 to 256 lanes
  %v = vector.broadcast %x : f32 to vector<16x32xf32>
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
  // CHECK: vector.flat_transpose: has no conversion to nv
  %w = "vector.flat_transpose"(%v) <{rows = 1 : i32, columns = 2 : i32}> : (vector<2xf32>) -> vector<2xf32>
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
