// The registers of wgmma, which no other instruction may use until the wait for it.
#pragma once
#include <initializer_list>

#include "integers.cuh"
#include "memory.cuh"

namespace __cpu::ptx {

struct WgmmaRegister {
  u64 value = ~0ULL;
  u32 group = 0;    // It is in flight until so many have completed.
  u32 written = 0;  // How many fences came before it was last written.
  int site = 0;     // Of the wgmma.
  bool isAccumulator = false;
  u32 shape = 0, started = 0;  // Of the wgmma, and how many fences came before it.

  bool isInFlight() const { return group > machine->running->wgmma.completed; }

  NV_CALLED u64 get(int user) const {
    if (isAccumulator && isInFlight()) machine->registerInFlight(user, site);
    return value;
  }

  NV_CALLED void set(int user, u64 result) {
    if (isInFlight()) machine->registerInFlight(user, site);
    *this = {result, 0, machine->running->wgmma.fences};
  }
};

// Compilers move, split and join these between PTX's registers at any time, and ptxas then removes
// the moves. So such a move is not checked, and its result is in flight as long as any source.
NV_CALLED WgmmaRegister moved(u64 value, std::initializer_list<WgmmaRegister> sources) {
  WgmmaRegister result;
  for (const WgmmaRegister& source : sources) {
    const u32 written = greatest(result.written, source.written);
    if (source.group >= result.group) result = source;
    result.written = written;
  }
  result.value = value;
  return result;
}

// `numbers` are those of the accumulator's registers, and then of A's, if it has any.
NV_CALLED void startWgmma(int site, Wgmma own, WgmmaRegister* registers, const u16* numbers,
                          int accumulators, int all, bool accumulates) {
  const WgmmaState& state = machine->running->wgmma;
  const u32 shape = own.columns << 16 | own.depth;
  u32 words[128 + 4];
  for (int n = 0; n < all; ++n) {
    WgmmaRegister& held = registers[numbers[n]];
    const bool isAccumulator = n < accumulators;
    if (held.written >= state.fences) machine->unfencedRegister(site);
    if (held.isInFlight() && held.isAccumulator != isAccumulator) {
      machine->registerInFlight(site, held.site);
    }
    // Only wgmmas of one shape are ordered on an accumulator without a fence.
    if (isAccumulator && held.isInFlight() && held.shape != shape && held.started == state.fences) {
      machine->unfencedRegister(site);
    }
    words[n] = isAccumulator && !accumulates ? 0 : held.value;
    held = {held.value, state.committed + 1, held.written, site, isAccumulator, shape, state.fences};
  }
  own.c.lanes = words;
  own.a.lanes = all > accumulators ? words + accumulators : nullptr;
  at(site);
  machine->wgmma(own);
  for (int n = 0; n < accumulators; ++n) registers[numbers[n]].value = words[n];
}

}  // namespace __cpu::ptx
