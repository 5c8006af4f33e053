// Values of less than a byte, packed densely with the first in the lowest bits.

//@ own Packed
// Its lanes have no addresses, so they are read by value and written with `set`.
template <typename T, int N, int Alignment>
struct alignas(Alignment) Packed {
  using Unit = typename ArrayUnit<Alignment >= 4>::type;
  static constexpr int unitBits = 8 * sizeof(Unit);
  Unit units[(N * T::width + unitBits - 1) / unitBits];

  __device__ uint32_t read(int lane, int lanes) const {
    const int at = lane * T::width / unitBits, shift = lane * T::width % unitBits;
    uint32_t code = units[at] >> shift;
#pragma unroll
    for (int n = 1; n < 3; ++n) {
      const int taken = n * unitBits - shift;
      if (taken < lanes * T::width) code |= (uint32_t)units[at + n] << taken;
    }
    return code & ((1u << lanes * T::width) - 1);
  }

  __device__ void write(int lane, int lanes, uint32_t code) {
    const int at = lane * T::width / unitBits, shift = lane * T::width % unitBits;
    const uint32_t mask = (1u << lanes * T::width) - 1;
    code &= mask;
    units[at] = (Unit)((units[at] & ~(mask << shift)) | code << shift);
#pragma unroll
    for (int n = 1; n < 3; ++n) {
      const int taken = n * unitBits - shift;
      if (taken >= lanes * T::width) break;
      units[at + n] = (Unit)((units[at + n] & ~(mask >> taken)) | code >> taken);
    }
  }

  struct Pair {
    Packed& whole;
    int lane;
    __device__ void operator=(uint32_t code) const { whole.write(lane, 2, code); }
  };

  __device__ T operator[](int lane) const { return {(uint8_t)read(lane, 1)}; }
  __device__ void set(int lane, T value) { write(lane, 1, value.bits); }
  __device__ uint32_t pair(int lane) const { return read(lane, 2); }
  __device__ Pair pairToSet(int lane) { return {*this, lane}; }

  __device__ static Packed of(const T (&lanes)[N]) {
    Packed packed = {};
#pragma unroll
    for (int lane = 0; lane < N; ++lane) packed.set(lane, lanes[lane]);
    return packed;
  }
};

//@ own loadPacked
template <typename T>
__device__ inline T loadPacked(const uint8_t* bytes, int64_t element) {
  const int64_t bit = element * T::width;
  const int shift = (int)(bit & 7);
  uint32_t code = bytes[bit >> 3];
  if (8 % T::width && shift + T::width > 8) code |= (uint32_t)bytes[(bit >> 3) + 1] << 8;
  return {(uint8_t)((code >> shift) & ((1 << T::width) - 1))};
}

//@ own replaceBits
// Other threads may be writing the byte's other bits. The GPU has no atomics on one byte, so these
// take the word around it, and leave the rest of that word as it is.
template <bool IsShared>
__device__ inline void replaceBits(uint8_t* byte, uint32_t mask, uint32_t bits) {
#if NV_SM >= 75
  if constexpr (IsShared) {
    const int within = (int)((uint64_t)byte & 3);
    atomicAnd((uint32_t*)(byte - within), ~(mask << 8 * within));
    atomicOr((uint32_t*)(byte - within), bits << 8 * within);
    return;
  }
#endif
  *byte = (uint8_t)((*byte & ~mask) | bits);
}

//@ own storePacked
// `IsShared` says whether other threads can reach the buffer.
template <bool IsShared, typename T>
__device__ inline void storePacked(uint8_t* bytes, int64_t element, T value) {
  const int64_t bit = element * T::width;
  const uint32_t mask = ((1u << T::width) - 1) << (bit & 7);
  const uint32_t code = ((uint32_t)value.bits << (bit & 7)) & mask;
  replaceBits<IsShared>(bytes + (bit >> 3), mask & 0xff, code & 0xff);
  if (8 % T::width && mask >> 8)
    replaceBits<IsShared>(bytes + (bit >> 3) + 1, mask >> 8, code >> 8);
}
