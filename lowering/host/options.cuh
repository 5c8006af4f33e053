#include <cuda_runtime_api.h>

#include <cstdint>

#ifndef XDSL_NV_LAUNCH_OPTIONS
#define XDSL_NV_LAUNCH_OPTIONS
namespace xdsl_nv_host {

// The namespace keeps a launcher from being linked with a caller that has an older, shorter struct.
inline namespace v2 {
struct Options {
  // Left at 0, they follow from the kernel's loops. Beside an axis that is set, a 0 counts as 1.
  dim3 grid = {0, 0, 0}, block = {0, 0, 0};
  size_t shared = 0;        // The bytes of all dynamic shared buffers, if one has a ? size.
  int rank = 0, ranks = 1;  // For a loop bound to DIDx.
  int streams = 0;          // For a loop bound to Stream.

  // For temporaries and results, in place of cudaMallocAsync and cudaFreeAsync. Like those, they
  // must follow the order of the stream. Memory must be aligned to 64 bytes.
  cudaError_t (*allocate)(void** memory, size_t bytes, cudaStream_t, void* allocator) = nullptr;
  void (*free)(void* memory, size_t bytes, cudaStream_t, void* allocator) = nullptr;
  void* allocator = nullptr;
};
}  // namespace v2

// Why this thread's last launcher refused its arguments; empty if it did not.
inline const char*& refusal() {
  static thread_local const char* why = "";
  return why;
}

}  // namespace xdsl_nv_host
#endif
