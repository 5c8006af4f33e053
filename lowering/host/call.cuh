#include <cstring>
#include <deque>
#include <initializer_list>
#include <vector>

#ifndef XDSL_NV_LAUNCH_CALL
#define XDSL_NV_LAUNCH_CALL
namespace xdsl_nv_host {

using Number = long long;

inline Number least(Number a, Number b) { return a < b ? a : b; }
inline Number most(Number a, Number b) { return a > b ? a : b; }
inline Number quotient(Number a, Number b) { return b ? a / b : 0; }
inline Number ceildiv(Number a, Number b) { return b ? a / b + (a % b && (a < 0) == (b < 0)) : 0; }

inline Number power_of_two(Number atLeast) {
  Number power = 1;
  while (power < atLeast && power < 1LL << 62) power *= 2;
  return power;
}

inline cudaError_t refuse(const char* why) {
  refusal() = why;
  return cudaErrorInvalidValue;
}

struct alignas(128) TensorMap {
  char opaque[128];
};

// The type, the swizzle and the fill are values of cuda.h's enums.
struct TensorForm {
  int dataType, elementBytes, swizzle, fill, stores;
};

// One call of a launcher, which may make several launches. After an error, it does nothing more.
template <typename Index>
class Call {
 public:
  cudaError_t status = cudaSuccess;
  Number blocks[3], threads[3], streams;
  const Options& options;

  Call(cudaStream_t stream, const Options& options, std::initializer_list<const void*> given)
      : options(options), stream(stream), parameters(given), givenCount(given.size()) {
    refusal() = "";
    require(0 <= options.rank && options.rank < options.ranks, "rank must be below ranks");
    require(0 <= options.streams && options.streams <= 32, "streams must be from 0 to 32");
  }

  Call(const Call&) = delete;

  ~Call() {
    for (const Workspace& workspace : workspaces) cudaFreeAsync(workspace.memory, stream);
  }

  void require(bool holds, const char* why) {
    if (!holds && !status) status = refuse(why);
  }

  bool choosesGrid() const { return !(options.grid.x | options.grid.y | options.grid.z); }
  bool choosesBlock() const { return !(options.block.x | options.block.y | options.block.z); }

  void begin() {
    const dim3 grid = options.grid, block = options.block;
    blocks[0] = most(grid.x, 1), blocks[1] = most(grid.y, 1), blocks[2] = most(grid.z, 1);
    threads[0] = most(block.x, 1), threads[1] = most(block.y, 1), threads[2] = most(block.z, 1);
    streams = 1;
    streamNumber = nullptr;
    parameters.resize(givenCount);
  }

  // Bits 0 to 5 are the axes of the grid and then of the block.
  void cutIdle(int axes) {
    for (int axis = 0; axis < 6; ++axis) {
      Number& extent = axis < 3 ? blocks[axis] : threads[axis - 3];
      if (axes >> axis & 1) extent = least(extent, 1);
    }
  }

  void passNumber(Number number) {
    require(number == (Index)number, "the launch is too large for the kernel's index type");
    parameters.push_back(&numbers.emplace_back((Index)number));
  }

  void passStream() {
    passNumber(0);
    streamNumber = &numbers.back();
  }

  void passWorkspace(const char* name, Number bits, Number length) {
    Workspace* const found = workspace(name, (most(length, 1) * bits + 31) / 32 * 4);
    parameters.push_back(found ? &found->memory : nullptr);
    passNumber(length);
  }

  // The lists start with the innermost dimension, and the strides count elements.
  void passTensorMap(const void* array, TensorForm form, const std::vector<Number>& sizes,
                     const std::vector<Number>& strides, const std::vector<unsigned>& box,
                     const char* why) {
    bool isEmpty = false;
    for (const Number size : sizes) isEmpty |= !size;
    unsigned long long extents[5], steps[5];
    for (size_t n = 0; n < sizes.size(); ++n) {
      extents[n] = isEmpty ? 1 : sizes[n];
      steps[n] = extents[n] == 1 ? 16 : strides[n] * form.elementBytes;
      require(extents[n] <= 1ULL << 31, "TMA takes no array with a dimension past 2^31");
      require(!n || (steps[n] % 16 == 0 && steps[n] < 1ULL << 40), why);
    }
    require(isEmpty ? !form.fill : !form.stores || sizes[0] * form.elementBytes % 16 == 0, why);
    // There is no tensor map for an empty array, so a zero stands in.
    if (const Workspace* zero = isEmpty ? workspace(why, 16) : nullptr) array = zero->memory;
    parameters.push_back(&tensorMaps.emplace_back());
    requireContext();
    using Encode = int(void*, int, unsigned, const void*, const void*, const void*, const void*,
                       const void*, int, int, int, int);
    const auto encode = driverFunction<Encode>("cuTensorMapEncodeTiled");
    if (status) return;
    const unsigned ones[] = {1, 1, 1, 1, 1};
    const int l2Promotion128B = 2;
    // The runtime numbers its errors as the driver does.
    status = (cudaError_t)encode(&tensorMaps.back(), form.dataType, sizes.size(), array, extents,
                                 steps + 1, box.data(), ones, 0, form.swizzle, l2Promotion128B,
                                 form.fill);
    if (status) refusal() = "the driver refused to make a tensor map";
  }

