// Reads "architecture threads registers shared barriers", and prints NVIDIA's blocks per SM and
// limiting factors. The limits of each architecture are CCCL's.
#include <cstdio>
#include <cuda/devices>
#include <cuda_occupancy.h>

// CCCL's errors name this function, which is all that would need CUDA's library.
const char* cudaGetErrorString(cudaError_t) { return "unknown architecture"; }

int main() {
  int number, threads, registers, shared, barriers;
  while (std::scanf("%d %d %d %d %d", &number, &threads, &registers, &shared, &barriers) == 5) {
    auto traits = cuda::arch_traits_for(cuda::compute_capability{number});
    cudaOccDeviceProp device;
    device.computeMajor = number / 10;
    device.computeMinor = number % 10;
    device.maxThreadsPerBlock = traits.max_threads_per_block;
    device.maxThreadsPerMultiprocessor = traits.max_threads_per_multiprocessor;
    device.regsPerBlock = traits.max_registers_per_block;
    device.regsPerMultiprocessor = traits.max_registers_per_multiprocessor;
    device.warpSize = traits.warp_size;
    device.sharedMemPerBlock = traits.max_shared_memory_per_block;
    device.sharedMemPerMultiprocessor = traits.max_shared_memory_per_multiprocessor;
    device.sharedMemPerBlockOptin = traits.max_shared_memory_per_block_optin;
    device.reservedSharedMemPerBlock = traits.reserved_shared_memory_per_block;
    device.numSms = 1;

    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = traits.max_threads_per_block;
    kernel.numRegs = registers;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = shared;
    kernel.numBlockBarriers = barriers;

    cudaOccDeviceState state;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared))
      return 1;
    std::printf("%d %u\n", result.activeBlocksPerMultiprocessor, result.limitingFactors);
  }
}
