// Loads of which a compiler may have made more than the program asked for.
#pragma once
#include "memory.cuh"

namespace __cpu::ptx {

// Calls `visit` with each run of the bytes that have a bit in `used`.
template <typename Visit>
inline char* loadParts(Where where, u64 address, u32 bytes, u64 used, Visit visit) {
  char* const pointer = reach(where, address, bytes, Read);
  if ((u64)pointer % bytes) machine->misaligned(where.site, pointer, bytes, Read);
  while (used) {
    const u32 first = __builtin_ctzll(used), count = __builtin_ctzll(~(used >> first));
    visit(pointer + first, count);
    used &= ~0ULL << (first + count);
  }
  countRead<Read>(pointer);
  return pointer;
}

// NVVM widens a load of three elements to one of four.
NV_CALLED char* loadWidened(Where where, u64 address, u32 bytes, u64 used) {
  return loadParts(where, address, bytes, used,
                   [&](char* part, u32 size) { machine->follow(where.site, part, size, 1, Read); });
}

NV_CALLED char* loadSpeculated(Where where, u64 address, u32 bytes, u64 used) {
  return loadParts(where, address, bytes, used,
                   [&](char* part, u32 size) { machine->checkInside(where.site, part, size, Read); });
}

NV_CALLED Doubt join(Doubt a, Doubt b) { return !a ? b : !b || a == b ? a : machine->joinDoubts(a, b); }

NV_CALLED Doubt speculate(int site, const void* lane, u32 used) {
  Doubt all = 0;
  while (used) {
    const u32 first = __builtin_ctz(used), count = __builtin_ctz(~(used >> first));
    all = join(all, machine->speculate(site, (const char*)lane + first, count));
    used &= ~0U << (first + count);
  }
  return all;
}

NV_CALLED Doubt joinUnlessDecided(bool aDecides, Doubt a, bool bDecides, Doubt b) {
  if (aDecides && bDecides) return a == b ? a : 0;
  return aDecides ? a : bDecides ? b : join(a, b);
}

NV_CALLED void judge(Doubt doubt) {
  if (doubt) machine->judge(doubt);
}

}  // namespace __cpu::ptx
