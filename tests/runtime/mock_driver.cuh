// Stands in for libcuda, with cuda.h's own signatures, and refuses what cuda.h says that it does.
//
// It runs no machine code. A kernel named `add` does y[i] = x[i] + n, on memref<?xi32> x and y and
// an i32 n, and faults if y is the shorter. One named `crash` faults, and all others do nothing,
// unless a test gives mockOnLaunch a function that runs them.
//
// MOCK_CUDA_LOG      If set, it prints what it is asked to do.
// MOCK_CUDA_VERSION  The driver's version; 13000 if unset.
// MOCK_CUDA_ARCH     The compute capability; 90 if unset.
// MOCK_CUDA_INIT     What cuInit returns.
// MOCK_CUDA_POOLS    If 0, the GPU has no stream-ordered allocator.
// MOCK_CUDA_SMS      How many multiprocessors it has; 132 if unset.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "mock_cubin.cuh"

namespace mock {

int setting(const char* name, int otherwise) {
  return getenv(name) ? atoi(getenv(name)) : otherwise;
}

const int version = setting("MOCK_CUDA_VERSION", 13000), arch = setting("MOCK_CUDA_ARCH", 90);
const int sharedLimit = 1024 * (arch == 75 ? 64 : arch == 80 ? 163 : arch == 90 ? 227 : 99);
const size_t l2Bytes = 50 << 20;
const CUcontext primary = (CUcontext)0x100;

struct Node {
  std::set<size_t> dependencies;
  std::function<void()> work;
};

using Graph = std::vector<Node>;

struct Capture {
  CUstream origin;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  bool isActive = true, isInvalid = false;
  Graph graph;
};

struct Stream {
  bool isBlocking = false;
  size_t capture = 0;    // Its number, from 1.
  bool isJoined = true;  // Whether the capture's origin waits for all its work.
};

struct Event {
  bool hasTiming;
  double time = -1;
  size_t capture = 0;
  CUstream stream = nullptr;
};

// Never destroyed, since a program may call the driver as it exits.
struct State {
  std::recursive_mutex mutex;
  bool isInitialised = false;
  CUresult fault = CUDA_SUCCESS;   // Of a kernel that nothing has waited for.
  CUresult sticky = CUDA_SUCCESS;  // After that wait, every call in the context returns it.
  std::deque<Cubin> modules;
  std::map<CUdeviceptr, size_t> allocations;
  std::map<CUstream, Stream> streams{{nullptr, {}}, {CU_STREAM_LEGACY, {}}};
  std::map<CUevent, Event> events;
  std::deque<Capture> captures;
  std::map<CUdeviceptr, size_t> graphAllocations;  // Each with its capture, until it is freed.
  std::map<CUgraph, Graph> graphs;
  std::map<CUgraphExec, Graph> executables;
  size_t lastStream = 100, lastEvent = 200, lastGraph = 300;
  // Takes a kernel's name, its grid, block and shared bytes, and its parameters. Gives its fault.
  int (*onLaunch)(const char*, const unsigned*, const char*, size_t) = nullptr;
  // Two clocks, in microseconds. The GPU does one thing at a time, once the host has asked for it.
  double hostTime = 0, gpuTime = 0;
  bool isL2Warm = false;
}& state = *new State;

thread_local int contextDepth;
thread_local CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;

#define LOG(...) \
  (getenv("MOCK_CUDA_LOG") && (printf(__VA_ARGS__), puts(""), fflush(stdout)), CUDA_SUCCESS)
#define REQUIRE(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define TRY(call) if (const CUresult status = (call)) return status
#define INITIALISED                         \
  const std::lock_guard lock(state.mutex); \
  REQUIRE(state.isInitialised, NOT_INITIALIZED)
#define IN_CONTEXT                        \
  INITIALISED;                            \
  REQUIRE(contextDepth, INVALID_CONTEXT); \
  TRY(state.sticky)

// A refused call spoils the capture that it conflicts with.
CUresult invalidate(size_t capture, CUresult why) {
  state.captures[capture - 1].isInvalid = true;
  return why;
}

// For the calls that cuThreadExchangeStreamCaptureMode describes as potentially unsafe.
CUresult checkUnsafeCall() {
  for (size_t n = 0; n < state.captures.size(); ++n) {
    const Capture& capture = state.captures[n];
    const bool forbids = capture.thread == std::this_thread::get_id()
                             ? capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                                   captureMode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   captureMode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (capture.isActive && forbids) {
      return invalidate(n + 1, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
  }
  return CUDA_SUCCESS;
}

bool isLegacy(CUstream stream) { return !stream || stream == CU_STREAM_LEGACY; }

// The capture of a blocking stream, for which the legacy stream would have to wait.
size_t blockingCapture() {
  for (const auto& [handle, stream] : state.streams) {
    if (stream.isBlocking && stream.capture) return stream.capture;
  }
  return 0;
}

CUresult checkStream(CUstream stream) {
  REQUIRE(state.streams.count(stream), INVALID_HANDLE);
  if (isLegacy(stream) && blockingCapture()) {
    return invalidate(blockingCapture(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  const size_t capture = state.streams[stream].capture;
  REQUIRE(!capture || !state.captures[capture - 1].isInvalid, STREAM_CAPTURE_INVALIDATED);
  return CUDA_SUCCESS;
}

// False if the work is captured, and so does not run.
bool enqueue(CUstream stream, double onHost, double onGpu) {
  state.hostTime += onHost;
  if (state.streams[stream].capture) return state.streams[stream].isJoined = false;
  state.gpuTime = std::max(state.gpuTime, state.hostTime) + onGpu;
  return true;
}

// Does the work at once, or adds it to the stream's capture. A GPU that has faulted does no more.
void perform(CUstream stream, double onHost, double onGpu, const std::function<void()>& work) {
  if (enqueue(stream, onHost, onGpu)) return state.fault ? void() : work();
  Graph& graph = state.captures[state.streams[stream].capture - 1].graph;
  graph.push_back({graph.empty() ? std::set<size_t>() : std::set{graph.size() - 1}, work});
}

CUresult waitUntil(double time) {
  state.hostTime = std::max(state.hostTime, time);
  return state.sticky = state.fault;
}

bool isAllocated(CUdeviceptr start, size_t bytes) {
  auto next = state.allocations.upper_bound(start);
  return next != state.allocations.begin() && (--next, start + bytes <= next->first + next->second);
}

Kernel* kernelOf(CUfunction function) {
  for (Cubin& module : state.modules) {
    for (auto& [name, kernel] : module.kernels) {
      if ((CUfunction)&kernel == function) return &kernel;
    }
  }
  return nullptr;
}

// Takes the parameters in either of cuLaunchKernel's two forms.
CUresult gather(const Kernel& kernel, void** each, void** extra, std::string& data) {
  REQUIRE(!(each && extra) && (each || extra || !kernel.parameterBytes), INVALID_VALUE);
  data.resize(kernel.parameterBytes);
  if (!extra) {
    for (const auto& [n, parameter] : kernel.parameters) {
      REQUIRE(each[n], INVALID_VALUE);
      memcpy(&data[parameter.offset], each[n], parameter.bytes);
    }
    return CUDA_SUCCESS;
  }
  const void *buffer = nullptr, *size = nullptr;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    const bool isSize = *extra == CU_LAUNCH_PARAM_BUFFER_SIZE;
    REQUIRE(isSize || *extra == CU_LAUNCH_PARAM_BUFFER_POINTER, INVALID_VALUE);
    (isSize ? size : buffer) = extra[1];
  }
  REQUIRE(buffer && size, INVALID_VALUE);
  REQUIRE(read<size_t>(size) == data.size(), LAUNCH_OUT_OF_RESOURCES);
  memcpy(data.data(), buffer, data.size());
  return CUDA_SUCCESS;
}

bool isAdd(const Kernel& kernel) { return kernel.name == "add" && kernel.parameterBytes == 36; }

void run(const Kernel& kernel, const std::string& data) {
  if (kernel.name == "crash") state.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (!isAdd(kernel)) return;
  struct { int* x; long long count; int* y; long long room; int n; } p;
  memcpy(&p, data.data(), data.size());
  if (p.count > p.room) state.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  for (int i = 0; i < p.count && !state.fault; ++i) p.y[i] = p.x[i] + p.n;
}

struct Launch {
  Kernel* kernel;
  unsigned shape[7];  // The grid, the block and the dynamic shared bytes.
  std::string data;

  CUresult prepare(void** each, void** extra) {
    const auto [gx, gy, gz, bx, by, bz, shared] = shape;
    REQUIRE(kernel, INVALID_HANDLE);
    REQUIRE(gx && gy && gz && gx < 1U << 31 && gy <= 65535 && gz <= 65535, INVALID_VALUE);
    REQUIRE(bx && by && bz && bx <= 1024 && by <= 1024 && bz <= 64, INVALID_VALUE);
    const int threads = bx * by * bz;
    REQUIRE(threads <= 1024 && threads <= kernel->launchBound, INVALID_VALUE);
    REQUIRE(threads <= kernel->threadsWithRegisters(), LAUNCH_OUT_OF_RESOURCES);
    REQUIRE(shared <= (unsigned)kernel->dynamicSharedLimit, INVALID_VALUE);
    return gather(*kernel, each, extra, data);
  }

  void operator()() const {
    state.isL2Warm = kernel->hasRun = true;
    if (!state.onLaunch) return run(*kernel, data);
    state.fault = (CUresult)state.onLaunch(kernel->name.c_str(), shape, data.data(), data.size());
  }
};

// The kernel's tensor maps, or else its last two parameters.
std::string describe(const Kernel& kernel, const std::string& data) {
  std::string maps, numbers;
  for (const auto& [n, parameter] : kernel.parameters) {
    const char* const value = &data[parameter.offset];
    if (parameter.bytes == sizeof(CUtensorMap)) {
      maps.append(maps.empty() ? "" : " and ").append(value, strnlen(value, parameter.bytes));
    } else if (parameter.bytes == 8 && n + 2 >= (int)kernel.parameters.size()) {
      numbers += (numbers.empty() ? "" : ", ") + std::to_string(read<long long>(value));
    }
  }
  return maps.empty() ? numbers : maps;
}

}  // namespace mock

using namespace mock;

// For tests

extern "C" void mockOnLaunch(decltype(state.onLaunch) function) { state.onLaunch = function; }

// From the function of mockOnLaunch: makes that launch take longer on the GPU.
extern "C" void mockTakeLonger(double microseconds) { state.gpuTime += microseconds; }

extern "C" void mockForgetFault() { state.fault = state.sticky = CUDA_SUCCESS; }

// The size of the allocation that holds an address, and its start; or 0.
extern "C" size_t mockAllocationAt(CUdeviceptr address, CUdeviceptr* start) {
  if (!isAllocated(address, 1)) return 0;
  const auto found = --state.allocations.upper_bound(address);
  return *start = found->first, found->second;
}

// Devices and contexts

CUresult cuInit(unsigned flags) {
  REQUIRE(!flags, INVALID_VALUE);
  TRY((CUresult)setting("MOCK_CUDA_INIT", CUDA_SUCCESS));
  return state.isInitialised = true, CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* number) { return *number = version, CUDA_SUCCESS; }

CUresult cuDeviceGetCount(int* count) {
  INITIALISED;
  return *count = 1, CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int number) {
  INITIALISED;
  REQUIRE(number == 0, INVALID_DEVICE);
  return *device = number, CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  INITIALISED;
  REQUIRE(device == 0, INVALID_DEVICE);
  return snprintf(name, room, "Mock of the driver"), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute key, CUdevice device) {
  INITIALISED;
  REQUIRE(device == 0, INVALID_DEVICE);
  const std::map<int, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, arch / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, arch % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, sharedLimit},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, setting("MOCK_CUDA_POOLS", 1)},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, setting("MOCK_CUDA_SMS", 132)},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, l2Bytes}};
  REQUIRE(values.count(key), INVALID_VALUE);
  return *value = values.at(key), CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  INITIALISED;
  REQUIRE(device == 0, INVALID_DEVICE);
  return *context = primary, CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  INITIALISED;
  return *context = contextDepth ? primary : nullptr, CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  INITIALISED;
  REQUIRE(contextDepth, INVALID_CONTEXT);
  return *device = 0, CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  INITIALISED;
  REQUIRE(context == primary, INVALID_CONTEXT);
  return ++contextDepth, CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  INITIALISED;
  REQUIRE(contextDepth, INVALID_CONTEXT);
  if (context) *context = primary;
  return --contextDepth, CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  IN_CONTEXT;
  for (const auto& [handle, stream] : state.streams) {
    if (stream.capture) return invalidate(stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  TRY(waitUntil(state.gpuTime));
  return LOG("wait for all");
}

// Modules

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  IN_CONTEXT;
  REQUIRE(Cubin::isOne(image), INVALID_IMAGE);
  const Cubin cubin(image);
  REQUIRE(!cubin.needsCuda13 || version >= 13000, INVALID_IMAGE);
  const bool isCompatible = cubin.arch / 10 == arch / 10 && cubin.arch <= arch;
  REQUIRE(cubin.isArchSpecific ? cubin.arch == arch : isCompatible, NO_BINARY_FOR_GPU);
  return *module = (CUmodule)&state.modules.emplace_back(cubin), CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  IN_CONTEXT;
  for (Cubin& cubin : state.modules) {
    if ((CUmodule)&cubin != module) continue;
    REQUIRE(cubin.kernels.count(name), NOT_FOUND);
    return *function = (CUfunction)&cubin.kernels[name], LOG("function %s", name);
  }
  return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute key, CUfunction function) {
  IN_CONTEXT;
  const Kernel* const kernel = kernelOf(function);
  REQUIRE(kernel, INVALID_HANDLE);
  const int threads = std::min(kernel->launchBound, kernel->threadsWithRegisters());
  const std::map<int, int> values = {
      {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, threads},
      {CU_FUNC_ATTRIBUTE_NUM_REGS, kernel->registers},
      {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel->staticShared},
      {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel->dynamicSharedLimit}};
  REQUIRE(values.count(key), INVALID_VALUE);
  return *value = values.at(key), CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute key, int value) {
  IN_CONTEXT;
  Kernel* const kernel = kernelOf(function);
  REQUIRE(kernel, INVALID_HANDLE);
  REQUIRE(key == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, INVALID_VALUE);
  REQUIRE(value >= 0 && value <= sharedLimit - kernel->staticShared, INVALID_VALUE);
  return kernel->dynamicSharedLimit = value, CUDA_SUCCESS;
}

