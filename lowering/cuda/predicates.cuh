// Tests of a number, for every kind of number.

//@ own isfinite: integer
template <typename T>
__device__ inline bool isfinite(T) {
  return true;
}

//@ own isfinite: float
__device__ inline bool isfinite(float x) {
  return ::isfinite(x);
}

//@ own isfinite: double
__device__ inline bool isfinite(double x) {
  return ::isfinite(x);
}

//@ own isfinite: complex
template <typename T>
__device__ inline bool isfinite(std::complex<T> z) {
  return isfinite(std::real(z)) && isfinite(std::imag(z));
}

//@ own isinf: integer
template <typename T>
__device__ inline bool isinf(T) {
  return false;
}

//@ own isinf: float
__device__ inline bool isinf(float x) {
  return ::isinf(x);
}

//@ own isinf: double
__device__ inline bool isinf(double x) {
  return ::isinf(x);
}

//@ own isinf: complex
template <typename T>
__device__ inline bool isinf(std::complex<T> z) {
  return isinf(std::real(z)) || isinf(std::imag(z));
}

//@ own isnan: integer
template <typename T>
__device__ inline bool isnan(T) {
  return false;
}

//@ own isnan: float
__device__ inline bool isnan(float x) {
  return x != x;
}

//@ own isnan: double
__device__ inline bool isnan(double x) {
  return x != x;
}

//@ own isnan: complex
template <typename T>
__device__ inline bool isnan(std::complex<T> z) {
  return std::real(z) != std::real(z) || std::imag(z) != std::imag(z);
}

//@ own isneginf: integer
template <typename T>
__device__ inline bool isneginf(T) {
  return false;
}

//@ own isneginf: float
__device__ inline bool isneginf(float x) {
  return x < 0 && isinf(x);
}

//@ own isneginf: double
__device__ inline bool isneginf(double x) {
  return x < 0 && isinf(x);
}

//@ own isneginf: complex
template <typename T>
__device__ inline bool isneginf(std::complex<T> z) {
  return std::imag(z) == 0 && isneginf(std::real(z));
}

//@ own isposinf: integer
template <typename T>
__device__ inline bool isposinf(T) {
  return false;
}

//@ own isposinf: float
__device__ inline bool isposinf(float x) {
  return x > 0 && isinf(x);
}

//@ own isposinf: double
__device__ inline bool isposinf(double x) {
  return x > 0 && isinf(x);
}

//@ own isposinf: complex
template <typename T>
__device__ inline bool isposinf(std::complex<T> z) {
  return std::imag(z) == 0 && isposinf(std::real(z));
}

//@ own isreal: integer float double
template <typename T>
__device__ inline bool isreal(T) {
  return true;
}

//@ own isreal: complex
template <typename T>
__device__ inline bool isreal(std::complex<T> z) {
  return std::imag(z) == 0;
}
