// Tests of a number, for every kind of number.

//@ isfinite: integer
template <typename T>
__device__ inline bool isfinite(T) {
  return true;
}

//@ isfinite: float
__device__ inline bool isfinite(float x) {
  return ::isfinite(x);
}

//@ isfinite: double
__device__ inline bool isfinite(double x) {
  return ::isfinite(x);
}

//@ isfinite: complex
template <typename T>
__device__ inline bool isfinite(std::complex<T> z) {
  return isfinite(z.re) && isfinite(z.im);
}

//@ isinf: integer
template <typename T>
__device__ inline bool isinf(T) {
  return false;
}

//@ isinf: float
__device__ inline bool isinf(float x) {
  return ::isinf(x);
}

//@ isinf: double
__device__ inline bool isinf(double x) {
  return ::isinf(x);
}

//@ isinf: complex
template <typename T>
__device__ inline bool isinf(std::complex<T> z) {
  return isinf(z.re) || isinf(z.im);
}

//@ isnan: integer
template <typename T>
__device__ inline bool isnan(T) {
  return false;
}

//@ isnan: float
__device__ inline bool isnan(float x) {
  return x != x;
}

//@ isnan: double
__device__ inline bool isnan(double x) {
  return x != x;
}

//@ isnan: complex
template <typename T>
__device__ inline bool isnan(std::complex<T> z) {
  return z.re != z.re || z.im != z.im;
}

//@ isneginf: integer
template <typename T>
__device__ inline bool isneginf(T) {
  return false;
}

//@ isneginf: float
__device__ inline bool isneginf(float x) {
  return x < 0 && isinf(x);
}

//@ isneginf: double
__device__ inline bool isneginf(double x) {
  return x < 0 && isinf(x);
}

//@ isneginf: complex
template <typename T>
__device__ inline bool isneginf(std::complex<T> z) {
  return z.im == 0 && isneginf(z.re);
}

//@ isposinf: integer
template <typename T>
__device__ inline bool isposinf(T) {
  return false;
}

//@ isposinf: float
__device__ inline bool isposinf(float x) {
  return x > 0 && isinf(x);
}

//@ isposinf: double
__device__ inline bool isposinf(double x) {
  return x > 0 && isinf(x);
}

//@ isposinf: complex
template <typename T>
__device__ inline bool isposinf(std::complex<T> z) {
  return z.im == 0 && isposinf(z.re);
}

//@ isreal: integer float double
template <typename T>
__device__ inline bool isreal(T) {
  return true;
}

//@ isreal: complex
template <typename T>
__device__ inline bool isreal(std::complex<T> z) {
  return z.im == 0;
}
