// total += sum(x). Warps reduce by shuffles, and the block through shared memory.
!partials = memref<32xf32, #nv.memory<shared>>

func.func @warp_sum(%own: f32) -> f32 {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c5 = nv.constant 5 : index
  %total = nv.for %round = %c0 to %c5 step %c1 iter_args(%sum = %own) -> (f32) {
    %distance = nv.lshift %c1, %round : index
    %other = nv.shuffle xor %sum, %distance : f32
    %more = nv.add %sum, %other : f32
    nv.yield %more : f32
  }
  func.return %total : f32
}

// Launch it with a multiple of 32 threads in a block.
nv.kernel @block_sum(%x: memref<?xf32>, %total: memref<f32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c32 = nv.constant 32 : index
  %zero = nv.constant 0.0 : f32
  %n = nv.dim %x, 0 : memref<?xf32>
  %thread = nv.id TIDx
  %threads = nv.extent TIDx
  %block = nv.id BIDx
  %blocks = nv.extent BIDx
  %first = nv.mul %block, %threads : index
  %begin = nv.add %first, %thread : index
  %stride = nv.mul %blocks, %threads : index
  %own = nv.for %i = %begin to %n step %stride iter_args(%sum = %zero) -> (f32) {
    %value = nv.load %x[%i] : memref<?xf32>
    %more = nv.add %sum, %value : f32
    nv.yield %more : f32
  }
  %of_warp = func.call @warp_sum(%own) : (f32) -> f32

  %partials = nv.alloc : !partials
  %lane = nv.mod %thread, %c32 : index
  %leads_warp = nv.eq %lane, %c0 : index
  nv.if %leads_warp {
    %warp = nv.div %thread, %c32 : index
    nv.store %of_warp, %partials[%warp] : !partials
  }
  nv.barrier
  %leads_block = nv.eq %thread, %c0 : index
  nv.if %leads_block {
    %warps = nv.div %threads, %c32 : index
    %of_block = nv.for %warp = %c0 to %warps step %c1 iter_args(%sum = %zero) -> (f32) {
      %value = nv.load %partials[%warp] : !partials
      %more = nv.add %sum, %value : f32
      nv.yield %more : f32
    }
    %old = nv.atomic add %of_block, %total[] : memref<f32>
  }
}
