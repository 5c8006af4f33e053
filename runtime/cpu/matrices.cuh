// The CPU's twins of ldmatrix, stmatrix, mma and wgmma.
#pragma once
#include <string.h>

#include "probes.cuh"

namespace __cpu {

struct MatrixMove {
  unsigned short* fragment;
  int blocks;
  bool isTransposed, isStore;
  unsigned short row[8];
};

inline void exchangeRows(void* const* lanes) {
  const auto lane = [&](int number) { return (MatrixMove*)lanes[number]; };
  for (int number = 0; number < 32; ++number) {
    const MatrixMove& own = *lane(number);
    for (int half = 0; half < 2 * own.blocks; ++half) {
      const int g = number / 4, along = number % 4 * 2 + half % 2;
      auto& row = lane(half / 2 * 8 + (own.isTransposed ? along : g))->row;
      unsigned short& cell = row[own.isTransposed ? g : along];
      own.isStore ? cell = own.fragment[half] : own.fragment[half] = cell;
    }
  }
}

__attribute__((noinline)) inline void moveMatrices(void* fragment, int blocks, const char* form,
                                                   void* row, Use use) {
  unsigned short halves[8];
  MatrixMove move = {halves, blocks, strstr(form, "trans") != nullptr, use == Write, {}};
  const bool namesRow = linearThreadId() % 32 < 8U * blocks;
  if (namesRow) machine->follow(machine->running->site, row, 16, 16, use);
  if (move.isStore) memcpy(halves, fragment, 4 * blocks);
  if (!move.isStore && namesRow) memcpy(move.row, row, 16);
  machine->together(&move, exchangeRows);
  if (!move.isStore) memcpy(fragment, halves, 4 * blocks);
  if (move.isStore && namesRow) memcpy(row, move.row, 16);
}

// Not inlined, since an unrolled kernel has hundreds.
__attribute__((noinline)) inline void multiplyMatrices(int depth, Fragment a, Fragment b,
                                                       Fragment c) {
  machine->mma({depth, a, b, c});
}

inline void wgmmaIndex(int site, const char* buffer, int dimension, long long index, long long size,
                       int length, int multiple) {
  index = unknown(index);
  if (index < 0 || index > size - length || index % multiple) {
    machine->badWgmmaIndex(site, buffer, dimension, index, size, length, multiple);
  }
}

// For memory that may be the registers of a wgmma.
template <Use use, typename T>
inline T& watch(int site, T& place) {
  machine->useRegisters(site, &place, sizeof(T), use);
  return place;
}

// `a` is a descriptor like `b`, or the address of a fragment.
template <typename A, typename Descriptor>
__attribute__((noinline)) void startWgmma(Wgmma own, A a, Descriptor b, u32 words, bool adds) {
  const u32 shape = own.columns << 16 | own.depth;
  if constexpr (sizeof a == sizeof b) {
    own.descriptorA = (u64)a.high << 32 | a.low, own.originA = a.origin;
  } else {
    machine->holdRegisters(own.a.lanes = a, 4, false, shape);
  }
  own.descriptorB = (u64)b.high << 32 | b.low, own.originB = b.origin;
  machine->holdRegisters(own.c.lanes, words, true, shape);
  if (!adds) memset(own.c.lanes, 0, 4 * words);
  machine->wgmma(own);
}

}  // namespace __cpu
