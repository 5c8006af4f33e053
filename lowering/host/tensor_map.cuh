#ifndef XDSL_NV_HOST_TENSOR_MAP
#define XDSL_NV_HOST_TENSOR_MAP
#include <vector>

namespace xdsl_nv_host::support {

struct alignas(128) TensorMap {
  char opaque[128];
};

// The type, the swizzle and the fill are values of cuda.h's enums.
struct TensorForm {
  int dataType, swizzle, fill, stores;
};

// With the signature that it has in cuda.h, which is not included for the sake of two functions.
template <typename Signature>
Signature* driverFunction(Status& status, const char* name) {
  void* found = nullptr;
  if (status.isOk()) {
    status.keep(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault));
  }
  status.require(found, "the driver cannot make tensor maps");
  return (Signature*)found;
}

// The driver's functions need a context, which a new thread lacks until the runtime gives it one.
// A context that the caller has made current is kept.
inline void requireContext(Status& status) {
  void* context = nullptr;
  int device = 0;
  const auto getCurrent = driverFunction<int(void**)>(status, "cuCtxGetCurrent");
  if (!status.isOk()) return;
  getCurrent(&context);
  if (!context && status.keep(cudaGetDevice(&device))) status.keep(cudaSetDevice(device));
}

inline TensorMap tensorMap(Call& call, const Buffer& array, TensorForm form, Numbers box) {
  const size_t rank = box.size();
  const int64_t bytes = array.bits / 8;
  const auto require = [&](bool holds) {
    call.require(holds, array.name, " needs strides", form.stores ? " and rows" : "",
                 " of multiples of 16 bytes for TMA", form.fill ? ", and an element" : "");
  };
  // The driver's lists start with the innermost dimension.
  uint64_t extents[5] = {}, steps[5] = {};
  unsigned sides[5] = {};
  for (size_t n = 0; n < rank; ++n) {
    const size_t dimension = rank - 1 - n;
    extents[n] = array.isEmpty() ? 1 : array.size(dimension);
    steps[n] = extents[n] == 1 ? 16 : array.stride(dimension) * bytes;
    sides[n] = (unsigned)box.begin()[dimension];
    call.require(extents[n] <= 1ULL << 31, "TMA takes no array with a dimension past 2^31");
    require(!n || (steps[n] % 16 == 0 && steps[n] < 1ULL << 40));
  }
  require(array.isEmpty() ? !form.fill : !form.stores || extents[0] * bytes % 16 == 0);
  // There is no tensor map for an empty array, so a zero stands in.
  const char* const zeros = form.stores ? "discarded" : "zeros";
  const uintptr_t address = array.isEmpty() ? call.workspace(zeros, 8, 16).address : array.address;
  requireContext(call);
  using Encode = int(void*, int, unsigned, const void*, const void*, const void*, const void*,
                     const void*, int, int, int, int);
  const auto encode = driverFunction<Encode>(call, "cuTensorMapEncodeTiled");
  TensorMap map = {};
  if (!call.isOk()) return map;
  const unsigned ones[] = {1, 1, 1, 1, 1};
  const int l2Promotion128B = 2;
  const int result = encode(&map, form.dataType, (unsigned)rank, (void*)address, extents, steps + 1,
                            sides, ones, 0, form.swizzle, l2Promotion128B, form.fill);
  // The runtime numbers its errors as the driver does.
  if (!call.keep((cudaError_t)result)) refusal() = "the driver refused to make a tensor map";
  return map;
}

}  // namespace xdsl_nv_host::support
#endif