// Memory

static CUresult allocate(CUdeviceptr* memory, size_t bytes) {
  REQUIRE(bytes <= 80ULL << 30, OUT_OF_MEMORY);
  void* const start = aligned_alloc(256, (bytes + 255) / 256 * 256);
  REQUIRE(start, OUT_OF_MEMORY);
  memset(start, 0xcd, std::min(bytes, l2Bytes));  // Nothing promises zeros.
  return state.allocations[*memory = (CUdeviceptr)start] = bytes, CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  IN_CONTEXT;
  TRY(checkUnsafeCall());
  REQUIRE(bytes, INVALID_VALUE);
  TRY(allocate(memory, bytes));
  return LOG("allocate");
}

CUresult cuMemFree(CUdeviceptr memory) {
  IN_CONTEXT;
  TRY(checkUnsafeCall());
  REQUIRE(state.allocations.erase(memory), INVALID_VALUE);
  return free((void*)memory), LOG("free");
}

// In a capture, the allocation belongs to the graph.
CUresult cuMemAllocAsync(CUdeviceptr* memory, size_t bytes, CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  REQUIRE(setting("MOCK_CUDA_POOLS", 1), NOT_SUPPORTED);
  TRY(allocate(memory, bytes));
  if (!enqueue(stream, 2, 0)) state.graphAllocations[*memory] = state.streams[stream].capture;
  return LOG("allocate %zu on %zu", bytes, (size_t)stream);
}

