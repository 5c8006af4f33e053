// Integer functions. Each is a template, since a helper hides every global overload of its name.

//@ own quotient
// A CPU traps on division by zero, and on the smallest value divided by -1.
template <typename T>
__device__ inline T quotient(T a, T b) {
#if NV_CPU
  return b == 0 ? a : (T)-1 < (T)1 && b == (T)-1 ? (T)(0 - (uint64_t)a) : (T)(a / b);
#else
  return (T)(a / b);
#endif
}

//@ own modulo
template <typename T>
__device__ inline T modulo(T a, T b) {
#if NV_CPU
  return b == 0 || ((T)-1 < (T)1 && b == (T)-1) ? (T)0 : (T)(a % b);
#else
  return (T)(a % b);
#endif
}

//@ signbit: integer
template <typename T>
__device__ inline bool signbit(T x) {
  return (T)-1 < (T)1 && (int64_t)x < 0;
}

//@ abs: integer
template <typename T>
__device__ inline T abs(T x) {
  return signbit(x) ? (T)(0 - (uint64_t)x) : x;
}

//@ max: integer
template <typename T>
__device__ inline T max(T a, T b) {
  return a > b ? a : b;
}

//@ min: integer
template <typename T>
__device__ inline T min(T a, T b) {
  return a < b ? a : b;
}

//@ fmod: integer
template <typename T>
__device__ inline T fmod(T a, T b) {
  return modulo(a, b);
}

//@ remainder: integer
template <typename T>
__device__ inline T remainder(T a, T b) {
  const T rest = modulo(a, b);
  return rest != 0 && signbit(rest) != signbit(b) ? (T)(rest + b) : rest;
}

//@ ceilDiv: integer
template <typename T>
__device__ inline T ceilDiv(T a, T b) {
  return (T)(quotient(a, b) + (modulo(a, b) != 0 && signbit(a) == signbit(b)));
}

//@ gcd: integer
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

//@ pow: integer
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

//@ relu: integer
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
