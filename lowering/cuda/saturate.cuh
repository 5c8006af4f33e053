// Casts that clamp to an integer's range.

//@ own Range
template <typename T>
struct Range {
  static constexpr bool isSigned = (T)-1 < (T)1;
  static constexpr T highest = (T)(~0ULL >> (64 - 8 * sizeof(T) + isSigned));
  static constexpr T lowest = (T)~highest;
};

//@ own saturateCast
template <typename To, typename From>
__device__ inline To saturateCast(From x) {
  constexpr To lowest = Range<To>::lowest, highest = Range<To>::highest;
  constexpr bool fromInteger = (From)0.5 == (From)0.25;
  if constexpr (fromInteger) {
    if (x > (From)0) return (uint64_t)x > (uint64_t)highest ? highest : (To)x;
    return (int64_t)x < (int64_t)lowest ? lowest : (To)x;
  } else {
    // Where a float cannot hold `highest`, it rounds up to the first value out of range.
    return x != x ? (To)0 : x <= (From)lowest ? lowest : x >= (From)highest ? highest : (To)x;
  }
}
