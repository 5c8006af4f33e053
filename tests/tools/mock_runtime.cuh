// Stands in, by the linker's --wrap, for the calls that a launcher makes, and prints them.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdio>

// Which parameters of the next launches to print, as 64-bit numbers.
int shownFrom, shownTo;

extern "C" {

cudaError_t __wrap_cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** parameters,
                                    size_t, cudaStream_t stream) {
  Dl_info info;
  dladdr(kernel, &info);
  printf("%s %ux%u of %ux%u on %zu:", info.dli_sname, grid.x, grid.y, block.x, block.y,
         (size_t)stream);
  for (int n = shownFrom; n < shownTo; ++n) printf(" %lld", *(long long*)parameters[n]);
  return puts(""), cudaSuccess;
}

cudaError_t __wrap_cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  return *memory = (void*)bytes, cudaSuccess;
}

cudaError_t __wrap_cudaMemsetAsync(void*, int value, size_t bytes, cudaStream_t) {
  return printf("set %zu bytes to %d\n", bytes, value), cudaSuccess;
}

cudaError_t __wrap_cudaFreeAsync(void* memory, cudaStream_t) {
  return printf("free %zu\n", (size_t)memory), cudaSuccess;
}
}
