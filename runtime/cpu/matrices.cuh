// What ldmatrix and stmatrix do to a warp's fragments.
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

}  // namespace __cpu
