// Stands in for libcuda, with cuda.h's own signatures, and prints what it is asked to do.
// Its only kernel is y[i] = x[i] + n, on memref<?xi32> x and y and an i32 n.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

static CUcontext current, outer;
static const CUcontext primary = (CUcontext)0x100;
static int sharedLimit = 48 * 1024;
static CUresult sticky;

#define IN_CONTEXT if (current != primary) return CUDA_ERROR_INVALID_CONTEXT
#define LOG(...) (printf(__VA_ARGS__), puts(""), fflush(stdout), CUDA_SUCCESS)

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = 13000, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int number) { return *device = number, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* c, CUdevice) { return *c = primary, CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = current, CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext c) { return outer = current, current = c, CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* c) { return *c = current, current = outer, CUDA_SUCCESS; }
CUresult cuMemFree(CUdeviceptr memory) { return free((void*)memory), LOG("free"); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute key, CUdevice) {
  *value = key == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR             ? 9
           : key == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? 227 * 1024
                                                                          : 0;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  IN_CONTEXT;
  *module = (CUmodule)0x200;
  return memcmp(image, "\177ELF", 4) ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  *function = (CUfunction)0x300;
  return LOG("function %s", name);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute key, CUfunction) {
  *value = key == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 512 : 0;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute key, int value) {
  if (key == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) sharedLimit = value;
  return CUDA_SUCCESS;
}

// Work on stream 9 is being captured, into a new graph after each launch.
static CUstreamCaptureMode captureMode;
static cuuint64_t graph = 1;
static bool isCapturing;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return std::swap(*mode, captureMode), CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph*, const CUgraphNode**, const CUgraphEdgeData**,
                                size_t* count) {
  IN_CONTEXT;
  isCapturing = (size_t)stream == 9;
  *status = isCapturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return *id = graph, *count = 0, CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  IN_CONTEXT;
  if (isCapturing && captureMode != CU_STREAM_CAPTURE_MODE_RELAXED) {
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  *memory = (CUdeviceptr)aligned_alloc(256, (bytes + 255) / 256 * 256);
  return LOG("allocate");
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  return memcpy((void*)to, from, bytes), LOG("copy in %zu", bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  return memcpy(to, (void*)from, bytes), LOG("copy out %zu", bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr, unsigned char value, size_t bytes, CUstream stream) {
  return LOG("set %zu bytes to %d on %zu", bytes, value, (size_t)stream);
}

static size_t streams = 100, events = 200;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  IN_CONTEXT;
  *stream = (CUstream)++streams;
  return flags == CU_STREAM_NON_BLOCKING ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return *event = (CUevent)++events, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return LOG("record %zu on %zu", (size_t)event, (size_t)stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return LOG("%zu waits for %zu", (size_t)stream, (size_t)event);
}

CUresult cuStreamSynchronize(CUstream stream) {
  return sticky ? sticky : LOG("wait for %zu", (size_t)stream);
}

// The map that it makes is a text, which a launch prints.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* array, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
  if (type != CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 || rank != 2 || steps[0] * steps[1] != 1 ||
      interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || swizzle != CU_TENSOR_MAP_SWIZZLE_128B ||
      fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  sprintf((char*)map, "%lux%lu by %lu in %ux%u from %d", sizes[0], sizes[1], strides[0], box[0],
          box[1], *(short*)array);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void** each, void** extra) {
  IN_CONTEXT;
  ++graph;
  if (each && !extra) {
    return LOG("launch on %lld rows, %s and %s", *(long long*)each[4], (char*)each[6],
               (char*)each[7]);
  }
  if (*(size_t*)extra[3] > 36) {
    // Some other kernel, of which only the last two parameters are shown.
    const long long* end = (const long long*)((const char*)extra[1] + *(size_t*)extra[3]);
    return LOG("launch %u of %u on %zu with %lld, %lld", gx, bx, (size_t)stream, end[-2], end[-1]);
  }
  if (each || extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != CU_LAUNCH_PARAM_END ||
      *(size_t*)extra[3] != 36 || (int)shared > sharedLimit) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  struct { int* x; long long count; int* y; long long room; int n; } p;
  memcpy(&p, extra[1], 36);
  if (p.count > p.room) sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  for (int i = 0; i < p.count && !sticky; ++i) p.y[i] = p.x[i] + p.n;
  return LOG("launch %ux%ux%u %ux%ux%u shared %u on %zu", gx, gy, gz, bx, by, bz, shared,
             (size_t)stream);
}

#define OFFER(name) if (!strcmp(symbol, #name)) *function = (void*)name

CUresult cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  *function = nullptr;
  OFFER(cuInit); OFFER(cuDriverGetVersion); OFFER(cuDeviceGetCount); OFFER(cuDeviceGet);
  OFFER(cuDeviceGetAttribute); OFFER(cuDevicePrimaryCtxRetain); OFFER(cuCtxGetCurrent);
  OFFER(cuCtxPushCurrent); OFFER(cuCtxPopCurrent);
  OFFER(cuModuleLoadData); OFFER(cuModuleGetFunction);
  OFFER(cuFuncGetAttribute); OFFER(cuFuncSetAttribute); OFFER(cuMemAlloc); OFFER(cuMemFree);
  OFFER(cuMemcpyHtoDAsync); OFFER(cuMemcpyDtoHAsync); OFFER(cuStreamSynchronize);
  OFFER(cuMemsetD8Async); OFFER(cuStreamCreate); OFFER(cuEventCreate); OFFER(cuEventRecord);
  OFFER(cuStreamWaitEvent); OFFER(cuTensorMapEncodeTiled); OFFER(cuLaunchKernel);
  OFFER(cuThreadExchangeStreamCaptureMode); OFFER(cuStreamGetCaptureInfo);
  return CUDA_SUCCESS;
}
