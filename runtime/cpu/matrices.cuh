// What ldmatrix, stmatrix and mma do to a warp's fragments.
#pragma once
#include <string.h>

#include "math.cuh"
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
  const Dim at = machine->running->threadIdx, size = machine->blockDim;
  const bool namesRow = ((at.z * size.y + at.y) * size.x + at.x) % 32 < 8U * blocks;
  if (namesRow) machine->follow(machine->running->site, row, 16, 16, use);
  if (move.isStore) memcpy(halves, fragment, 4 * blocks);
  if (!move.isStore && namesRow) memcpy(move.row, row, 16);
  machine->together(&move, exchangeRows);
  if (!move.isStore) memcpy(fragment, halves, 4 * blocks);
  if (move.isStore && namesRow) memcpy(row, move.row, 16);
}

struct Fragment {
  const char* type;  // As PTX names it.
  void* lanes;
};

struct NumberFormat {
  int bits, fraction;  // A fraction of 0 is a signed integer, and of -1 an unsigned one.

  explicit NumberFormat(const char* type) {
    static const struct {
      const char* type;
      int bits, fraction;
    } all[] = {{".f32", 32, 23}, {".bf16", 16, 7}, {".f16", 16, 10}, {".e4m3", 8, 3},
               {".e5m2", 8, 2},  {".s32", 32, 0},  {".s8", 8, 0},    {".u8", 8, -1}};
    auto* found = all;
    while (strcmp(found->type, type)) ++found;
    bits = found->bits, fraction = found->fraction;
  }

  int bias() const { return (1 << (bits - fraction - 2)) - 1; }

  double read(const void* lanes, int number) const {
    u32 code = 0;
    memcpy(&code, (const char*)lanes + number * bits / 8, bits / 8);
    const double sign = code >> (bits - 1) ? -1 : 1;
    if (fraction <= 0) return fraction == 0 && sign < 0 ? code - ldexp(1, bits) : code;
    const int exponent = (code >> fraction) % (2 * bias() + 2), digits = code % (1 << fraction);
    // e4m3 has no infinity, and only one NaN of each sign.
    if (exponent > 2 * bias() && (fraction != 3 || digits == 7))
      return digits ? NAN : sign * INFINITY;
    return sign * ldexp(digits + ((exponent > 0) << fraction), (exponent ?: 1) - bias() - fraction);
  }

  void write(void* lanes, int number, double value) const {
    u32 code = fraction ? 0 : (u32)(long long)value;
    if (fraction) {
      const int least = 1 - bias(),
                power = value ? ilogb(fmin<double>(fabs(value), 0x1p200)) : least;
      const int exponent = power < least ? least : power;
      const double steps =
          ldexp(exponent - least, fraction) + nearbyint(ldexp(fabs(value), fraction - exponent));
      const u32 infinity = (2 * bias() + 1) << fraction;
      code = value != value
                 ? ~0U
                 : (u32)fmin<double>(steps, infinity) | (u32)signbit(value) << (bits - 1);
    }
    memcpy((char*)lanes + number * bits / 8, &code, bits / 8);
  }
};

struct Product {
  int depth;
  Fragment a, b, c;
};

// The sum is rounded once, which the hardware need not do.
inline void multiplyFragments(void* const* lanes) {
  const Product& first = *(const Product*)lanes[0];
  const NumberFormat ofA(first.a.type), ofB(first.b.type), ofC(first.c.type);
  const int inWord = 32 / ofA.bits, depth = first.depth;
  double a[16][32], b[8][32];
  for (int number = 0; number < 32; ++number) {
    const Product& own = *(const Product*)lanes[number];
    for (int n = 0; n < depth / 2; ++n) {
      const int word = n / inWord, k = number % 4 * inWord + n % inWord;
      a[number / 4 + word % 2 * 8][k + word / 2 * 4 * inWord] = ofA.read(own.a.lanes, n);
      if (n < depth / 4) b[number / 4][k + word * 4 * inWord] = ofB.read(own.b.lanes, n);
    }
  }
  for (int number = 0; number < 32; ++number) {
    void* const c = ((const Product*)lanes[number])->c.lanes;
    for (int n = 0; n < 4; ++n) {
      const double *row = a[number / 4 + n / 2 * 8], *column = b[number % 4 * 2 + n % 2];
      double sum = ofC.read(c, n);
      for (int k = 0; k < depth; ++k) sum += row[k] * column[k];
      ofC.write(c, n, sum);
    }
  }
}

// Not inlined, since an unrolled kernel has hundreds.
__attribute__((noinline)) inline void multiplyMatrices(int depth, Fragment a, Fragment b,
                                                       Fragment c) {
  Product product = {depth, a, b, c};
  machine->together(&product, multiplyFragments);
}

}  // namespace __cpu