// A capture can free only a graph's allocation, whose addresses the graph keeps.
CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  REQUIRE(state.allocations.count(memory), INVALID_VALUE);
  if (state.streams[stream].capture) {
    REQUIRE(state.graphAllocations.erase(memory), INVALID_VALUE);
  } else {
    state.allocations.erase(memory), free((void*)memory);
  }
  return LOG("free on %zu", (size_t)stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  REQUIRE(isAllocated(to, bytes), INVALID_VALUE);
  perform(stream, 10, 10 + bytes / 1e4, [=] { memcpy((void*)to, from, bytes); });
  return LOG("copy in %zu", bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  REQUIRE(isAllocated(from, bytes), INVALID_VALUE);
  perform(stream, 10, 10 + bytes / 1e4, [=] { memcpy(to, (void*)from, bytes); });
  return LOG("copy out %zu", bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  REQUIRE(isAllocated(to, bytes) && isAllocated(from, bytes), INVALID_VALUE);
  perform(stream, 5, 2 + bytes / 1.5e6, [=] { memmove((void*)to, (void*)from, bytes); });
  return LOG("copy %zu on %zu", bytes, (size_t)stream);
}

// One as large as the L2 cache empties it, and is not carried out, which would take long.
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  REQUIRE(isAllocated(to, bytes), INVALID_VALUE);
  perform(stream, 5, 2 + bytes / 3e6, [=] {
    if (bytes < l2Bytes) memset((void*)to, value, bytes);
    state.isL2Warm &= bytes < l2Bytes;
  });
  return LOG("set %zu bytes to %d on %zu", bytes, value, (size_t)stream);
}

// Streams, and capturing them

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  IN_CONTEXT;
  REQUIRE(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  state.streams[*stream = (CUstream)++state.lastStream].isBlocking = !flags;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  IN_CONTEXT;
  REQUIRE(!isLegacy(stream) && state.streams.erase(stream), INVALID_HANDLE);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  if (const size_t capture = state.streams[stream].capture) {
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  TRY(checkUnsafeCall());
  TRY(waitUntil(state.gpuTime));
  return LOG("wait for %zu", (size_t)stream);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  INITIALISED;
  return std::swap(*mode, captureMode), CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  IN_CONTEXT;
  REQUIRE(!isLegacy(stream), STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(state.streams.count(stream), INVALID_HANDLE);
  REQUIRE(!state.streams[stream].capture, ILLEGAL_STATE);
  state.captures.push_back({stream, mode, std::this_thread::get_id()});
  return state.streams[stream].capture = state.captures.size(), CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream origin, CUgraph* graph) {
  IN_CONTEXT;
  REQUIRE(state.streams.count(origin), INVALID_HANDLE);
  const size_t number = state.streams[origin].capture;
  REQUIRE(number, ILLEGAL_STATE);
  Capture& capture = state.captures[number - 1];
  REQUIRE(capture.origin == origin, STREAM_CAPTURE_UNMATCHED);
  bool isJoined = true;
  for (auto& [handle, stream] : state.streams) {
    if (stream.capture != number) continue;
    isJoined &= stream.isJoined || handle == origin;
    stream = {stream.isBlocking};
  }
  capture.isActive = false;
  REQUIRE(!capture.isInvalid, STREAM_CAPTURE_INVALIDATED);
  REQUIRE(isJoined, STREAM_CAPTURE_UNJOINED);
  return state.graphs[*graph = (CUgraph)++state.lastGraph] = capture.graph, CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph*, const CUgraphNode**, const CUgraphEdgeData**,
                                size_t* count) {
  IN_CONTEXT;
  REQUIRE(state.streams.count(stream), INVALID_HANDLE);
  REQUIRE(!isLegacy(stream) || !blockingCapture(), STREAM_CAPTURE_IMPLICIT);
  const size_t capture = state.streams[stream].capture;
  *status = !capture                                ? CU_STREAM_CAPTURE_STATUS_NONE
            : state.captures[capture - 1].isInvalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (id) *id = capture;
  if (count) *count = 0;
  return CUDA_SUCCESS;
}

// The signature before CUDA 12.3, which CUDA 12's bindings ask for.
static CUresult getCaptureInfoV2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                 CUgraph* graph, const CUgraphNode** nodes, size_t* count) {
  return cuStreamGetCaptureInfo(stream, status, id, graph, nodes, nullptr, count);
}

// Events

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  IN_CONTEXT;
  state.events[*event = (CUevent)++state.lastEvent] = {!(flags & CU_EVENT_DISABLE_TIMING)};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  IN_CONTEXT;
  REQUIRE(state.events.erase(event), INVALID_HANDLE);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  REQUIRE(state.events.count(handle), INVALID_HANDLE);
  Event& event = state.events[handle];
  const size_t capture = state.streams[stream].capture;
  if (!capture) enqueue(stream, 2, 0);
  event = {event.hasTiming, state.gpuTime, capture, stream};
  return LOG("record %zu on %zu", (size_t)handle, (size_t)stream);
}

// Waiting for a captured event draws a stream into the capture.
CUresult cuStreamWaitEvent(CUstream handle, CUevent eventHandle, unsigned) {
  IN_CONTEXT;
  TRY(checkStream(handle));
  REQUIRE(state.events.count(eventHandle), INVALID_HANDLE);
  Stream& stream = state.streams[handle];
  const Event& event = state.events[eventHandle];
  if (stream.capture && event.time >= 0 && stream.capture != event.capture) {
    return invalidate(stream.capture, event.capture ? CUDA_ERROR_STREAM_CAPTURE_MERGE
                                                    : CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  }
  if (event.capture) {
    const Capture& capture = state.captures[event.capture - 1];
    REQUIRE(capture.isActive, INVALID_VALUE);
    if (isLegacy(handle)) return invalidate(event.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    stream.capture = event.capture;
    if (handle == capture.origin && state.streams.count(event.stream)) {
      state.streams[event.stream].isJoined = true;
    }
  }
  return LOG("%zu waits for %zu", (size_t)handle, (size_t)eventHandle);
}

CUresult cuEventQuery(CUevent event) {
  IN_CONTEXT;
  REQUIRE(state.events.count(event), INVALID_HANDLE);
  REQUIRE(!state.events[event].capture, CAPTURED_EVENT);
  TRY(checkUnsafeCall());
  REQUIRE(state.events[event].time <= state.hostTime, NOT_READY);
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  IN_CONTEXT;
  const CUresult status = cuEventQuery(event);
  return status && status != CUDA_ERROR_NOT_READY ? status : waitUntil(state.events[event].time);
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  IN_CONTEXT;
  for (const CUevent event : {start, end}) {
    TRY(cuEventQuery(event));
    REQUIRE(state.events[event].hasTiming && state.events[event].time >= 0, INVALID_HANDLE);
  }
  return *milliseconds = (state.events[end].time - state.events[start].time) / 1000, CUDA_SUCCESS;
}

// Tensor maps and launches

// The map that it makes is a text, which a launch prints. It knows no packed or interleaved data.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* array, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  IN_CONTEXT;
  REQUIRE(arch >= 90, NOT_SUPPORTED);
  REQUIRE(map && sizes && strides && box && steps && rank >= 1 && rank <= 5, INVALID_VALUE);
  REQUIRE((size_t)map % 64 == 0 && array && (size_t)array % 16 == 0, INVALID_VALUE);
  REQUIRE(type <= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ && !interleave, INVALID_VALUE);
  REQUIRE(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B, INVALID_VALUE);
  REQUIRE(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, INVALID_VALUE);
  const bool isFloat = type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  REQUIRE(!fill || (fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA && isFloat),
          INVALID_VALUE);
  const unsigned elementBytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  const unsigned row = box[0] * elementBytes[type], span = swizzle ? 16 << swizzle : 0;
  REQUIRE(row % 16 == 0 && (!swizzle || row <= span), INVALID_VALUE);
  std::string shape, pitches, tile;
  for (unsigned n = 0; n < rank; ++n) {
    REQUIRE(sizes[n] >= 1 && sizes[n] <= 1ULL << 31, INVALID_VALUE);
    REQUIRE(box[n] >= 1 && box[n] <= 256 && steps[n] >= 1 && steps[n] <= 8, INVALID_VALUE);
    REQUIRE(!n || (strides[n - 1] % 16 == 0 && strides[n - 1] < 1ULL << 40), INVALID_VALUE);
    shape += (n ? "x" : "") + std::to_string(sizes[n]);
    tile += (n ? "x" : "") + std::to_string(box[n] / steps[n]);
    if (n) pitches += " by " + std::to_string(strides[n - 1]);
  }
  snprintf((char*)map, sizeof *map, "%s%s in %s of type %d, swizzle %u, fill %d from %d",
           shape.c_str(), pitches.c_str(), tile.c_str(), type, span, fill, *(char*)array);
  return CUDA_SUCCESS;
}

// It takes 500 us on the host. On the GPU a block takes 1 us, or half that if a kernel has left its
// data in the L2 cache, and a kernel's first launch takes 1 ms more.
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void** each,
                        void** extra) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  Kernel* const kernel = kernelOf(function);
  Launch launch{kernel, {gx, gy, gz, bx, by, bz, shared}};
  TRY(launch.prepare(each, extra));
  const double duration = (state.isL2Warm ? 0.5 : 1) * gx * gy * gz + (kernel->hasRun ? 0 : 1000);
  perform(stream, 500, duration, launch);
  if (isAdd(*kernel)) {
    return LOG("launch %ux%ux%u %ux%ux%u shared %u on %zu", gx, gy, gz, bx, by, bz, shared,
               (size_t)stream);
  }
  return LOG("launch %u of %u on %zu with %s", gx, bx, (size_t)stream,
             describe(*kernel, launch.data).c_str());
}

