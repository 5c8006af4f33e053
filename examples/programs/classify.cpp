// Calls the classifier on two rows. docs/exported-model.md says how to build it.
#include <cstdio>

#include "classifier.h"

int main() {
  float rows[2][4], scores[2][3];
  for (int n = 0; n < 8; ++n) rows[n / 4][n % 4] = n / 4.0f;

  void* input = nullptr;
  xdsl_nv_host::Result<float, 2> output;
  const cudaStream_t stream = nullptr;
  cudaError_t status = cudaMalloc(&input, sizeof rows);
  if (!status) status = cudaMemcpyAsync(input, rows, sizeof rows, cudaMemcpyHostToDevice, stream);
  if (!status) status = launch_main((const float*)input, 2, output, stream);
  if (!status) {
    status = cudaMemcpyAsync(scores, output.data(), sizeof scores, cudaMemcpyDeviceToHost, stream);
  }
  if (!status) status = cudaStreamSynchronize(stream);
  cudaFree(input);
  if (status) {
    fprintf(stderr, "%s %s\n", cudaGetErrorString(status), xdsl_nv_host::refusal());
    return 1;
  }
  for (const auto& row : scores) printf("%.4f %.4f %.4f\n", row[0], row[1], row[2]);
}
