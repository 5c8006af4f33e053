#ifndef XDSL_NV_HOST_QUEUE
#define XDSL_NV_HOST_QUEUE
#include <cstring>
#include <string>
#include <vector>

namespace xdsl_nv_host::support {

// One launch, copy or clearing of memory.
struct Work {
  const void* kernel = nullptr;
  dim3 grid, block;
  size_t shared = 0;
  int streams = 1;
  std::string parameters;
  std::vector<size_t> offsets;
  int streamParameter = -1;  // It tells the launches of a Stream loop apart.

  uintptr_t target = 0, source = 0;  // With no source, the target is zeroed.
  size_t bytes = 0;
};

// Work is gathered, and submitted only when the host needs a value from the device, or at the end.
// So as a rule all the checks of a call come before its first launch.
class Queue {
 public:
  Queue(Status& status, cudaStream_t stream) : status(status), stream(stream) {}

  void add(Work work) {
    if (gathered.size() >= 4096) submit();
    if (status.isOk()) gathered.push_back(std::move(work));
  }

  void copy(uintptr_t source, uintptr_t target, int64_t bytes) {
    Work work;
    work.source = source, work.target = target, work.bytes = (size_t)bytes;
    if (bytes) add(std::move(work));
  }

  void zero(uintptr_t target, int64_t bytes) { copy(0, target, bytes); }

  void submit() {
    for (size_t n = 0; n < gathered.size() && status.isOk(); ++n) {
      Work& work = gathered[n];
      void *const target = (void*)work.target, *const source = (void*)work.source;
      if (work.kernel) {
        launchOnAllStreams(work);
      } else if (source) {
        status.keep(cudaMemcpyAsync(target, source, work.bytes, cudaMemcpyDeviceToDevice, stream));
      } else {
        status.keep(cudaMemsetAsync(target, 0, work.bytes, stream));
      }
    }
    gathered.clear();
  }

  // Waits for the work so far.
  bool read(void* target, uintptr_t source, size_t bytes) {
    submit();
    if (bytes && status.isOk()) {
      status.keep(cudaMemcpyAsync(target, (void*)source, bytes, cudaMemcpyDeviceToHost, stream));
    }
    return status.isOk() && status.keep(cudaStreamSynchronize(stream));
  }

  // Without this, a block gets no more than 48 KiB.
  static cudaError_t allowShared(const void* kernel, size_t bytes) {
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)bytes);
  }

 private:
  Status& status;
  const cudaStream_t stream;
  std::vector<Work> gathered;

  void launchOnAllStreams(Work& work) {
    if (work.shared) status.keep(allowShared(work.kernel, work.shared));
    std::vector<cudaEvent_t> ends;
    for (int number = 1; number < work.streams && status.isOk(); ++number) {
      cudaStream_t side = nullptr;
      cudaEvent_t event = nullptr;
      if (!status.keep(cudaEventCreateWithFlags(&event, cudaEventDisableTiming))) break;
      ends.push_back(event);
      if (!status.keep(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking))) break;
      if (status.keep(cudaEventRecord(event, stream))) {
        if (status.keep(cudaStreamWaitEvent(side, event, 0))) launch(work, side, number);
      }
      status.keep(cudaEventRecord(event, side));
      cudaStreamDestroy(side);
    }
    if (status.isOk()) launch(work, stream, 0);
    for (const cudaEvent_t event : ends) {
      status.keep(cudaStreamWaitEvent(stream, event, 0));
      cudaEventDestroy(event);
    }
  }

  void launch(Work& work, cudaStream_t on, int32_t number) {
    std::vector<void*> each;
    for (const size_t offset : work.offsets) each.push_back(&work.parameters[offset]);
    if (work.streamParameter >= 0) memcpy(each[work.streamParameter], &number, sizeof number);
    status.keep(cudaLaunchKernel(work.kernel, work.grid, work.block, each.data(), work.shared, on));
  }
};

}  // namespace xdsl_nv_host::support
#endif
