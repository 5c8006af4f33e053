// Matrix products, rounded as an H100's tensor cores round them.
//
// The rule is that of Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores". Take the
// largest exponent among the accumulator and the products, where a product's is the sum of its
// factors'. Truncate each term to a fixed number of bits below that, add exactly, and truncate.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstring>

#include "../formats.cuh"

namespace __cpu {

struct NumberType {
  const char* name;
  int bits;
  Format format;
  bool isSigned = true;

  bool isInteger() const { return !format.exponentBits; }

  static const NumberType& named(const char* name) {
    using namespace formats;
    static const NumberType all[] = {
        {".f32", 32, f32},  {".bf16", 16, bf16}, {".f16", 16, f16},
        {".e4m3", 8, e4m3}, {".e5m2", 8, e5m2},  {".tf32", 32, tf32},
        {".s32", 32, {}},   {".s8", 8, {}},      {".u8", 8, {}, false}};
    const NumberType* found = all;
    while (strcmp(found->name, name)) ++found;
    return *found;
  }

  // The low bits of a tf32 are ignored.
  u32 code(const void* packed, int number) const {
    if (bits == 8) return ((const unsigned char*)packed)[number];
    if (bits == 16) return ((const unsigned short*)packed)[number];
    return ((const u32*)packed)[number] >> (isInteger() ? 0 : 23 - format.fractionBits);
  }

  double decode(u32 code) const {
    if (!isInteger()) return format.decode(code);
    return bits == 32 ? (int)code : isSigned ? (signed char)code : (int)code;
  }

  void write(void* packed, int number, u32 code) const {
    bits == 16 ? ((unsigned short*)packed)[number] = code : ((u32*)packed)[number] = code;
  }
};

// Eight rows of A or columns of B, which is what the hardware's layouts come in.
struct Factors {
  static constexpr int count = 8, deepest = 32;
  static constexpr short ofZero = -10000;

  double values[deepest][count];
  short exponents[deepest][count];
  bool isFinite = true;

  void set(int number, int k, const NumberType& type, u32 code) {
    const double value = values[k][number] = type.decode(code);
    if (type.isInteger()) return;
    exponents[k][number] = value ? type.format.exponentOf(code) : ofZero;
    isFinite &= std::isfinite(value);
  }

  void negate(int depth) {
    for (int k = 0; k < depth; ++k) {
      for (double& value : values[k]) value = -value;
    }
  }
};

struct DotProducts {
  const NumberType& accumulator;
  int depth;
  bool isFp8, saturates;

  // Adds one row of `a` times each column of `b` to the accumulator's codes.
  void add(const Factors& a, int row, const Factors& b, u32 (&codes)[Factors::count]) const {
    constexpr int count = Factors::count;
    if (accumulator.isInteger()) {
      for (int n = 0; n < count; ++n) {
        const long long sum = plainSum(a, row, b, n, (int)codes[n]);
        codes[n] = saturates ? std::clamp(sum, -(1LL << 31), (1LL << 31) - 1) : sum;
      }
      return;
    }
    const Format& format = accumulator.format;
    const int keptBits = isFp8 ? 13 : 25;
    double c[count], scales[count];
    short largest[count];
    for (int n = 0; n < count; ++n) {
      c[n] = format.decode(codes[n]);
      // Below any product of numbers that are not zero.
      largest[n] = c[n] ? format.exponentOf(codes[n]) : -300;
    }
    for (int k = 0; k < depth; ++k) {
      const short own = a.exponents[k][row];
      for (int n = 0; n < count; ++n) {
        largest[n] = std::max<short>(largest[n], own + b.exponents[k][n]);
      }
    }
    int sums[count] = {};
    for (int n = 0; n < count; ++n) scales[n] = powerOfTwo(keptBits - largest[n]);
    for (int k = 0; k < depth; ++k) {
      const double own = a.values[k][row];
      for (int n = 0; n < count; ++n) sums[n] += (int)(own * b.values[k][n] * scales[n]);
    }
    for (int n = 0; n < count; ++n) {
      const double plain = a.isFinite && b.isFinite ? c[n] : plainSum(a, row, b, n, c[n]);
      const double unit = powerOfTwo(largest[n] - keptBits);
      codes[n] = std::isfinite(plain) ? rounded((sums[n] + (long long)(c[n] * scales[n])) * unit)
                                      : format.encode(plain);
    }
  }

 private:
  double plainSum(const Factors& a, int row, const Factors& b, int column, double sum) const {
    for (int k = 0; k < depth; ++k) sum += a.values[k][row] * b.values[k][column];
    return sum;
  }

  u32 rounded(double sum) const {
    if (accumulator.bits == 16) return formats::f16.encode(sum);
    if (fabs(sum) >= 0x1p128) return formats::f32.encode(sum);
    return isFp8 ? Format{8, 13}.encode(sum, rz) << 10 : formats::f32.encode(sum, rz);
  }
};

}  // namespace __cpu
