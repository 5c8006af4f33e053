// Arithmetic and functions of std::complex.

//@ std::complexAdd
template <typename T>
__device__ inline std::complex<T> operator+(std::complex<T> a, std::complex<T> b) {
  return {a.re + b.re, a.im + b.im};
}

//@ std::complexSubtract
template <typename T>
__device__ inline std::complex<T> operator-(std::complex<T> z) {
  return {-z.re, -z.im};
}

template <typename T>
__device__ inline std::complex<T> operator-(std::complex<T> a, std::complex<T> b) {
  return {a.re - b.re, a.im - b.im};
}

//@ std::complexMultiply
template <typename T>
__device__ inline std::complex<T> operator*(std::complex<T> a, std::complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

//@ std::complexDivide
// Smith's method: dividing by the larger part first keeps the squares from overflowing.
template <typename T>
__device__ inline std::complex<T> operator/(std::complex<T> a, std::complex<T> b) {
  if (b.re == 0 && b.im == 0) return {a.re / ::fabs(b.re), a.im / ::fabs(b.re)};
  if (::fabs(b.re) >= ::fabs(b.im)) {
    const T ratio = b.im / b.re, scale = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
  }
  const T ratio = b.re / b.im, scale = b.im + b.re * ratio;
  return {(a.re * ratio + a.im) / scale, (a.im * ratio - a.re) / scale};
}

//@ std::complexEqual
template <typename T>
__device__ inline bool operator==(std::complex<T> a, std::complex<T> b) {
  return a.re == b.re && a.im == b.im;
}

template <typename T>
__device__ inline bool operator!=(std::complex<T> a, std::complex<T> b) {
  return !(a == b);
}

//@ std::abs
template <typename T>
__device__ inline T abs(std::complex<T> z) {
  return ::hypot(z.re, z.im);
}

//@ std::exp
template <typename T>
__device__ inline std::complex<T> exp(std::complex<T> z) {
  if (z.im == 0) return {::exp(z.re), z.im};
  if (::isinf(z.re) && z.re < 0 && !::isfinite(z.im)) return {0, 0};
  // In two factors, the magnitude cannot overflow before the angle has scaled it down.
  const T root = ::exp(z.re / 2);
  return {root * ::cos(z.im) * root, root * ::sin(z.im) * root};
}

//@ std::log
template <typename T>
__device__ inline std::complex<T> log(std::complex<T> z) {
  const T angle = ::atan2(z.im, z.re), magnitude = ::hypot(z.re, z.im);
  if (magnitude > (T)0.75 && magnitude < (T)1.5) {
    // Here the logarithm is small, and rounding the magnitude would lose most of it.
    const T large = ::fmax(::fabs(z.re), ::fabs(z.im)), small = ::fmin(::fabs(z.re), ::fabs(z.im));
    return {::log1p((large - 1) * (large + 1) + small * small) / 2, angle};
  }
  // Scaling keeps the magnitude from overflowing, or from losing bits as a subnormal.
  const T scale = magnitude > (T)0x1p100 ? (T)0.5 : magnitude < (T)0x1p-100 ? (T)0x1p60 : (T)1;
  return {::log(::hypot(z.re * scale, z.im * scale)) - ::log(scale), angle};
}

//@ std::sqrt
template <typename T>
__device__ inline std::complex<T> sqrt(std::complex<T> z) {
  if (::isinf(z.im) || (z.re == 0 && z.im == 0)) return {::fabs(z.im), z.im};
  // Scaling by a square keeps the sum from overflowing, or from losing bits as a subnormal.
  const T size = ::fmax(::fabs(z.re), ::fabs(z.im));
  const T scale = size > (T)0x1p100 ? (T)0.5 : size < (T)0x1p-100 ? (T)0x1p30 : (T)1;
  const T re = z.re * scale * scale, im = z.im * scale * scale;
  const T large = ::sqrt((::fabs(re) + ::hypot(re, im)) / 2) / scale;
  const T small = ::fabs(z.im) / (2 * large);
  if (z.re < 0) return {small, ::copysign(large, z.im)};
  return {large, ::copysign(small, z.im)};
}

//@ std::pow
template <typename T>
__device__ inline std::complex<T> pow(std::complex<T> base, std::complex<T> power) {
  if (power.re == 0 && power.im == 0) return {1, 0};
  if (base.re == 0 && base.im == 0 && power.re > 0) return {0, 0};
  const std::complex<T> l = std::log(base);
  return std::exp<T>({power.re * l.re - power.im * l.im, power.re * l.im + power.im * l.re});
}

//@ std::sin
template <typename T>
__device__ inline std::complex<T> sin(std::complex<T> z) {
  const T re = z.re == 0 ? z.re : ::sin(z.re) * ::cosh(z.im);
  return {re, z.im == 0 && !::isfinite(z.re) ? z.im : ::cos(z.re) * ::sinh(z.im)};
}

//@ std::cos
template <typename T>
__device__ inline std::complex<T> cos(std::complex<T> z) {
  const T im = -::sin(z.re) * ::sinh(z.im);
  return {::cos(z.re) * ::cosh(z.im), im != im && (z.re == 0 || z.im == 0) ? 0 : im};
}

//@ std::tanh
// Kahan's form, which does not cancel near the poles.
template <typename T>
__device__ inline std::complex<T> tanh(std::complex<T> z) {
  if (z.im == 0) return {::tanh(z.re), z.im};
  if (::isinf(z.re)) return {::copysign((T)1, z.re), 0};
  if (::fabs(z.re) > 20) {
    const T re = ::isfinite(z.im) ? ::copysign((T)1, z.re) : z.im - z.im;
    return {re, 4 * ::sin(z.im) * ::cos(z.im) * ::exp(-2 * ::fabs(z.re))};
  }
  const T t = ::tan(z.im), s = ::sinh(z.re), secant2 = 1 + t * t, scale = 1 + secant2 * s * s;
  return {secant2 * ::sqrt(1 + s * s) * s / scale, t / scale};
}

//@ own reciprocal: complex
//+ std::complexDivide
template <typename T>
__device__ inline std::complex<T> reciprocal(std::complex<T> z) {
  return std::complex<T>(1, 0) / z;
}
