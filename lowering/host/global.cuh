#ifndef XDSL_NV_HOST_GLOBAL
#define XDSL_NV_HOST_GLOBAL
#include <cstring>
#include <mutex>
#include <string>

namespace xdsl_nv_host::support {

// An nv.global. It is put on a device when a call first uses it there, and is never freed.
class Global {
 public:
  // Its bytes are in base64, in texts that end with a null pointer. Any after those are zero.
  // Compilers read texts many times faster than lists of numbers.
  constexpr Global(size_t bytes, const char* const* texts) : bytes(bytes), texts(texts) {}

  const void* onDevice(Status& status) {
    int device = 0;
    if (!status.isOk() || !status.keep(cudaGetDevice(&device))) return nullptr;
    const std::lock_guard<std::mutex> lock(mutex);
    for (const Copy* copy = copies; copy; copy = copy->next) {
      if (copy->device == device) return copy->memory;
    }
    // The caller's stream may be being captured, and the upload is no part of that graph.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    if (!status.keep(cudaThreadExchangeStreamCaptureMode(&mode))) return nullptr;
    void* const memory = upload(status);
    cudaThreadExchangeStreamCaptureMode(&mode);
    if (memory) copies = new Copy{device, memory, copies};
    return memory;
  }

 private:
  struct Copy {
    int device;
    void* memory;
    const Copy* next;
  };

  const size_t bytes;
  const char* const* const texts;
  std::mutex mutex;
  const Copy* copies = nullptr;

  static unsigned digit(char c) {
    if (c == '+' || c == '/') return c == '+' ? 62 : 63;
    return c >= 'a' ? c - 'a' + 26 : c >= 'A' ? c - 'A' : c - '0' + 52;
  }

  std::string decoded() const {
    std::string data;
    unsigned pending = 0, count = 0;
    for (const char* const* text = texts; text && *text; ++text) {
      for (const char* c = *text; *c && *c != '='; ++c) {
        pending = pending << 6 | digit(*c), count += 6;
        if (count >= 8) data += (char)(pending >> (count -= 8));
      }
    }
    return data;
  }

  // It waits, so that calls on all streams can use the memory.
  void* upload(Status& status) const {
    cudaStream_t stream = nullptr;
    void* memory = nullptr;
    if (!status.keep(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking))) return nullptr;
    if (status.keep(cudaMalloc(&memory, bytes))) {
      const std::string data = decoded();
      if (data.size() < bytes) status.keep(cudaMemsetAsync(memory, 0, bytes, stream));
      if (!data.empty()) {
        const cudaMemcpyKind kind = cudaMemcpyHostToDevice;
        status.keep(cudaMemcpyAsync(memory, data.data(), data.size(), kind, stream));
      }
      if (!status.keep(cudaStreamSynchronize(stream))) cudaFree(memory);
    }
    cudaStreamDestroy(stream);
    return status.isOk() ? memory : nullptr;
  }
};

}  // namespace xdsl_nv_host::support
#endif
