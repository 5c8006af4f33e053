// Stands in, by the linker's --wrap, for the calls that a launcher makes. As CUDA's runtime does,
// it passes them to the driver, here the mock, which prints them or refuses them.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <fstream>
#include <iterator>

#include "../runtime/mock_driver.cuh"
#include "mock_controls.cuh"

int shownFrom, shownTo, allocationsUntilFailure = -1;
bool showsBytes;

size_t liveAllocations() { return state.allocations.size(); }

// A thread gets its context from the first of its calls that needs one.
static void bindContext() {
  cuInit(0);
  if (!contextDepth) cuCtxPushCurrent(primary);
}

// From kernels.cubin, which must be built from the same source as the program.
static CUfunction functionOf(const void* kernel) {
  static const CUmodule module = [] {
    std::ifstream file("kernels.cubin", std::ios::binary);
    const std::string image{std::istreambuf_iterator<char>(file), {}};
    CUmodule loaded = nullptr;
    return cuModuleLoadData(&loaded, image.data()), loaded;
  }();
  Dl_info info;
  CUfunction function = nullptr;
  if (dladdr(kernel, &info)) cuModuleGetFunction(&function, module, info.dli_sname);
  return function;
}

#define FORWARD(call) return bindContext(), (cudaError_t)(call)

extern "C" {

cudaError_t __wrap_cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t __wrap_cudaSetDevice(int device) { FORWARD(cuDeviceGet(&device, device)); }

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr key, int device) {
  cuInit(0);
  return (cudaError_t)cuDeviceGetAttribute(value, (CUdevice_attribute)key, device);
}

cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                    unsigned wanted, unsigned long long flags,
                                                    void*) {
  cuInit(0);
  return (cudaError_t)cuGetProcAddress(name, function, wanted, flags, nullptr);
}

cudaError_t __wrap_cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute key, int value) {
  FORWARD(cuFuncSetAttribute(functionOf(kernel), (CUfunction_attribute)key, value));
}

cudaError_t __wrap_cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** parameters,
                                    size_t shared, cudaStream_t stream) {
  bindContext();
  const CUfunction function = functionOf(kernel);
  const CUresult status = cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                         block.z, shared, stream, parameters, nullptr);
  if (status) return (cudaError_t)status;
  if (showsBytes) {
    std::string data;
    gather(*kernelOf(function), parameters, nullptr, data);
    printf("launch %s %u %u %u %u %u %u %zu 0x", kernelOf(function)->name.c_str(), grid.x, grid.y,
           grid.z, block.x, block.y, block.z, shared);
    for (const unsigned char byte : data) printf("%02x", byte);
    return puts(""), cudaSuccess;
  }
  printf("%s %ux%u of %ux%u on %zu:", kernelOf(function)->name.c_str(), grid.x, grid.y, block.x,
         block.y, (size_t)stream);
  for (int n = shownFrom; n < shownTo; ++n) {
    const auto value = read<CUdeviceptr>(parameters[n]);
    if (kernelOf(function)->parameters[n].bytes == sizeof(CUtensorMap)) {
      printf(" (%s)", (char*)parameters[n]);
    } else if (state.allocations.count(value)) {
      printf(" (%zu bytes)", state.allocations[value]);
    } else {
      printf(" %llu", value);
    }
  }
  return puts(""), cudaSuccess;
}

cudaError_t __wrap_cudaMalloc(void** memory, size_t bytes) {
  FORWARD(cuMemAlloc((CUdeviceptr*)memory, bytes));
}

cudaError_t __wrap_cudaFree(void* memory) { FORWARD(cuMemFree((CUdeviceptr)memory)); }

// Unlike cuMemAlloc and cuMemFree, these two can be captured.
cudaError_t __wrap_cudaMallocAsync(void** memory, size_t bytes, cudaStream_t stream) {
  bindContext();
  if (const CUresult status = checkStream(stream)) return (cudaError_t)status;
  if (!allocationsUntilFailure--) return cudaErrorMemoryAllocation;
  const auto mode = std::exchange(captureMode, CU_STREAM_CAPTURE_MODE_RELAXED);
  const CUresult status = cuMemAlloc((CUdeviceptr*)memory, bytes);
  return captureMode = mode, (cudaError_t)status;
}

cudaError_t __wrap_cudaFreeAsync(void* memory, cudaStream_t stream) {
  bindContext();
  if (const CUresult status = checkStream(stream)) return (cudaError_t)status;
  if (!isAllocated((CUdeviceptr)memory, 1)) return cudaErrorInvalidValue;
  printf("free %zu\n", state.allocations[(CUdeviceptr)memory]);
  const auto mode = std::exchange(captureMode, CU_STREAM_CAPTURE_MODE_RELAXED);
  const CUresult status = cuMemFree((CUdeviceptr)memory);
  return captureMode = mode, (cudaError_t)status;
}

cudaError_t __wrap_cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  printf("set %zu bytes to %d\n", bytes, value);
  FORWARD(cuMemsetD8Async((CUdeviceptr)memory, value, bytes, stream));
}

cudaError_t __wrap_cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream) {
  if (kind == cudaMemcpyHostToDevice) {
    printf("upload %zu\n", bytes);
    FORWARD(cuMemcpyHtoDAsync((CUdeviceptr)to, from, bytes, stream));
  }
  if (kind == cudaMemcpyDeviceToDevice) {
    printf("copy %zu\n", bytes);
    if (!isAllocated((CUdeviceptr)to, bytes)) return cudaErrorInvalidValue;
  }
  FORWARD(cuMemcpyDtoHAsync(to, (CUdeviceptr)from, bytes, stream));
}

cudaError_t __wrap_cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  FORWARD(cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode*)mode));
}

cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t stream) {
  FORWARD(cuStreamSynchronize(stream));
}

cudaError_t __wrap_cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  FORWARD(cuStreamCreate(stream, flags));
}

cudaError_t __wrap_cudaStreamDestroy(cudaStream_t stream) { FORWARD(cuStreamDestroy(stream)); }

cudaError_t __wrap_cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  FORWARD(cuStreamWaitEvent(stream, event, flags));
}

cudaError_t __wrap_cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  FORWARD(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

cudaError_t __wrap_cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  FORWARD(cuStreamEndCapture(stream, graph));
}

cudaError_t __wrap_cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  FORWARD(cuEventCreate(event, flags));
}

cudaError_t __wrap_cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  FORWARD(cuEventRecord(event, stream));
}

cudaError_t __wrap_cudaEventDestroy(cudaEvent_t event) { FORWARD(cuEventDestroy(event)); }
}
