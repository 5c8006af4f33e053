// examples/nearest.mlir as C++ libraries write it: templates that recur over both ranges.
#include <cuda_runtime.h>
#include <math.h>

struct Problem {
  const float *queries, *points;
  float* distances;
  int* found;
  long long queryCount, pointCount;
};

template <int D, int K>
__global__ void nearest(Problem problem) {
  const long long stride = (long long)gridDim.x * blockDim.x;
  for (long long q = (long long)blockIdx.x * blockDim.x + threadIdx.x; q < problem.queryCount;
       q += stride) {
    float query[D], best[K];
    int which[K];
#pragma unroll
    for (int i = 0; i < D; ++i) query[i] = problem.queries[q * D + i];
#pragma unroll
    for (int j = 0; j < K; ++j) best[j] = INFINITY, which[j] = -1;
#pragma unroll 1
    for (long long p = 0; p < problem.pointCount; ++p) {
      float distance = 0;
#pragma unroll
      for (int i = 0; i < D; ++i) {
        const float gap = problem.points[p * D + i] - query[i];
        distance += gap * gap;
      }
      if (distance < best[K - 1]) {
        float held = distance;
        int heldNumber = (int)p;
#pragma unroll
        for (int j = 0; j < K; ++j) {
          const float old = best[j];
          const int oldNumber = which[j];
          if (distance < old) best[j] = held, which[j] = heldNumber, held = old, heldNumber = oldNumber;
        }
      }
    }
#pragma unroll
    for (int j = 0; j < K; ++j) {
      problem.distances[q * K + j] = best[j];
      problem.found[q * K + j] = which[j];
    }
  }
}

template <int D, int K>
bool launchForK(int k, const Problem& problem) {
  if constexpr (K > 32) {
    return false;
  } else {
    if (k != K) return launchForK<D, K + 1>(k, problem);
    nearest<D, K><<<(problem.queryCount + 127) / 128, 128>>>(problem);
    return true;
  }
}

template <int D>
bool launchForD(int d, int k, const Problem& problem) {
  if constexpr (D > 8) {
    return false;
  } else {
    return d == D ? launchForK<D, 1>(k, problem) : launchForD<D + 1>(d, k, problem);
  }
}

bool launchNearest(int d, int k, const Problem& problem) { return launchForD<1>(d, k, problem); }
