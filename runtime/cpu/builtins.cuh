// CUDA's own keywords, variables and functions, for a plain C++ compiler.
#pragma once
#include "math.cuh"
#include "matrices.cuh"
#include "probes.cuh"

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Other threads write a buffer during a barrier, which the promise would let the compiler miss.
#define __restrict__

#define threadIdx (__cpu::machine->running->threadIdx)
#define blockIdx (__cpu::machine->running->blockIdx)
#define blockDim (__cpu::machine->blockDim)
#define gridDim (__cpu::machine->gridDim)

inline void __syncthreads() { __cpu::machine->barrier(false); }
inline int __syncthreads_or(int vote) { return __cpu::machine->barrier(vote) != 0; }
inline void __threadfence_block() { __cpu::machine->fence(__cpu::BlockScope); }
inline void __threadfence() { __cpu::machine->fence(__cpu::DeviceScope); }
inline void __threadfence_system() { __cpu::machine->fence(__cpu::DeviceScope); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

inline unsigned __cvta_generic_to_shared(const void* address) {
  return __cpu::machine->sharedAddress(address);
}

inline void __syncwarp(unsigned mask = ~0U) { __cpu::machine->meet(__cpu::WarpBarrier, mask); }

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  return __cpu::machine->meet(__cpu::Ballot, mask, vote);
}

inline int __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }

inline int __all_sync(unsigned mask, bool vote) {
  return __cpu::machine->meet(__cpu::All, mask, vote);
}

namespace __cpu {

template <typename T>
inline T shuffle(Meeting kind, u32 mask, T value, u32 lane, u32 width) {
  u64 bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = machine->meet(kind, mask, bits, lane, width);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

// No other thread runs in between, so this is atomic.
template <typename T>
inline T update(T* address, T value) {
  const T old = *address;
  if (__builtin_memcmp(&old, &value, sizeof(T))) ++machine->changes;
  *address = value;
  return old;
}

inline float flushed(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }

}  // namespace __cpu

template <typename T>
inline T __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  return __cpu::shuffle(__cpu::ShuffleIdx, mask, value, lane, width);
}

template <typename T>
inline T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = 32) {
  return __cpu::shuffle(__cpu::ShuffleUp, mask, value, distance, width);
}

template <typename T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = 32) {
  return __cpu::shuffle(__cpu::ShuffleDown, mask, value, distance, width);
}

template <typename T>
inline T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  return __cpu::shuffle(__cpu::ShuffleXor, mask, value, bits, width);
}

template <typename T>
inline T atomicAdd(T* at, T x) {
  return __cpu::update<T>(at, *at + x);
}
template <typename T>
inline T atomicAnd(T* at, T x) {
  return __cpu::update<T>(at, *at & x);
}
template <typename T>
inline T atomicOr(T* at, T x) {
  return __cpu::update<T>(at, *at | x);
}
template <typename T>
inline T atomicXor(T* at, T x) {
  return __cpu::update<T>(at, *at ^ x);
}
template <typename T>
inline T atomicExch(T* at, T x) {
  return __cpu::update(at, x);
}
template <typename T>
inline T atomicMin(T* at, T x) {
  return __cpu::update(at, x < *at ? x : *at);
}
template <typename T>
inline T atomicMax(T* at, T x) {
  return __cpu::update(at, x > *at ? x : *at);
}

template <typename T>
inline T atomicCAS(T* at, T expected, T desired) {
  return __cpu::update(at, *at == expected ? desired : *at);
}

// In global memory, PTX's atom.add.f32 flushes subnormal operands and results.
inline float atomicAdd(float* at, float x) {
  using __cpu::flushed;
  const bool isShared = __cpu::machine->isShared(at);
  return __cpu::update(at, isShared ? *at + x : flushed(flushed(*at) + flushed(x)));
}