// Graphs

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  IN_CONTEXT;
  REQUIRE(!flags, INVALID_VALUE);
  return state.graphs[*graph = (CUgraph)++state.lastGraph] = {}, CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  IN_CONTEXT;
  REQUIRE(state.graphs.erase(graph), INVALID_VALUE);
  return CUDA_SUCCESS;
}

// A node's handle has its graph in the upper half, and its number in the lower.
CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* p) {
  IN_CONTEXT;
  REQUIRE(state.graphs.count(graph) && p && (dependencies || !count), INVALID_VALUE);
  Graph& nodes = state.graphs[graph];
  Launch launch{kernelOf(p->func),
                {p->gridDimX, p->gridDimY, p->gridDimZ, p->blockDimX, p->blockDimY, p->blockDimZ,
                 p->sharedMemBytes}};
  TRY(launch.prepare(p->kernelParams, p->extra));
  std::set<size_t> before;
  for (size_t n = 0; n < count; ++n) {
    const size_t number = (size_t)dependencies[n] - ((size_t)graph << 32);
    REQUIRE(number < nodes.size() && before.insert(number).second, INVALID_VALUE);
  }
  *node = (CUgraphNode)(((size_t)graph << 32) + nodes.size());
  return nodes.push_back({before, launch}), CUDA_SUCCESS;
}

