// Assertions, without <assert.h>, which NDEBUG would turn off.

//@ own assertFail
// NVRTC declares it, but nvcc does not.
extern "C" __host__ __device__ void __assertfail(const char*, const char*, unsigned, const char*,
                                                 decltype(sizeof 0));

__device__ inline void assertFail(const char* message, const char* file, unsigned line,
                                  const char* function) {
  __assertfail(message, file, line, function, sizeof(char));
}
