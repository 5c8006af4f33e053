// Stands in, by the linker's --wrap, for the calls that a launcher makes, and prints them.
#include <cuda.h>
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

static CUresult encode(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void*,
                       const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                       const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle swizzle,
                       CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  printf("map of %lux%lu by %lu in %ux%u\n", sizes[0], sizes[1], strides[0], box[0], box[1]);
  *(long long*)map = sizes[1];
  const bool isRight = type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 && rank == 2 &&
                       swizzle == CU_TENSOR_MAP_SWIZZLE_128B;
  return isRight ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned,
                                                    unsigned long long, void*) {
  return *function = (void*)static_cast<decltype(&cuTensorMapEncodeTiled)>(encode), cudaSuccess;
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