// It may allocate, so it is taken for an unsafe call, like cuGraphExecDestroy.
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  IN_CONTEXT;
  TRY(checkUnsafeCall());
  REQUIRE(state.graphs.count(graph) && !flags, INVALID_VALUE);
  state.executables[*executable = (CUgraphExec)++state.lastGraph] = state.graphs[graph];
  return LOG("instantiate %zu nodes", state.graphs[graph].size());
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  IN_CONTEXT;
  TRY(checkUnsafeCall());
  REQUIRE(state.executables.erase(executable), INVALID_VALUE);
  return LOG("destroy a graph");
}

// Nodes run as late as their dependencies allow, so that a missing one shows.
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  IN_CONTEXT;
  TRY(checkStream(stream));
  REQUIRE(state.executables.count(executable), INVALID_VALUE);
  if (const size_t capture = state.streams[stream].capture) {
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  const Graph& graph = state.executables[executable];
  std::set<size_t> done;
  const std::function<void(size_t)> visit = [&](size_t number) {
    if (!done.insert(number).second) return;
    for (const size_t before : graph[number].dependencies) visit(before);
    perform(stream, 0, 1, graph[number].work);
  };
  for (size_t number = graph.size(); number--;) visit(number);
  return LOG("graph of %zu on %zu", graph.size(), (size_t)stream);
}

