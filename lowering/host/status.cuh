#ifndef XDSL_NV_HOST_STATUS
#define XDSL_NV_HOST_STATUS
#include <mutex>
#include <set>
#include <string>

namespace xdsl_nv_host::support {

// The first error of a call. After one, the call does nothing more.
class Status {
 public:
  cudaError_t status = cudaSuccess;

  Status() { refusal() = ""; }
  Status(const Status&) = delete;

  bool isOk() const { return !status; }

  // Gives whether all is well so far.
  bool keep(cudaError_t result) {
    if (!status) status = result;
    return !status;
  }

  // The message is made of texts and numbers.
  template <typename... Parts>
  bool require(bool holds, Parts... why) {
    if (!holds && !status) {
      std::string message;
      (append(message, why), ...);
      refusal() = lasting(message);
      status = cudaErrorInvalidValue;
    }
    return !status;
  }

  cudaError_t refuse(const char* why) { return require(false, why), status; }

 private:
  static void append(std::string& message, const char* text) { message += text; }
  static void append(std::string& message, const std::string& text) { message += text; }
  static void append(std::string& message, int64_t number) { message += std::to_string(number); }

  // A caller may keep the pointer. Numbers can make messages without end, so there is a limit.
  static const char* lasting(const std::string& message) {
    static std::mutex mutex;
    static auto& known = *new std::set<std::string>;
    static thread_local std::string latest;
    const std::lock_guard<std::mutex> lock(mutex);
    const bool isKept = known.size() < 4096 || known.count(message);
    return (isKept ? *known.insert(message).first : latest = message).c_str();
  }
};

}  // namespace xdsl_nv_host::support
#endif
