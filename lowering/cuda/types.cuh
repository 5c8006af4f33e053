// Scalar types, and what else the standard headers would give.

//@ int8_t
using int8_t = signed char;

//@ int16_t
using int16_t = short;

//@ int32_t
using int32_t = int;

//@ int64_t
using int64_t = long long;

//@ uint8_t
using uint8_t = unsigned char;

//@ uint16_t
using uint16_t = unsigned short;

//@ uint32_t
using uint32_t = unsigned;

//@ uint64_t
using uint64_t = unsigned long long;

//@ nvfuser_index_t
#if NV_INDEX_BITS >= 64
using nvfuser_index_t = int64_t;
#else
using nvfuser_index_t = int;
#endif

//@ __half
struct __half { uint16_t bits; };

//@ __bfloat
struct __bfloat { uint16_t bits; };

//@ __e4m3
struct __e4m3 { uint8_t bits; };

//@ __e5m2
struct __e5m2 { uint8_t bits; };

//@ printf
#if NV_CPU
using ::__cpu::printf;
#else
// NVRTC declares it, but nvcc does not.
extern "C" __host__ __device__ int printf(const char*, ...);
#endif

//@ std::bit_cast
template <typename To, typename From>
__device__ inline To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

//@ std::complex
template <typename T>
struct alignas(2 * sizeof(T)) complex {
  T re, im;

  complex() = default;
  __device__ complex(T re, T im) : re(re), im(im) {}
  template <typename U>
  __device__ explicit complex(U real) : re((T)real), im(0) {}
  template <typename U>
  __device__ explicit complex(complex<U> z) : re((T)z.re), im((T)z.im) {}
};

//@ std::real
template <typename T>
__device__ inline T real(std::complex<T> z) {
  return z.re;
}

//@ std::imag
template <typename T>
__device__ inline T imag(std::complex<T> z) {
  return z.im;
}