#define OFFER(name) {#name, (void*)name}

// A caller built for a later CUDA than the driver's gets nothing.
CUresult cuGetProcAddress(const char* symbol, void** function, int wanted, cuuint64_t,
                          CUdriverProcAddressQueryResult* result) {
  const std::map<std::string, void*> functions = {
      OFFER(cuInit), OFFER(cuDriverGetVersion), OFFER(cuDeviceGetCount), OFFER(cuDeviceGet),
      OFFER(cuDeviceGetName), OFFER(cuDeviceGetAttribute), OFFER(cuDevicePrimaryCtxRetain),
      OFFER(cuCtxGetCurrent), OFFER(cuCtxGetDevice), OFFER(cuCtxPushCurrent),
      OFFER(cuCtxPopCurrent), OFFER(cuCtxSynchronize), OFFER(cuModuleLoadData),
      OFFER(cuModuleGetFunction), OFFER(cuFuncGetAttribute), OFFER(cuFuncSetAttribute),
      OFFER(cuMemAlloc), OFFER(cuMemFree), OFFER(cuMemcpyHtoDAsync), OFFER(cuMemcpyDtoHAsync),
      OFFER(cuMemsetD8Async), OFFER(cuStreamCreate), OFFER(cuStreamDestroy),
      OFFER(cuStreamSynchronize), OFFER(cuThreadExchangeStreamCaptureMode),
      OFFER(cuStreamBeginCapture), OFFER(cuStreamEndCapture), OFFER(cuEventCreate),
      OFFER(cuEventDestroy), OFFER(cuEventRecord), OFFER(cuStreamWaitEvent), OFFER(cuEventQuery),
      OFFER(cuEventSynchronize), OFFER(cuEventElapsedTime), OFFER(cuTensorMapEncodeTiled),
      OFFER(cuLaunchKernel), OFFER(cuGetProcAddress), OFFER(cuMemAllocAsync),
      OFFER(cuMemFreeAsync), OFFER(cuMemcpyDtoDAsync), OFFER(cuGraphCreate),
      OFFER(cuGraphDestroy), OFFER(cuGraphAddKernelNode), OFFER(cuGraphInstantiateWithFlags),
      OFFER(cuGraphExecDestroy), OFFER(cuGraphLaunch),
      {"cuStreamGetCaptureInfo",
       wanted < 12030 ? (void*)getCaptureInfoV2 : (void*)cuStreamGetCaptureInfo}};
  *function = functions.count(symbol) && wanted <= version ? functions.at(symbol) : nullptr;
  if (result) {
    *result = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}
