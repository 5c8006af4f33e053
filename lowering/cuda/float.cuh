// Functions of f32 and f64 that CUDA lacks, defines otherwise, or that a helper would hide.

//@ own signbit: float
__device__ inline bool signbit(float x) {
  return std::bit_cast<int>(x) < 0;
}

//@ own signbit: double
__device__ inline bool signbit(double x) {
  return std::bit_cast<int64_t>(x) < 0;
}

//@ own abs: float
__device__ inline float abs(float x) {
  return ::fabsf(x);
}

//@ own abs: double
__device__ inline double abs(double x) {
  return ::fabs(x);
}

//@ own pow: float
__device__ inline float pow(float base, float exponent) {
  return ::powf(base, exponent);
}

//@ own pow: double
__device__ inline double pow(double base, double exponent) {
  return ::pow(base, exponent);
}

//@ own fmod: double
__device__ inline double fmod(double a, double b) {
  return ::fmod(a, b);
}

//@ own remainder: float
__device__ inline float remainder(float a, float b) {
  const float rest = ::fmodf(a, b);
  return rest == 0 ? ::copysignf(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

//@ own remainder: double
__device__ inline double remainder(double a, double b) {
  const double rest = ::fmod(a, b);
  return rest == 0 ? ::copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

//@ own ceilDiv: float
__device__ inline float ceilDiv(float a, float b) {
  return ::ceilf(a / b);
}

//@ own ceilDiv: double
__device__ inline double ceilDiv(double a, double b) {
  return ::ceil(a / b);
}

//@ own relu: float
__device__ inline float relu(float x) {
  return x < 0 ? 0 : x;
}

//@ own relu: double
__device__ inline double relu(double x) {
  return x < 0 ? 0 : x;
}

//@ own fmax: float
__device__ inline float fmax(float a, float b) {
#if NV_SM >= 80
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
#else
  return a != a || a > b || (a == b && signbit(b)) ? a : b;
#endif
}

//@ own fmax: double
__device__ inline double fmax(double a, double b) {
  return a != a || a > b || (a == b && signbit(b)) ? a : b;
}

//@ own fmin: float
__device__ inline float fmin(float a, float b) {
#if NV_SM >= 80
  float result;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
#else
  return a != a || a < b || (a == b && signbit(a)) ? a : b;
#endif
}

//@ own fmin: double
__device__ inline double fmin(double a, double b) {
  return a != a || a < b || (a == b && signbit(a)) ? a : b;
}

//@ own reciprocal: float
__device__ inline float reciprocal(float x) {
#if NV_FAST_MATH
  return __fdividef(1, x);
#else
  return 1 / x;
#endif
}

//@ own reciprocal: double
__device__ inline double reciprocal(double x) {
  return 1 / x;
}

//@ own fastExp2
// Keeping subnormal results would take three more instructions.
__device__ inline float fastExp2(float x) {
#if NV_CPU
  return x < -126 ? 0 : ::exp2f(x);
#else
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
#endif
}

//@ own sigmoid: float
__device__ inline float sigmoid(float x) {
#if NV_FAST_MATH
  return __fdividef(1, 1 + __expf(-x));
#else
  return 1 / (1 + ::expf(-x));
#endif
}

//@ own sigmoid: double
__device__ inline double sigmoid(double x) {
  return 1 / (1 + ::exp(-x));
}

//@ own silu: float
__device__ inline float silu(float x) {
#if NV_FAST_MATH
  return __fdividef(x, 1 + __expf(-x));
#else
  return x / (1 + ::expf(-x));
#endif
}

//@ own silu: double
__device__ inline double silu(double x) {
  return x / (1 + ::exp(-x));
}

//@ own gelu: float
__device__ inline float gelu(float x) {
  return x * 0.5f * (1 + ::erff(x * 0.70710678118654752f));
}

//@ own gelu: double
__device__ inline double gelu(double x) {
  return x * 0.5 * (1 + ::erf(x * 0.70710678118654752));
}

//@ frac: float
__device__ inline float frac(float x) {
  return x - ::truncf(x);
}

//@ frac: double
__device__ inline double frac(double x) {
  return x - ::trunc(x);
}

//@ own lerp
// Measuring from the nearer end makes weights 0 and 1 exact.
template <typename T>
__device__ inline T lerp(T start, T end, T weight) {
  const T span = end - start;
  return ::fabs(weight) < (T)0.5 ? start + weight * span : end - span * (1 - weight);
}

//@ own clamp
template <typename T>
__device__ inline T clamp(T x, T low, T high) {
  const T raised = x < low || low != low ? low : x;
  return raised > high || high != high ? high : raised;
}

//@ own threshold
template <typename T>
__device__ inline T threshold(T x, T limit, T value) {
  return x <= limit ? value : x;
}
