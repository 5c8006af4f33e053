// RUN: xdsl-opt -p lower-nv-to-cuda %s | filecheck %s --check-prefix=KEPT
// RUN: not xdsl-opt -t cuda %s 2>&1 | filecheck %s

// KEPT: func.func @host
// CHECK: there is no device code here: device code is every nv.kernel, every func.func that holds an nv op
func.func @host() {
  func.return
}
