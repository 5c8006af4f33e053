// RUN: xdsl-opt -f nv-mlir %s -p nv-make-host-programs --split-input-file --verify-diagnostics | filecheck %s
// RUN: xdsl-opt -f nv-mlir %s -p convert-linalg-to-nv --split-input-file --verify-diagnostics | filecheck %s --check-prefix=KERNEL

!m = tensor<?x?xf32>

// A producer that is fused in brings its fields. The next kernel takes none of them.
// CHECK: nv.kernel @two_kernel0({{.*}}nv.schedule = #nv.schedule<warps = 2, tile = [4, 128]>
// CHECK: nv.kernel @two_kernel1(
// CHECK-NOT: nv.schedule
// CHECK: nv.host @two
func.func @two(%x: !m, %y: !m, %sums: tensor<?xf32>) -> (!m, tensor<?xf32>) {
  %e = linalg.exp {nv.schedule = #nv.schedule<warps = 2>} ins(%x : !m) outs(%x : !m) -> !m
  %s = linalg.softmax {nv.schedule = #nv.schedule<tile = [4, 128]>} dimension(1) ins(%e : !m) outs(%y : !m) -> !m
  %r = linalg.reduce { arith.addf } ins(%s : !m) outs(%sums : tensor<?xf32>) dimensions = [0]
  return %s, %r : !m, tensor<?xf32>
}

// -----

!m = tensor<?x?xf32>

// CHECK: pins warps = {{[24]}}, but shares a kernel with an op that pins warps = {{[24]}}
func.func @clash(%x: !m) -> !m {
  %e = linalg.exp {nv.schedule = #nv.schedule<warps = 2>} ins(%x : !m) outs(%x : !m) -> !m
  %l = linalg.log {nv.schedule = #nv.schedule<warps = 4>} ins(%e : !m) outs(%x : !m) -> !m
  return %l : !m
}

// -----

!m = tensor<?x?xf32>

// CHECK: linalg.exp: needs a #nv.schedule for nv.schedule, not 4 : i64
func.func @number(%x: !m) -> !m {
  %e = linalg.exp {nv.schedule = 4} ins(%x : !m) outs(%x : !m) -> !m
  return %e : !m
}

// -----

#same = affine_map<(i) -> (i)>

// CHECK: nv.kernel @buffers_kernel0({{.*}}nv.schedule = #nv.schedule<split = 2>
// KERNEL: nv.kernel @buffers({{.*}}nv.schedule = #nv.schedule<split = 2>
func.func @buffers(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"], nv.schedule = #nv.schedule<split = 2>}
      ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  }
  return
}
