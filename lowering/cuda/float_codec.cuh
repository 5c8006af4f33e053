// Exact software conversions between f32 and narrower formats, for hardware without them.

//@ own encodeMagnitude
// The code of |x|, rounded to nearest even and then limited to `Limit`.
template <int MantissaBits, int Bias, uint32_t Limit>
__device__ inline uint32_t encodeMagnitude(float x) {
  constexpr int dropped = 23 - MantissaBits;
  const uint32_t bits = std::bit_cast<uint32_t>(x) & 0x7fffffff;
  const uint32_t half = (1u << (dropped - 1)) - 1 + ((bits >> dropped) & 1);
  const uint32_t normal = (bits - ((127u - Bias) << 23) + half) >> dropped;
  // The last bit of `scale` is worth one subnormal step, so the adder does the rounding.
  constexpr uint32_t scale = (128u - Bias + dropped) << 23;
  const float sum = std::bit_cast<float>(bits) + std::bit_cast<float>(scale);
  const uint32_t subnormal = std::bit_cast<uint32_t>(sum) - scale;
  const uint32_t code = bits < ((128u - Bias) << 23) ? subnormal : normal;
  return code < Limit ? code : Limit;
}

//@ own towardZero: double
__device__ inline float towardZero(double x) {
  return __double2float_rz(x);
}

//@ own towardZero: int8_t int16_t int uint8_t uint16_t
__device__ inline float towardZero(int x) {
  return __int2float_rz(x);
}

//@ own towardZero: uint32_t unsigned
__device__ inline float towardZero(uint32_t x) {
  return __uint2float_rz(x);
}

//@ own towardZero: int64_t
__device__ inline float towardZero(int64_t x) {
  return __ll2float_rz(x);
}

//@ own towardZero: uint64_t
__device__ inline float towardZero(uint64_t x) {
  return __ull2float_rz(x);
}

//@ own roundToOdd
// The last bit records whether anything was lost, so a second rounding is as if the only one.
template <typename T>
__device__ inline float roundToOdd(T x) {
  const float truncated = towardZero(x);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(truncated) | ((T)truncated != x));
}
