#ifndef XDSL_NV_HOST_RESULT
#define XDSL_NV_HOST_RESULT
#include <array>
#include <utility>

namespace xdsl_nv_host {

// Owns device memory, and frees it in the order of the stream that it was allocated on.
class Allocation {
 public:
  Allocation() = default;
  Allocation(void* memory, size_t bytes, cudaStream_t stream, const Options& options)
      : memory(memory), bytes(bytes), stream(stream), options(options) {}
  Allocation(Allocation&& other) noexcept { *this = std::move(other); }
  ~Allocation() { reset(); }

  Allocation& operator=(Allocation&& other) noexcept {
    void* const taken = other.release();
    reset();
    memory = taken, bytes = other.bytes, stream = other.stream, options = other.options;
    return *this;
  }

  void* get() const { return memory; }

  void* release() {
    void* const released = memory;
    memory = nullptr;
    return released;
  }

  void reset() {
    if (memory && !options.allocate) cudaFreeAsync(memory, stream);
    if (memory && options.free) options.free(memory, bytes, stream, options.allocator);
    memory = nullptr;
  }

 private:
  void* memory = nullptr;
  size_t bytes = 0;
  cudaStream_t stream = nullptr;
  Options options;
};

// A row-major buffer that a program returns. It must be destroyed before the call's stream is.
template <typename Element, size_t Rank>
struct Result {
  Allocation memory;
  std::array<int64_t, Rank> sizes{};

  Element* data() const { return static_cast<Element*>(memory.get()); }

  // The number of elements.
  int64_t size() const {
    int64_t count = memory.get() ? 1 : 0;
    for (const int64_t each : sizes) count *= each;
    return count;
  }
};

}  // namespace xdsl_nv_host
#endif
