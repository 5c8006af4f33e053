// PTX's special registers, and its instructions in which a warp's lanes meet.
#pragma once
#include "../matrices.cuh"
#include "memory.cuh"

namespace __cpu::ptx {

// 0 where ptxas ignores setmaxnreg, since it cannot tell what the kernel starts with.
static u32 registersAtLaunch;

inline u32 laneId() { return linearThreadId() % 32; }

// It only ever grows, which is all that a kernel may rely on.
inline u64 ticks() {
  static u64 count;
  machine->noteProgress();
  return count += 64;
}

NV_CALLED u32 meet(int site, Meeting kind, u32 mask, u32 value = true, u32 lane = 0) {
  at(site);
  return machine->meet(kind, mask, value, lane);
}

// The high word says whether the source lane was in range.
NV_CALLED u64 shuffle(int site, Meeting kind, u32 value, u32 operand, u32 limits, u32 mask) {
  const int lane = laneId(), given = operand % 32, segment = limits >> 8 & 31;
  const int first = lane & segment, bound = first | (limits & 31 & ~segment);
  const int source = kind == ShuffleUp     ? lane - given
                     : kind == ShuffleDown ? lane + given
                     : kind == ShuffleXor  ? lane ^ given
                                           : first | (given & ~segment);
  const bool isInRange = kind == ShuffleUp ? source >= bound : source <= bound;
  return (u64)isInRange << 32 | meet(site, ShuffleIdx, mask, value, isInRange ? source : lane);
}

// Calls `visit` with each lane that is here, and its value.
template <typename Visit>
inline void forEachLane(int site, u32 mask, u64 value, Visit visit) {
  for (u32 rest = meet(site, Ballot, mask); rest; rest &= rest - 1) {
    const u32 lane = __builtin_ctz(rest);
    visit(lane, machine->meet(ShuffleIdx, mask, value, lane));
  }
}

NV_CALLED u32 matchAny(int site, u32 mask, u64 value) {
  u32 equal = 0;
  forEachLane(site, mask, value, [&](u32 lane, u64 other) { equal |= (u32)(other == value) << lane; });
  return equal;
}

template <typename T>
NV_CALLED T reduce(int site, u32 mask, T value, T (*combine)(T, T)) {
  T all = value;
  forEachLane(site, mask, value, [&](u32 lane, u64 other) {
    if (lane != laneId()) all = combine(all, other);
  });
  return all;
}

NV_CALLED void moveMatrices(Where where, u32* fragment, int blocks, bool isTransposed, u64 address,
                            Use use) {
  char* const row = pointerTo(where.space, address);
  at(where.site);
  if (laneId() < 8U * blocks) {
    if (!machine->isShared(row)) machine->wrongSpace(where.site, row, use);
    if (machine->isCounting) machine->trace(where.step, MatrixTraffic, row, 16, use);
  }
  __cpu::moveMatrices(fragment, blocks, isTransposed ? "trans" : "", row, use);
}

NV_CALLED void multiply(int site, int depth, const char* ofA, const char* ofB, const char* ofC,
                        bool saturates, u32* words) {
  at(site);
  machine->mma({depth, {ofA, words + 4}, {ofB, words + 8}, {ofC, words}, saturates});
}

}  // namespace __cpu::ptx