  void launch(const void* kernel, size_t leastShared) {
    const size_t shared = options.shared ? options.shared : leastShared;
    require(shared >= leastShared, "shared is less than the kernel's dynamic buffers need");
    if (status) return;
    // Without this, a block gets no more than 48 KiB.
    if (shared) {
      keep(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)shared));
    }
    std::vector<cudaEvent_t> ends;
    for (int number = 1; number < streams && !status; ++number) {
      cudaStream_t side = nullptr;
      cudaEvent_t event = nullptr;
      if (!keep(cudaEventCreateWithFlags(&event, cudaEventDisableTiming))) break;
      ends.push_back(event);
      if (!keep(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking))) break;
      if (keep(cudaEventRecord(event, stream)) && keep(cudaStreamWaitEvent(side, event, 0))) {
        enqueue(kernel, shared, side, number);
      }
      keep(cudaEventRecord(event, side));
      cudaStreamDestroy(side);
    }
    if (!status) enqueue(kernel, shared, stream, 0);
    for (const cudaEvent_t event : ends) {
      keep(cudaStreamWaitEvent(stream, event, 0));
      cudaEventDestroy(event);
    }
  }

 private:
  struct Workspace {
    const char* name;
    void* memory;
    size_t bytes;
  };

  const cudaStream_t stream;
  std::vector<const void*> parameters;
  const size_t givenCount;
  // A deque keeps its elements where they are, and `parameters` points to them.
  std::deque<Index> numbers;
  std::deque<Workspace> workspaces;
  std::deque<TensorMap> tensorMaps;
  Index* streamNumber = nullptr;

  Workspace* workspace(const char* name, size_t bytes) {
    Workspace* found = nullptr;
    for (Workspace& each : workspaces) {
      if (!strcmp(each.name, name) && each.bytes >= bytes) found = &each;
    }
    void* memory = nullptr;
    if (!found && !status && !(status = cudaMallocAsync(&memory, bytes, stream))) {
      found = &workspaces.emplace_back(Workspace{name, memory, bytes});
      status = cudaMemsetAsync(memory, 0, bytes, stream);
    }
    return found;
  }

  // With the signature that it has in cuda.h, which is not included for the sake of two functions.
  template <typename Signature>
  Signature* driverFunction(const char* name) {
    void* found = nullptr;
    if (!status) keep(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault));
    require(found, "the driver cannot make tensor maps");
    return (Signature*)found;
  }

  // The driver's functions need a context, which a new thread lacks until the runtime gives it one.
  // A context that the caller has made current is kept.
  void requireContext() {
    void* context = nullptr;
    int device = 0;
    const auto getCurrent = driverFunction<int(void**)>("cuCtxGetCurrent");
    if (!status) getCurrent(&context);
    if (!status && !context && keep(cudaGetDevice(&device))) keep(cudaSetDevice(device));
  }

  bool keep(cudaError_t result) {
    if (!status) status = result;
    return !result;
  }

  void enqueue(const void* kernel, size_t shared, cudaStream_t on, int number) {
    if (streamNumber) *streamNumber = number;
    const dim3 grid((unsigned)blocks[0], (unsigned)blocks[1], (unsigned)blocks[2]);
    const dim3 block((unsigned)threads[0], (unsigned)threads[1], (unsigned)threads[2]);
    keep(cudaLaunchKernel(kernel, grid, block, (void**)parameters.data(), shared, on));
  }
};

}  // namespace xdsl_nv_host
#endif
