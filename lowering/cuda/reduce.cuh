// Reductions across a block.

//@ own readPartial
template <typename T>
__device__ inline T readPartial(const T& slot) {
#if NV_CPU
  return __cpu::access<__cpu::Read>(__cpu::machine->running->site, slot);
#else
  return slot;
#endif
}

//@ own writePartial
template <typename T>
__device__ inline void writePartial(T& slot, T value) {
#if NV_CPU
  __cpu::access<__cpu::Write>(__cpu::machine->running->site, slot) = value;
#else
  slot = value;
#endif
}

//@ own reduceNeighbours
// Joins each run of threads that differ only along the first `Axes` axes. A run may start anywhere
// in a warp, and the last warp may lack lanes, which a shuffle does not wait for.
template <int Axes, typename T, typename Combine>
__device__ inline T reduceNeighbours(T value, T* partials, Combine combine) {
  const unsigned width = blockDim.x, area = width * blockDim.y, threads = area * blockDim.z;
  const unsigned inPlane = threadIdx.x + width * threadIdx.y, thread = inPlane + area * threadIdx.z;
  const unsigned first = Axes == 1 ? thread - threadIdx.x : Axes == 2 ? thread - inPlane : 0;
  const unsigned end = first + (Axes == 1 ? width : Axes == 2 ? area : threads);
  const unsigned warp = thread & ~31u, leader = first > warp ? first : warp;
  const unsigned room = (end < warp + 32 ? end : warp + 32) - thread;
#pragma unroll
  for (unsigned distance = 1; distance < 32; distance *= 2) {
    const auto down = [=](uint32_t word) { return __shfl_down_sync(~0u, word, distance); };
    const T other = shuffleWords(value, down);
    if (distance < room) value = combine(value, other);
  }
  value = shuffleWords(value, [=](uint32_t word) { return __shfl_sync(~0u, word, leader % 32); });
  // Only a warp's first and last runs can go on in another warp, so it needs two slots.
  const bool spansWarps = first / 32 != (end - 1) / 32;
  if (spansWarps && thread == leader) writePartial(partials[warp / 16 + (leader != warp)], value);
  __syncthreads();
  if (!spansWarps) return value;
  value = readPartial(partials[first / 32 * 2 + (first % 32 != 0)]);
#pragma unroll 1
  for (unsigned next = first / 32 + 1; next * 32 < end; ++next) {
    value = combine(value, readPartial(partials[next * 2]));
  }
  return value;
}

//@ own reduceAcross
// Joins threads that are no neighbours: those that differ only along the chosen axes.
template <bool X, bool Y, bool Z, typename T, typename Combine>
__device__ inline T reduceAcross(T value, T* partials, Combine combine) {
  const unsigned row = blockDim.x, plane = row * blockDim.y;
  writePartial(partials[threadIdx.x + row * threadIdx.y + plane * threadIdx.z], value);
  __syncthreads();
  partials += (X ? 0 : threadIdx.x) + (Y ? 0 : row * threadIdx.y) + (Z ? 0 : plane * threadIdx.z);
  value = readPartial(*partials);
#pragma unroll 1
  for (unsigned z = 0; z < (Z ? blockDim.z : 1); ++z) {
#pragma unroll 1
    for (unsigned y = 0; y < (Y ? blockDim.y : 1); ++y) {
#pragma unroll 1
      for (unsigned x = 0; x < (X ? blockDim.x : 1); ++x) {
        if (x | y | z) value = combine(value, readPartial(partials[x + row * y + plane * z]));
      }
    }
  }
  return value;
}
