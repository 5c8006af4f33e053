// A user's program that calls the host functions of program.mlir.
#include <cstdio>

#include "kernels.h"
#include "mock_controls.cuh"

void report(cudaError_t status);

static cudaError_t allocate(void** memory, size_t bytes, cudaStream_t, void* count) {
  ++*(int*)count;
  return cudaMalloc(memory, bytes);
}

static void release(void* memory, size_t, cudaStream_t, void* count) {
  --*(int*)count;
  cudaFree(memory);
}

void callPrograms(cudaStream_t stream) {
  int *x, *y;
  cudaMalloc((void**)&x, 32), cudaMalloc((void**)&y, 32);
  for (int n = 0; n < 8; ++n) x[n] = n;  // The mock's memory is the host's.
  {
    xdsl_nv_host::Result<int, 1> sums;
    int first = 0;
    const auto show = [&](cudaError_t status) {
      report(status);
      printf("%d to %d, %d of them\n", first, sums.data()[sums.sizes[0] - 1], (int)sums.size());
    };
    puts("# loop");
    show(launch_add_steps(x, 8, 5, 2, sums, first, stream));
    puts("# a result as the argument");
    show(launch_add_steps(sums.data(), 7, 0, 0, sums, first, stream));
    puts("# refusals");
    show(launch_add_steps(x, 8, 8, 0, sums, first, stream));
    report(launch_add_steps(x, 8, 1, 4, sums, first, stream));
    report(launch_add_steps(x, -1, 1, 0, sums, first, stream));
    allocationsUntilFailure = 1;
    report(launch_add_steps(x, 8, 5, 0, sums, first, stream));
    puts("# allocator");
    int live = 0;
    xdsl_nv_host::Options options;
    options.allocate = allocate, options.free = release, options.allocator = &live;
    show(launch_add_steps(x, 8, 2, 0, sums, first, stream, options));
    printf("%d live\n", live);
    sums = {};
    printf("%d live\n", live);
  }
  puts("# swaps");
  report(launch_reach(x, 8, y, 8, 5, 3, stream));
  report(launch_reach(y, 8, x, 8, 0, 0, stream));
  report(launch_reach(x, 8, y, 7, 0, 0, stream));
  report(launch_reach(x, 8, y, 8, 0, 1, stream));
  puts("# overlap");
  report(launch_reach(x, 4, x + 3, 4, 0, 0, stream));
  report(launch_interleaved(x, 4, 2, x + 1, 4, 2, stream));
  report(launch_interleaved(x, 4, 2, x + 7, 3, -3, stream));
  cudaFree(x), cudaFree(y);
  printf("%zu live\n", liveAllocations());
}
