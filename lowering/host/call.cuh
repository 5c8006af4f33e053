#ifndef XDSL_NV_HOST_CALL
#define XDSL_NV_HOST_CALL
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace xdsl_nv_host::support {

struct Kernel {
  const void* function;
  int64_t mostThreads, leastShared;
};

// A kernel's parameter that is the number of the launch's stream.
struct StreamNumber {
  int64_t zero = 0;
};

// Refers to a value until the end of the statement. A buffer stands for its pointer.
struct Parameter {
  const void* bytes;
  size_t size;
  bool isStreamNumber = false;

  template <typename T>
  Parameter(const T& value) : bytes(&value), size(sizeof value) {}
  Parameter(const Buffer& buffer) : Parameter(buffer.address) {}
  Parameter(const StreamNumber& number) : Parameter(number.zero) { isStreamNumber = true; }
};

using Buffers = std::initializer_list<std::reference_wrapper<const Buffer>>;
using Dim = std::array<int64_t, 3>;

inline bool areAligned(Buffers buffers) {
  return std::none_of(buffers.begin(), buffers.end(), alignmentProblem);
}

inline bool isDisjoint(const Buffer& one, Buffers others) {
  const auto overlaps = [&](const Buffer& other) { return overlap(one, other); };
  return std::none_of(others.begin(), others.end(), overlaps);
}

// One call of a launcher. `where` is the source position of an op, as a message starts with it.
class Call : public Status {
 public:
  Queue queue;

  Call(int indexBits, cudaStream_t stream, const Options& options)
      : queue(*this, stream),
        indexBits(indexBits),
        options(options),
        temporaries(*this, stream, options) {
    require(0 <= options.rank && options.rank < options.ranks, "rank must be below ranks");
    require(0 <= options.streams && options.streams <= 32, "streams must be from 0 to 32");
    require(options.allocate || !options.free, "options.free needs options.allocate");
  }

  // Options

  int64_t grid(int axis, int64_t implied) const { return chosen(options.grid, axis, implied); }
  int64_t block(int axis, int64_t implied) const { return chosen(options.block, axis, implied); }
  int64_t shared(int64_t implied) const { return options.shared ? options.shared : implied; }
  int64_t streams(int64_t implied) const { return options.streams ? options.streams : implied; }
  int64_t shaped(int64_t implied) const {
    return grid(0, 0) || block(0, 0) || options.shared ? 1 : implied;
  }
  int64_t rank() const { return options.rank; }
  int64_t ranks() const { return options.ranks; }
  int64_t grid(int axis) { return needed(grid(axis, 0), "grid"); }
  int64_t block(int axis) { return needed(block(axis, 0), "block"); }
  int64_t shared() { return needed(shared(0), "shared"); }
  int64_t streams() { return needed(streams(0), "streams"); }

  // Of the current device.
  int64_t multiprocessors() {
    int device = 0, count = 1;
    if (isOk() && keep(cudaGetDevice(&device))) {
      keep(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device));
    }
    return count;
  }

  // Checks

  void requireEqual(int64_t expected, int64_t found, const char* why) {
    require(expected == found, why, ": ", found, " is not ", expected);
  }

  void requireWithin(int64_t found, int64_t low, int64_t high, const char* why) {
    require(low <= found && found <= high, why, ", not ", found);
  }

  void requireAligned(const char* name, const void* pointer, int64_t bytes) {
    require((uintptr_t)pointer % bytes == 0, name, " must be aligned to ", bytes, " bytes");
  }

  void requireAligned(Buffers buffers, int64_t bytes) {
    for (const Buffer& buffer : buffers) {
      if (!buffer.isEmpty()) requireAligned(buffer.name, (void*)buffer.address, bytes);
    }
  }

  void requireAlignedMark(const Buffer& buffer) {
    const char* const problem = alignmentProblem(buffer);
    if (problem) require(false, buffer.name, " is marked nv.aligned, but ", problem);
  }

  void requireRestrict(Buffers restricted, Buffers others) {
    const char* const why = " is marked nv.restrict, but overlaps ";
    for (auto one = restricted.begin(); one != restricted.end(); ++one) {
      for (auto two = one + 1; two != restricted.end(); ++two) requireApart(*one, *two, why);
      for (const Buffer& other : others) requireApart(*one, other, why);
    }
  }

  void requireApart(const Buffer& one, const Buffer& other, const char* why = " overlaps ") {
    require(isOk() && !overlap(one, other), one.name, why, other.name, "; pass a copy");
  }

  void requireInjective(const Buffer& buffer) {
    require(!overlapsItself(buffer), buffer.name, " has strides by which it may overlap itself");
  }

  int32_t narrowed(int64_t index) {
    require(index == (int32_t)index, "the launch is too large for the kernel's index type");
    return (int32_t)index;
  }

  // Buffers. `bits` are those of an element, and without strides a buffer is row-major.

  Buffer buffer(const char* name, const void* data, int64_t bits, Numbers sizes,
                Numbers strides = {}) {
    Buffer made = laidOut(*this, indexBits, name, bits, sizes, strides);
    made.address = made.origin = (uintptr_t)data;
    require(data || made.isEmpty(), name, " has no memory");
    return made;
  }

  Buffer alloc(const char* name, int64_t bits, Numbers sizes) {
    return leased(laidOut(*this, indexBits, name, bits, sizes, {}));
  }

  Buffer view(const char* name, const Buffer& base, int64_t offset, int64_t bits, Numbers sizes,
              Numbers strides, const char* where) {
    Buffer made = laidOut(*this, indexBits, name, bits, sizes, strides);
    // Past this limit it is outside any buffer, and the product would overflow.
    const int64_t limit = 4 * mostBits / base.bits;
    const int64_t first = made.isEmpty() ? 0 : max(-limit, min(offset, limit)) * base.bits;
    const int64_t start = floorBytes(first);
    require(base.low <= start + made.low && start + made.high <= base.high, where,
            "this view reaches outside its buffer");
    require(first % 8 == 0, where, "this view starts inside a byte");
    made.address = base.address + start, made.lease = base.lease;
    made.origin = bits == base.bits ? base.origin : made.address;
    return made;
  }

  // Zeroed once for the call. Those with one label are the same memory.
  Buffer workspace(const char* label, int64_t bits, int64_t length) {
    Buffer made = laidOut(*this, indexBits, label, bits, {length}, {});
    std::shared_ptr<Lease>& lease = workspaces[label];
    const int64_t bytes = wholeWords(max(made.high, 1));
    if (!lease || lease->bytes < bytes) {
      lease = temporaries.lease(bytes);
      queue.zero((uintptr_t)lease->allocation.get(), bytes);
    }
    made.address = made.origin = (uintptr_t)lease->allocation.get(), made.lease = lease;
    return made;
  }

  // Work for the device

  void copy(const Buffer& source, const Buffer& target) {
    if (source.sizes != target.sizes) {
      require(false, "cannot copy the shape ", listed(source.sizes), " to ", listed(target.sizes));
    }
    queue.copy(source.address, target.address, source.high);
  }

  template <typename T>
  T load(const Buffer& buffer, Numbers indices, const char* where) {
    int64_t first = 0;
    for (size_t n = 0; n < indices.size(); ++n) {
      const int64_t index = indices.begin()[n];
      require(0 <= index && index < buffer.size(n), where, "the index ", index,
              " is outside dimension ", n, " of ", buffer.name, ", of size ", buffer.size(n));
      first = add(first, mul(mul(index, buffer.stride(n)), buffer.bits));
    }
    unsigned char bytes[sizeof(T) + 1] = {};
    const int64_t shift = first & 7;
    queue.read(bytes, buffer.address + floorBytes(first), (shift + buffer.bits + 7) / 8);
    const int64_t width = std::is_same_v<T, bool> ? 1 : buffer.bits;
    if (width < 8) bytes[0] = (bytes[0] | bytes[1] << 8) >> shift & ((1 << width) - 1);
    return fromBytes<T>(bytes);
  }

  void enqueue(const Kernel& kernel, const Dim& grid, const Dim& block, int64_t shared,
               int64_t streams, std::initializer_list<Parameter> parameters) {
    if (!checkShape(kernel, grid, block, shared) || !grid[0] || !grid[1] || !grid[2]) return;
    Work work;
    work.kernel = kernel.function, work.shared = (size_t)shared, work.streams = (int)streams;
    work.grid = dim3((unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2]);
    work.block = dim3((unsigned)block[0], (unsigned)block[1], (unsigned)block[2]);
    for (const Parameter& parameter : parameters) {
      if (parameter.isStreamNumber) work.streamParameter = (int)work.offsets.size();
      work.offsets.push_back(work.parameters.size());
      work.parameters.append((const char*)parameter.bytes, parameter.size);
    }
    queue.add(std::move(work));
  }

  cudaError_t finish() { return queue.submit(), status; }

  // Results

  // The buffer itself if it is all of an allocation that no other result has, and else a copy.
  Buffer owned(Buffer buffer) {
    const Lease* const lease = buffer.lease.get();
    if (!lease || lease->isResult || (uintptr_t)lease->allocation.get() != buffer.address ||
        lease->bytes != wholeWords(buffer.high)) {
      const Buffer source = std::exchange(buffer, leased(buffer));
      copy(source, buffer);
    }
    buffer.lease->isResult = true;
    return buffer;
  }

  template <typename Element, size_t Rank>
  static void give(const Buffer& owned, Result<Element, Rank>& result) {
    result.memory = std::move(owned.lease->allocation);
    std::copy(owned.sizes.begin(), owned.sizes.end(), result.sizes.begin());
  }

 private:
  const int indexBits;
  const Options& options;
  Temporaries temporaries;
  std::map<std::string, std::shared_ptr<Lease>> workspaces;

  static int64_t chosen(dim3 given, int axis, int64_t implied) {
    return given.x | given.y | given.z ? max(Dim{given.x, given.y, given.z}[axis], 1) : implied;
  }

  int64_t needed(int64_t value, const char* option) {
    require(value, "options.", option, " is needed");
    return value;
  }

  // Whole words, since that is what the atomics of a packed store reach.
  Buffer leased(Buffer buffer) {
    buffer.lease = temporaries.lease(wholeWords(buffer.high));
    buffer.address = buffer.origin = (uintptr_t)buffer.lease->allocation.get();
    return buffer;
  }

  bool checkShape(const Kernel& kernel, const Dim& grid, const Dim& block, int64_t shared) {
    const Dim mostBlocks = {INT32_MAX, 65535, 65535}, mostThreads = {1024, 1024, 64};
    const char* const axes[] = {"x", "y", "z"};
    for (int n = 0; n < 3; ++n) {
      require(0 <= grid[n] && grid[n] <= mostBlocks[n], "grid.", axes[n], " must be from 0 to ",
              mostBlocks[n], ", not ", grid[n]);
      require(1 <= block[n] && block[n] <= mostThreads[n], "block.", axes[n], " must be from 1 to ",
              mostThreads[n], ", not ", block[n]);
      if (indexBits == 32) narrowed(mul(grid[n], block[n]));
    }
    const int64_t threads = mul(mul(block[0], block[1]), block[2]);
    require(threads <= kernel.mostThreads, "block has ", threads,
            " threads, past the kernel's limit of ", kernel.mostThreads);
    require(shared >= kernel.leastShared, "shared is less than the kernel's dynamic buffers need");
    if (shared && isOk()) {
      const cudaError_t result = Queue::allowShared(kernel.function, min(shared, INT32_MAX));
      require(result != cudaErrorInvalidValue, "the GPU lacks ", shared, " bytes of shared memory");
      keep(result);
    }
    return isOk();
  }
};

}  // namespace xdsl_nv_host::support
#endif
