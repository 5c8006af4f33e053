// RUN: %errors -p convert-to-nv %s | filecheck %s

func.func @no_such_float(%x: f80) {
  // CHECK: math.exp: cannot be converted for f80
  %y = math.exp %x : f80
  func.return
}

// -----

func.func @no_such_integer(%n: i7) {
  // CHECK: math.ctpop: cannot be converted for i7
  %y = math.ctpop %n : i7
  func.return
}

// -----

func.func @scalable(%v: vector<[2]xf32>) {
  // CHECK: math.sqrt: cannot be converted for vector<[2]xf32>
  %y = math.sqrt %v : vector<[2]xf32>
  func.return
}

// -----

func.func @tensors(%t: tensor<4xf32>) {
  // CHECK: math.sin: cannot be converted for tensor<4xf32>
  %y = math.sin %t : tensor<4xf32>
  func.return
}
