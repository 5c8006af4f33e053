// Integer functions. Each is a template, since a helper hides every global overload of its name.

//@ own safeDivisor
// C++ defines neither x / 0 nor MIN / -1, and the compiler drops code on the strength of that.
// Testing the divisor alone lets a loop hoist the test, and the reciprocal with it.
template <typename T>
__device__ inline T safeDivisor(T b) {
  return b == 0 || ((T)-1 < (T)1 && b == (T)-1) ? (T)1 : b;
}

//@ own quotient
template <typename T>
__device__ inline T quotient(T a, T b) {
  const T result = (T)(a / safeDivisor(b));
  return (T)-1 < (T)1 && b == (T)-1 ? (T)(0 - (uint64_t)result) : result;
}

//@ own modulo
template <typename T>
__device__ inline T modulo(T a, T b) {
  return (T)(a % safeDivisor(b));
}

//@ own nextIndex
// Steps a loop's counter, which is below `upper`, without overflow.
__device__ inline nvfuser_index_t nextIndex(
    nvfuser_index_t counter, nvfuser_index_t step, nvfuser_index_t upper) {
#if NV_INDEX_BITS >= 64
  return (uint64_t)upper - (uint64_t)counter > (uint64_t)step ? counter + step : upper;
#else
  return (uint32_t)upper - (uint32_t)counter > (uint32_t)step ? counter + step : upper;
#endif
}

//@ own signbit: integer
template <typename T>
__device__ inline bool signbit(T x) {
  return (T)-1 < (T)1 && (int64_t)x < 0;
}

//@ own abs: integer
template <typename T>
__device__ inline T abs(T x) {
  return signbit(x) ? (T)(0 - (uint64_t)x) : x;
}

//@ own max: integer
template <typename T>
__device__ inline T max(T a, T b) {
  return a > b ? a : b;
}

//@ own min: integer
template <typename T>
__device__ inline T min(T a, T b) {
  return a < b ? a : b;
}

//@ own fmod: integer
template <typename T>
__device__ inline T fmod(T a, T b) {
  return modulo(a, b);
}

//@ own remainder: integer
template <typename T>
__device__ inline T remainder(T a, T b) {
  const T rest = modulo(a, b);
  return rest != 0 && signbit(rest) != signbit(b) ? (T)(rest + b) : rest;
}

//@ own ceilDiv: integer
template <typename T>
__device__ inline T ceilDiv(T a, T b) {
  return (T)(quotient(a, b) + (modulo(a, b) != 0 && signbit(a) == signbit(b)));
}

//@ own gcd: integer
template <typename T>
__device__ inline T gcd(T a, T b) {
  // Stopping at -1 keeps the smallest value from being divided by it.
  while (b != 0 && abs(b) != 1) {
    const T rest = (T)(a % b);
    a = b;
    b = rest;
  }
  return b != 0 ? (T)1 : abs(a);
}

//@ own pow: integer
template <typename T>
__device__ inline T pow(T base, T exponent) {
  if (signbit(exponent)) return abs(base) != 1 ? (T)0 : exponent & 1 ? base : (T)1;
  T power = 1;
  for (; exponent != 0; exponent >>= 1) {
    if (exponent & 1) power = (T)((uint64_t)power * (uint64_t)base);
    base = (T)((uint64_t)base * (uint64_t)base);
  }
  return power;
}

//@ own relu: integer
template <typename T>
__device__ inline T relu(T x) {
  return signbit(x) ? (T)0 : x;
}

//@ own popcount
template <typename T>
__device__ inline T popcount(T x) {
  const int spare = 64 - 8 * sizeof(T);
  return (T)(spare ? __popc((unsigned)x & (unsigned)(~0ULL >> spare)) : __popcll(x));
}

//@ own leadingZeros
template <typename T>
__device__ inline T leadingZeros(T x) {
  const int spare = 64 - 8 * sizeof(T);
  return (T)(spare ? __clz((unsigned)x & (unsigned)(~0ULL >> spare)) + 32 - spare : __clzll(x));
}
