// A user's program on a real GPU, which prints what the kernels computed.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <numeric>
#include <thread>
#include <vector>

#include "kernels.h"

template <typename T>
T* onGpu(const std::vector<T>& values) {
  T* memory;
  cudaMalloc((void**)&memory, values.size() * sizeof(T));
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

template <typename T>
std::vector<T> fetched(cudaError_t status, const T* memory, size_t count) {
  std::vector<T> values(count);
  if (!status) status = cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDefault);
  if (status) printf("%s: %s\n", cudaGetErrorName(status), xdsl_nv_host::refusal());
  return values;
}

int main() {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  float* const twos = onGpu(std::vector(90000, 2.0f));
  float* const sums = onGpu(std::vector(50, 0.0f));
  printf("%g\n", fetched(launch_row_power_sums(twos, 50, 130, sums, 50, 3, stream), sums, 50)[49]);
  printf("%g\n", fetched(launch_sum_all(twos, 90000, sums, stream), sums, 1)[0]);

  std::vector<unsigned short> bits(300 * 72);
  unsigned short* const y = onGpu(bits);
  std::iota(bits.begin(), bits.end(), 0);
  unsigned short* const x = onGpu(bits);
  cudaError_t status;
  // A new thread has no context yet.
  std::thread([&] { status = launch_tma_copy(x, 300, 72, y, 300, 72, stream); }).join();
  puts(fetched(status, y, bits.size()) == bits ? "copied" : "not copied");
}
