#ifndef XDSL_NV_HOST_PRINT
#define XDSL_NV_HOST_PRINT
#include <cmath>
#include <cstdio>
#include <string>

namespace xdsl_nv_host::support {

// Prints a buffer as MLIR's runner library does.

struct F16 {
  uint16_t bits;
};

struct BF16 {
  uint16_t bits;
};

template <typename Part>
struct Complex {
  Part real, imaginary;
};

template <typename T>
void printElement(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    printf("%g", (double)value);
  } else if constexpr (std::is_same_v<T, int8_t>) {
    putchar(value);
  } else {
    fputs(std::to_string(value).c_str(), stdout);
  }
}

inline void printElement(BF16 value) {
  const uint32_t bits = (uint32_t)value.bits << 16;
  printElement(fromBytes<float>(&bits));
}

inline void printElement(F16 value) {
  const int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
  double size = std::ldexp(fraction + (exponent ? 1024.0 : 0.0), (int)max(exponent, 1) - 25);
  if (exponent == 31) size = fraction ? NAN : INFINITY;
  printElement(std::copysign(size, value.bits >> 15 ? -1.0 : 1.0));
}

template <typename Part>
void printElement(Complex<Part> value) {
  printf("(%g,%g)", (double)value.real, (double)value.imaginary);
}

template <typename T>
void printNested(const Buffer& buffer, const char* data, int64_t element, size_t dimension) {
  const size_t rank = buffer.sizes.size();
  if (dimension == rank) return printElement(fromBytes<T>(data + element * (int64_t)sizeof(T)));
  putchar('[');
  for (int64_t n = 0; n < buffer.size(dimension); ++n) {
    if (n) printf(", %s%*s", dimension + 1 < rank ? "\n" : "", (int)dimension + 1, "");
    printNested<T>(buffer, data, add(element, mul(n, buffer.stride(dimension))), dimension + 1);
  }
  putchar(']');
}

template <typename T>
void print(Call& call, const Buffer& buffer) {
  std::string data(call.isOk() ? buffer.high - buffer.low : 0, 0);
  if (!call.queue.read(data.data(), buffer.address + buffer.low, data.size())) return;
  const long long offset = (int64_t)(buffer.address - buffer.origin) / (int64_t)sizeof(T);
  printf("Unranked Memref base@ = 0x%llx rank = %zu offset = %lld ",
         (unsigned long long)buffer.origin, buffer.sizes.size(), offset);
  printf("sizes = %s strides = %s data = \n", listed(buffer.sizes).c_str(),
         listed(buffer.strides).c_str());
  if (buffer.sizes.empty()) putchar('[');
  printNested<T>(buffer, data.data() - buffer.low, 0, 0);
  puts(buffer.sizes.empty() ? "]" : "");
  fflush(stdout);
}

}  // namespace xdsl_nv_host::support
#endif
