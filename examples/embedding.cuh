//@ multiplyQ15
// Only -1 * -1 leaves the range.
__device__ inline int16_t multiplyQ15(int16_t a, int16_t b) {
  const int product = (a * b + 0x4000) >> 15;
  return (int16_t)(product > 0x7fff ? 0x7fff : product);
}
