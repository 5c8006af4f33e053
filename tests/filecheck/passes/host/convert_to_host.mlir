// RUN: %errors -f nv-mlir -p convert-to-nv-host %s | filecheck %s

// A serial loop around parallel work is the host's, and carries the buffers.
// CHECK-LABEL: nv.host @swaps
// CHECK: nv.for %t = {{.*}} iter_args(%p = %a, %q = %b)
// CHECK: nv.segmenter_set
// CHECK: nv.for TIDx
// CHECK: nv.yield %q, %p
// CHECK: nv.host.return
func.func @swaps(%a: memref<64xf32>, %b: memref<64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last:2 = scf.for %t = %c0 to %n step %c1 iter_args(%p = %a, %q = %b)
      -> (memref<64xf32>, memref<64xf32>) {
    linalg.exp ins(%p : memref<64xf32>) outs(%q : memref<64xf32>)
    scf.yield %q, %p : memref<64xf32>, memref<64xf32>
  }
  return
}

// -----

// Two ops fuse, so only the result is allocated.
// CHECK-LABEL: nv.host @fused
// CHECK-SAME: -> memref<?xf32>
// CHECK: nv.host.assert_equal "dimension 0 of %y must equal dimension 0 of %x"
// CHECK: nv.host.alloc
// CHECK-NOT: nv.host.alloc
// CHECK: nv.exp
// CHECK-NEXT: nv.store
// CHECK: nv.host.return
func.func @fused(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %sum = linalg.add ins(%x, %y : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  %e = linalg.exp ins(%sum : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %e : tensor<?xf32>
}

// -----

// CHECK: nv.global @state : memref<2xi8> = "0102"
// CHECK-LABEL: nv.host @main
// CHECK: %[[STATE:.*]] = nv.host.get_global @state
// CHECK: nv.host.copy %[[STATE]], %[[COPY:.*]] :
// CHECK: nv.launch @k(%[[COPY]]) grid(
// CHECK-NOT: gpu.
module attributes {gpu.container_module} {
  memref.global "private" @state : memref<2xi8> = dense<[1, 2]>
  gpu.module @kernels {
    gpu.func @k(%x: memref<2xi8>) kernel {
      gpu.return
    }
  }
  func.func @main() {
    %one = arith.constant 1 : index
    %state = memref.get_global @state : memref<2xi8>
    %start = gpu.wait async
    %copy, %made = gpu.alloc async [%start] () : memref<2xi8>
    %copied = gpu.memcpy async [%made] %copy, %state : memref<2xi8>, memref<2xi8>
    gpu.wait [%copied]
    gpu.launch_func @kernels::@k blocks in (%one, %one, %one) threads in (%one, %one, %one)
      args(%copy : memref<2xi8>)
    return
  }
}

// -----

// CHECK: func.call: @clock has no body, and is none of the printing functions of MLIR's runner library
func.func private @clock() -> f64
func.func @main() {
  %now = func.call @clock() : () -> f64
  return
}

// -----

// CHECK: gpu.wait: is for the host, so it cannot stand in a parallel loop
func.func @inside() {
  scf.forall (%i) in (4) {
    gpu.wait
  }
  return
}
