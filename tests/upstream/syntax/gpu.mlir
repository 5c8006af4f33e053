module attributes {gpu.container_module} {
gpu.module @empty { }
gpu.module @kernels [#nvvm.target<chip = "sm_80">] attributes {note} {
  gpu.func @helper(%f: f32) -> f32 { gpu.return %f : f32 }
  gpu.func @k(%x: memref<?xf32> {llvm.noalias}, %n: i32)
      workgroup(%tile: memref<32xf32, #gpu.address_space<workgroup>> {llvm.align = 16 : i32})
      private(%own: memref<2xf32, #gpu.address_space<private>>)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    %0 = gpu.thread_id x upper_bound 32
    %1 = gpu.block_id y
    %2 = gpu.block_dim z
    %3 = gpu.grid_dim x
    %4 = gpu.global_id y
    %5 = gpu.cluster_id x
    %6 = gpu.cluster_dim x
    %7 = gpu.cluster_block_id x
    %8 = gpu.cluster_dim_blocks x
    %9 = gpu.lane_id upper_bound 32
    %10 = gpu.subgroup_id : index
    %11 = gpu.subgroup_size upper_bound 32 : index
    %12 = gpu.num_subgroups : index
    gpu.barrier
    %13, %valid = gpu.shuffle down %n, %n, %n : i32
    %14 = gpu.all_reduce maxui %n uniform {} : (i32) -> i32
    %15 = gpu.all_reduce %n {
    ^bb0(%p: i32, %q: i32):
      gpu.yield %p : i32
    } : (i32) -> i32
    %16 = gpu.subgroup_reduce add %n : (i32) -> i32
    %17 = gpu.subgroup_reduce xor %n uniform cluster(size = 4, stride = 2) : (i32) -> i32
    %18 = gpu.subgroup_reduce or %n cluster(size = 8) : (i32) -> i32
    %19 = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    gpu.printf "none\n"
    gpu.printf "%d %ld\n", %n, %0 : i32, index
    gpu.return
  }
}

func.func @host(%x: memref<?xf32>, %any: memref<*xf32>, %n: i32, %f: f32, %i: index, %j: index, %k: index) {
  gpu.set_default_device %n
  gpu.host_register %any : memref<*xf32>
  %t0 = gpu.wait async
  %0, %t1 = gpu.alloc async [%t0] (%i) : memref<?xf32>
  %1 = gpu.alloc host_shared () : memref<4xf32>
  %t2 = gpu.memcpy async [%t0, %t1] %0, %x : memref<?xf32>, memref<?xf32>
  gpu.memset %1, %f : memref<4xf32>, f32
  gpu.launch_func @kernels::@k blocks in (%i, %j, %k) threads in (%k, %i, %j) args(%x : memref<?xf32>, %n : i32)
  %t3 = gpu.launch_func async [%t2] @kernels::@k clusters in (%j, %k, %i) blocks in (%i, %j, %k)
    threads in (%k, %i, %j) dynamic_shared_memory_size %n args(%0 : memref<?xf32>, %n : i32)
  gpu.launch_func <%t3 : !gpu.async.token> @kernels::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) : i32
    args(%x : memref<?xf32>, %n : i32)
  %t4 = gpu.dealloc async [%t3] %0 : memref<?xf32>
  gpu.wait [%t4]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %i, %gy = %j, %gz = %k)
             threads(%tx, %ty, %tz) in (%sx = %k, %sy = %i, %sz = %j) {
    gpu.printf "", %bx, %gy, %tz, %sx : index, index, index, index
    gpu.terminator
  } {kernelFunc = @f, kernelModule = @m}
  %t5 = gpu.launch async [%t4] clusters(%cx, %cy, %cz) in (%dx = %j, %dy = %k, %dz = %i)
      blocks(%bx, %by, %bz) in (%gx = %i, %gy = %j, %gz = %k)
      threads(%tx, %ty, %tz) in (%sx = %k, %sy = %i, %sz = %j) dynamic_shared_memory_size %n
      workgroup(%tile: memref<32xf32, 3>) private(%own: memref<2xf32, 5>) {
    gpu.printf "", %cx, %dy, %bz, %gx, %ty, %sz : index, index, index, index, index, index
    memref.store %f, %own[%tx] : memref<2xf32, 5>
    gpu.terminator
  }
  gpu.host_unregister %any : memref<*xf32>
  return
}
}
