// Binary float formats of up to 32 bits, to and from double, which holds each of their values.
#pragma once
#include "machine.cuh"

namespace __cpu {

template <typename To, typename From>
inline To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// For the exponents of normal doubles.
inline double powerOfTwo(int exponent) { return bitCast<double>((u64)(exponent + 1023) << 52); }

// As PTX names them: to nearest even, to nearest away, and towards zero, minus and plus infinity.
enum Rounding { rn, rna, rz, rm, rp };

struct Format {
  enum Specials { InfinityAndNan, OnlyNan, None };

  int exponentBits, fractionBits;
  Specials specials = InfinityAndNan;

  constexpr u32 sign() const { return 1U << (exponentBits + fractionBits); }
  constexpr int leastExponent() const { return 2 - (1 << (exponentBits - 1)); }

  constexpr u32 largest() const {
    return sign() - 1 - (specials == InfinityAndNan ? 1U << fractionBits : specials == OnlyNan);
  }

  // That of a subnormal is the least.
  int exponentOf(u32 code) const {
    const int field = (code & (sign() - 1)) >> fractionBits;
    return leastExponent() + field - (field > 0);
  }

  double decode(u32 code) const {
    const u32 magnitude = code & (sign() - 1), one = 1U << fractionBits;
    const u32 digits = (magnitude & (one - 1)) | (magnitude >= one ? one : 0);
    double size = digits * powerOfTwo(exponentOf(code) - fractionBits);
    if (magnitude > largest()) size = digits == one ? __builtin_inf() : __builtin_nan("");
    return bitCast<double>(bitCast<u64>(size) | (u64)((code & sign()) != 0) << 63);
  }

  // A NaN gives all ones but the sign, which is the largest value where there is no NaN.
  u32 encode(double x, Rounding rounding = rn, bool saturates = false) const {
    if (x != x) return sign() - 1;
    const u64 bits = bitCast<u64>(x), one = 1ULL << 52;
    const bool isNegative = bits >> 63, isOutward = rounding == (isNegative ? rm : rp);
    const int field = bits >> 52 & 0x7ff, above = field - 1023 - leastExponent();
    const u64 digits = (bits & (one - 1)) | (field ? one : 0);
    const int dropped = 52 - fractionBits - (above < 0 ? above : 0);
    const int shift = dropped < 62 ? dropped : 62;
    const u64 kept = digits >> shift, rest = digits - (kept << shift), half = 1ULL << (shift - 1);
    const bool isUp = rounding == rn    ? rest + (kept & 1) > half
                      : rounding == rna ? rest >= half
                                        : isOutward && rest;
    u64 code = ((u64)(above > 0 ? above : 0) << fractionBits) + kept + isUp;
    if (code > largest()) {
      const bool overflows = rounding <= rna || isOutward || field == 0x7ff;
      code = largest() + (overflows && !saturates && specials == InfinityAndNan);
    }
    return code | (isNegative ? sign() : 0);
  }
};

namespace formats {
constexpr Format f32 = {8, 23}, tf32 = {8, 10}, bf16 = {8, 7}, f16 = {5, 10}, e5m2 = {5, 2};
constexpr Format e4m3 = {4, 3, Format::OnlyNan}, e3m2 = {3, 2, Format::None};
constexpr Format e2m3 = {2, 3, Format::None}, e2m1 = {2, 1, Format::None};
}  // namespace formats

}  // namespace __cpu
