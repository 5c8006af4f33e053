// RUN: xdsl-opt -p lower-nv-to-cuda %s | xdsl-opt | filecheck %s
// RUN: xdsl-opt -p lower-nv-to-cuda,lower-nv-to-cuda %s | filecheck %s

// CHECK: nv.cuda_source arch(sm_90) index_bits(64) functions(@both, @device_only, @k) {
// CHECK-NEXT: kernel {name = "k", lowest_arch = "sm_75", parameter_bytes = 8 : i64
// CHECK: "static __device__ __half both(__half x) {"
// CHECK: "extern \"C\" __global__ void k(__half* y) {"
// CHECK-NOT: nv.cuda_source
// CHECK: func.func @both(%x: f16) -> f16 {
// CHECK-NEXT: nv.neg %x : f16
// CHECK-NOT: @device_only
// CHECK: func.func @host
// CHECK-NEXT: arith.addf
// CHECK-NOT: nv.kernel
func.func @both(%x: f16) -> f16 {
  %r = nv.neg %x : f16
  func.return %r : f16
}

func.func @device_only(%x: f16) -> f16 {
  %r = func.call @both(%x) : (f16) -> f16
  func.return %r : f16
}

func.func @host(%x: f16) -> f16 {
  %sum = arith.addf %x, %x : f16
  %r = func.call @both(%sum) : (f16) -> f16
  func.return %r : f16
}

nv.kernel @k(%y: memref<f16>) {
  %x = nv.load %y[] : memref<f16>
  %r = func.call @device_only(%x) : (f16) -> f16
  nv.store %r, %y[] : memref<f16>
}
