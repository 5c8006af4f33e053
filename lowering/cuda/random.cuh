// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the distributions made from it.

//@ own PhiloxWords
using PhiloxWords = Array<uint32_t, 4, 1>;

//@ philox
__device__ inline PhiloxWords philox(uint64_t seed, uint64_t subsequence, uint64_t offset) {
  uint32_t a = (uint32_t)offset, b = (uint32_t)(offset >> 32);
  uint32_t c = (uint32_t)subsequence, d = (uint32_t)(subsequence >> 32);
#pragma unroll
  for (uint32_t pass = 0; pass < 10; ++pass) {
    const uint64_t first = 0xD2511F53ULL * a, second = 0xCD9E8D57ULL * c;
    a = (uint32_t)(second >> 32) ^ b ^ ((uint32_t)seed + pass * 0x9E3779B9U);
    c = (uint32_t)(first >> 32) ^ d ^ ((uint32_t)(seed >> 32) + pass * 0xBB67AE85U);
    b = (uint32_t)second;
    d = (uint32_t)first;
  }
  return {{a, b, c, d}};
}

//@ own unitFloat
// In (0, 1]. A subscript known only at run time would put the words in local memory.
__device__ inline float unitFloat(PhiloxWords words, int which) {
  const uint32_t even = which & 2 ? words[2] : words[0], odd = which & 2 ? words[3] : words[1];
  return (float)(which & 1 ? odd : even) * 0x1p-32f + 0x1p-33f;
}

//@ own unitDouble
// In (0, 1].
__device__ inline double unitDouble(PhiloxWords words, int which) {
  const uint64_t low = which ? words[2] : words[0], high = which ? words[3] : words[1];
  return (double)(low ^ (high << 21)) * 0x1p-53 + 0x1p-54;
}

//@ rng_uniformf
__device__ inline float rng_uniformf(PhiloxWords words, int which) {
  const float x = unitFloat(words, which);
  return x == 1 ? 0 : x;
}

//@ rng_uniform
__device__ inline double rng_uniform(PhiloxWords words, int which) {
  const double x = unitDouble(words, which);
  return x == 1 ? 0 : x;
}

//@ own insideRange
// Rounding can reach the end that the range leaves out.
template <typename T>
__device__ inline T insideRange(T x, T low, T high) {
  return (low < high ? x >= high : x <= high) ? low : x;
}

//@ own scaleToRange
// Halving first keeps the widest ranges from overflowing.
template <typename T>
__device__ inline T scaleToRange(T low, T high, T fraction) {
  const T span = high - low;
  if (::isinf(span)) return 2 * (low / 2 + (high / 2 - low / 2) * fraction);
  return low + span * fraction;
}

//@ own rng_uniform_rangef
__device__ inline float rng_uniform_rangef(PhiloxWords words, int which, float low, float high) {
  return insideRange(scaleToRange(low, high, rng_uniformf(words, which)), low, high);
}

//@ own rng_uniform_range
__device__ inline double rng_uniform_range(PhiloxWords words, int which, double low, double high) {
  return insideRange(scaleToRange(low, high, rng_uniform(words, which)), low, high);
}

//@ own rng_normal_standardf
// Box and Muller. Unlike sinf, sinpif has no slow path through local memory.
__device__ inline float rng_normal_standardf(PhiloxWords words, int which) {
  const float radius = ::sqrtf(-2 * ::logf(unitFloat(words, which & 2)));
  const float halfTurns = 2 * unitFloat(words, which | 1);
  return radius * (which & 1 ? ::cospif(halfTurns) : ::sinpif(halfTurns));
}

//@ own rng_normal_standard
__device__ inline double rng_normal_standard(PhiloxWords words, int which) {
  const double radius = ::sqrt(-2 * ::log(unitDouble(words, 0)));
  const double halfTurns = 2 * unitDouble(words, 1);
  return radius * (which ? ::cospi(halfTurns) : ::sinpi(halfTurns));
}

//@ own rng_normal_generalf
__device__ inline float rng_normal_generalf(PhiloxWords words, int which, float mean, float scale) {
  return mean + scale * rng_normal_standardf(words, which);
}

//@ own rng_normal_general
__device__ inline double rng_normal_general(
    PhiloxWords words, int which, double mean, double scale) {
  return mean + scale * rng_normal_standard(words, which);
}

//@ own rng_uniform_range_half
__device__ inline __half rng_uniform_range_half(
    PhiloxWords words, int which, float low, float high) {
  const float rounded = __half2float(__float2half(rng_uniform_rangef(words, which, low, high)));
  return __float2half(insideRange(rounded, low, high));
}

//@ own rng_uniform_half
__device__ inline __half rng_uniform_half(PhiloxWords words, int which) {
  return rng_uniform_range_half(words, which, 0, 1);
}

//@ own rng_normal_standard_half
__device__ inline __half rng_normal_standard_half(PhiloxWords words, int which) {
  return __float2half(rng_normal_standardf(words, which));
}

//@ own rng_normal_general_half
__device__ inline __half rng_normal_general_half(
    PhiloxWords words, int which, float mean, float scale) {
  return __float2half(rng_normal_generalf(words, which, mean, scale));
}

//@ own rng_uniform_range_bfloat
__device__ inline __bfloat rng_uniform_range_bfloat(
    PhiloxWords words, int which, float low, float high) {
  const float rounded = __bfloat2float(__float2bfloat(rng_uniform_rangef(words, which, low, high)));
  return __float2bfloat(insideRange(rounded, low, high));
}

//@ own rng_uniform_bfloat
__device__ inline __bfloat rng_uniform_bfloat(PhiloxWords words, int which) {
  return rng_uniform_range_bfloat(words, which, 0, 1);
}

//@ own rng_normal_standard_bfloat
__device__ inline __bfloat rng_normal_standard_bfloat(PhiloxWords words, int which) {
  return __float2bfloat(rng_normal_standardf(words, which));
}

//@ own rng_normal_general_bfloat
__device__ inline __bfloat rng_normal_general_bfloat(
    PhiloxWords words, int which, float mean, float scale) {
  return __float2bfloat(rng_normal_generalf(words, which, mean, scale));
}
