// Ops of a whole warp.

//@ own shuffleWords
// The hardware shuffles 32 bits at a time.
template <typename T, typename Shuffle>
__device__ inline T shuffleWords(T value, Shuffle shuffle) {
  constexpr int count = (sizeof(T) + 3) / 4;
  alignas(T) alignas(4) uint32_t words[count] = {};
  *(T*)words = value;
#pragma unroll
  for (int i = 0; i < count; ++i) {
    words[i] = shuffle(words[i]);
  }
  return *(T*)words;
}

//@ Hopper::electSync
__device__ inline bool electSync(uint32_t mask) {
#if NV_CPU
  return __cpu::machine->meet(__cpu::Elect, mask);
#else
  uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, %1; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected) : "r"(mask));
  return elected != 0;
#endif
}
