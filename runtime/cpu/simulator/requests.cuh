// What one warp-wide access costs: sectors of global memory, and wavefronts of shared memory.
#pragma once
#include <algorithm>

#include "../machine.cuh"

namespace __cpu {

// The counts of one step, as ptx/counting.py reads them.
struct Tally {
  u64 executions;
  u64 globalRequests, readBytes, writtenBytes, sectors, idealSectors;
  u64 sharedRequests, wavefronts, idealWavefronts;
  // Of its first access: whether there was one, its Use, and its buffer as in Place.
  u64 hasAccessed, firstUse, buffer;

  void addGlobal(Use use, u64 bytes, u64 touched) {
    globalRequests += 1;
    if (use != Write && use != VolatileWrite) readBytes += bytes;
    if (writes(use)) writtenBytes += bytes;
    sectors += touched;
    idealSectors += (bytes + 31) / 32;
  }
};

inline u64 sectorsOf(u64 begin, u64 end) { return (end + 31) / 32 - begin / 32; }

struct Request {
  u32 lanes = 0;
  u64 addresses[32];
  u32 bytes[32];

  void add(u32 lane, u64 address, u32 size) {
    lanes |= 1U << lane;
    addresses[lane] = address;
    bytes[lane] = size;
  }

  void countGlobal(Tally& tally, Use use) const {
    std::pair<u64, u64> spans[32];
    int count = 0;
    for (u32 rest = lanes; rest; rest &= rest - 1) {
      const int lane = __builtin_ctz(rest);
      spans[count++] = {addresses[lane], addresses[lane] + bytes[lane]};
    }
    if (!std::is_sorted(spans, spans + count)) std::sort(spans, spans + count);
    u64 distinct = 0, sectors = 0, covered = 0;
    for (int n = 0; n < count; ++n) {
      const u64 begin = std::max(spans[n].first, covered), end = spans[n].second;
      if (end <= begin) continue;
      distinct += end - begin;
      sectors += sectorsOf(begin, end) - (covered && begin / 32 == (covered - 1) / 32);
      covered = end;
    }
    tally.addGlobal(use, distinct, sectors);
  }

  // The 32 banks move 128 bytes at a time, so wide accesses go by half or quarter warps. A load
  // takes twice as many lanes at once if they read in pairs.
  void countShared(Tally& tally, Use use, bool isMatrix) const {
    const u32 size = bytes[__builtin_ctz(lanes)];
    u32 together = std::min(32U, 128 / size);
    if (together < 32 && !writes(use) && !isMatrix && (readInPairs(1) || readInPairs(2))) {
      together *= 2;
    }
    tally.sharedRequests += 1;
    for (u32 first = 0; first < 32; first += together) {
      const u32 part = lanes & (u32)(((1ULL << together) - 1) << first);
      if (!part) continue;
      tally.wavefronts += deepestBank(part, use == Atomic);
      tally.idealWavefronts += 1;
    }
  }

 private:
  bool readInPairs(int distance) const {
    for (int lane = 0; lane < 32; ++lane) {
      const int other = lane ^ distance;
      if (lanes >> lane & lanes >> other & 1 && addresses[lane] != addresses[other]) return false;
    }
    return true;
  }

  // Lanes that use one word share a wavefront, unless they are atomics. Accesses are aligned, so
  // the bank of the first word stands for the others.
  u32 deepestBank(u32 part, bool isAtomic) const {
    u64 words[32][32];
    u32 depths[32] = {}, deepest = 0;
    for (; part; part &= part - 1) {
      const u64 word = addresses[__builtin_ctz(part)] / 4;
      u64* const seen = words[word % 32];
      u32& depth = depths[word % 32];
      if (isAtomic || std::find(seen, seen + depth, word) == seen + depth) seen[depth++] = word;
      deepest = std::max(deepest, depth);
    }
    return deepest;
  }
};

}  // namespace __cpu
