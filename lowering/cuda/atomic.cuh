// Relaxed atomics at device scope, for the types that CUDA's own do not take.

//@ own atomic::Word
template <int Bytes> struct WordOfSize;
template <> struct WordOfSize<2> { using type = unsigned short; };
template <> struct WordOfSize<4> { using type = unsigned; };
template <> struct WordOfSize<8> { using type = unsigned long long; };
template <typename T> using Word = typename WordOfSize<sizeof(T)>::type;

//@ own atomic::compareAndSwap
template <typename T>
__device__ inline T compareAndSwap(T* address, T expected, T desired) {
  using W = atomic::Word<T>;
  const W old = atomicCAS((W*)address, std::bit_cast<W>(expected), std::bit_cast<W>(desired));
  return std::bit_cast<T>(old);
}

//@ own atomic::update
// Compares bits, not values, so that a NaN cannot keep the loop going.
template <typename T, typename Function>
__device__ inline T update(T* address, Function next) {
  using W = atomic::Word<T>;
  W seen = *(volatile W*)address, expected;
  do {
    expected = seen;
    seen = atomicCAS((W*)address, expected, std::bit_cast<W>(next(std::bit_cast<T>(expected))));
  } while (seen != expected);
  return std::bit_cast<T>(seen);
}

//@ own atomic::add: integer
template <typename T>
__device__ inline T add(T* address, T value) {
  return (T)atomicAdd((atomic::Word<T>*)address, (atomic::Word<T>)value);
}

//@ own atomic::add: float
__device__ inline float add(float* address, float value) {
  return atomicAdd(address, value);
}

//@ own atomic::add: double
__device__ inline double add(double* address, double value) {
  return atomicAdd(address, value);
}

//@ own atomic::add: __half
__device__ inline __half add(__half* address, __half value) {
#if NV_SM >= 75
  uint16_t old;
  asm volatile("atom.add.noftz.f16 %0, [%1], %2;"
               : "=h"(old) : "l"(address), "h"(std::bit_cast<uint16_t>(value)) : "memory");
  return std::bit_cast<__half>(old);
#else
  return atomic::update(address, [=](__half old) {
    return __float2half(__half2float(old) + __half2float(value));
  });
#endif
}

//@ own atomic::add: __bfloat
__device__ inline __bfloat add(__bfloat* address, __bfloat value) {
#if NV_SM >= 90
  uint16_t old;
  asm volatile("atom.add.noftz.bf16 %0, [%1], %2;"
               : "=h"(old) : "l"(address), "h"(std::bit_cast<uint16_t>(value)) : "memory");
  return std::bit_cast<__bfloat>(old);
#else
  return atomic::update(address, [=](__bfloat old) {
    return __float2bfloat(__bfloat2float(old) + __bfloat2float(value));
  });
#endif
}

//@ own atomic::min: integer
template <typename T>
__device__ inline T min(T* address, T value) {
  return atomicMin(address, value);
}

//@ own atomic::min: float
__device__ inline float min(float* address, float value) {
  return atomic::update(address, [=](float old) { return fmin(old, value); });
}

//@ own atomic::min: double
__device__ inline double min(double* address, double value) {
  return atomic::update(address, [=](double old) { return fmin(old, value); });
}

//@ own atomic::max: integer
template <typename T>
__device__ inline T max(T* address, T value) {
  return atomicMax(address, value);
}

//@ own atomic::max: float
__device__ inline float max(float* address, float value) {
  return atomic::update(address, [=](float old) { return fmax(old, value); });
}

//@ own atomic::max: double
__device__ inline double max(double* address, double value) {
  return atomic::update(address, [=](double old) { return fmax(old, value); });
}

//@ own atomic::bitAnd
template <typename T>
__device__ inline T bitAnd(T* address, T value) {
  return (T)atomicAnd((atomic::Word<T>*)address, (atomic::Word<T>)value);
}

//@ own atomic::bitOr
template <typename T>
__device__ inline T bitOr(T* address, T value) {
  return (T)atomicOr((atomic::Word<T>*)address, (atomic::Word<T>)value);
}

//@ own atomic::bitXor
template <typename T>
__device__ inline T bitXor(T* address, T value) {
  return (T)atomicXor((atomic::Word<T>*)address, (atomic::Word<T>)value);
}

//@ own atomic::exchange
template <typename T>
__device__ inline T exchange(T* address, T value) {
  using W = atomic::Word<T>;
  if constexpr (sizeof(T) == 2) {
    return atomic::update(address, [=](T) { return value; });
  } else {
    return std::bit_cast<T>(atomicExch((W*)address, std::bit_cast<W>(value)));
  }
}
