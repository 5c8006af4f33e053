// A user's program, which sees only the header.
#include <cstdio>
#include <thread>

#include "kernels.h"
#include "mock_controls.cuh"

void callPrograms(cudaStream_t stream);

void report(cudaError_t status) {
  if (status) printf("%s: %s\n", cudaGetErrorName(status), xdsl_nv_host::refusal());
}

int main() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  alignas(16) static float x[1 << 16], y[1 << 16];
  shownFrom = 1, shownTo = 3;
  report(launch_row_power_sums(x, 50, 130, y, 50, 3, stream));
  report(launch_row_power_sums(x, 50, 130, y, 50, 5, stream));

  shownFrom = 3, shownTo = 7;
  report(launch_sum_all(x, 9000, y, stream));

  shownFrom = 6, shownTo = 8;
  // A new thread has no context yet.
  std::thread([&] { report(launch_tma_copy(x, 300, 72, y, 200, 80, stream)); }).join();
  report(launch_tma_copy(x, 300, 63, y, 300, 63, stream));
  report(launch_tma_copy(x, 300, 72, y, 1, 63, stream));
  report(launch_tma_copy(y, 1LL << 32, 72, x, 0, 72, stream));
  report(launch_tma_copy(nullptr, 300, 72, y, 300, 72, stream));

  shownFrom = shownTo = 0;
  report(launch_scale_bf16(x, 100, 0x3f80, 8, stream));
  report(launch_scale_f32(x, 100, 1.0f, 9, stream));

  xdsl_nv_host::Options options;
  report(launch_quantize(x, 4096, y, 4096, 0.5f, stream, options));
  options.grid.x = 2, options.block = 128;
  report(launch_quantize(x + 1, 4096, y, 4096, 0.5f, stream, options));
  report(launch_quantize(x, 4096, y, 4096, 0.5f, stream, options));

  options.shared = 228 * 1024;
  report(launch_quantize(x, 4096, y, 4096, 0.5f, stream, options));
  options.shared = 0, options.block = 2048;
  report(launch_quantize(x, 4096, y, 4096, 0.5f, stream, options));

  cudaGraph_t graph;
  report(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  report(launch_sum_all(x, 9000, y, stream));
  report(launch_spread(x, 2, 2, stream));
  report(cudaStreamEndCapture(stream, &graph));

  callPrograms(stream);
}
