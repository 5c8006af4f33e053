#ifndef XDSL_NV_HOST_TEMPORARIES
#define XDSL_NV_HOST_TEMPORARIES
#include <deque>
#include <map>
#include <memory>
#include <vector>

namespace xdsl_nv_host::support {

// While a buffer refers to it, its memory is not given out again.
class Lease {
 public:
  Allocation& allocation;
  const int64_t bytes;
  bool isResult = false;

  Lease(Allocation& allocation, int64_t bytes, std::vector<Allocation*>& idle)
      : allocation(allocation), bytes(bytes), idle(idle) {}
  Lease(const Lease&) = delete;

  ~Lease() {
    if (!isResult) idle.push_back(&allocation);
  }

 private:
  std::vector<Allocation*>& idle;
};

// The memory that one call allocates, which is freed when the call ends. Work is done in order, so
// an iteration can have what the last one has let go of.
class Temporaries {
 public:
  Temporaries(Status& status, cudaStream_t stream, const Options& options)
      : status(status), stream(stream), options(options) {}

  std::shared_ptr<Lease> lease(int64_t bytes) {
    // Sizes that change from one iteration to the next must come to share blocks, too.
    const int64_t capacity = idle.count(bytes) || idle.size() < 32 ? bytes : power_of_two(bytes);
    std::vector<Allocation*>& found = idle[capacity];
    if (found.empty()) found.push_back(&allocate(capacity));
    Allocation& allocation = *found.back();
    found.pop_back();
    return std::make_shared<Lease>(allocation, bytes, found);
  }

 private:
  Status& status;
  const cudaStream_t stream;
  const Options& options;
  std::deque<Allocation> allocations;  // A deque keeps its elements where they are.
  std::map<int64_t, std::vector<Allocation*>> idle;

  Allocation& allocate(size_t bytes) {
    void* memory = nullptr;
    if (bytes && status.isOk()) {
      const cudaError_t result = options.allocate
                                     ? options.allocate(&memory, bytes, stream, options.allocator)
                                     : cudaMallocAsync(&memory, bytes, stream);
      if (!status.keep(result)) memory = nullptr;
      status.keep(memory ? cudaSuccess : cudaErrorMemoryAllocation);
      status.require((uintptr_t)memory % 64 == 0, "options.allocate must align to 64 bytes");
    }
    return allocations.emplace_back(memory, bytes, stream, options);
  }
};

}  // namespace xdsl_nv_host::support
#endif
