#ifndef XDSL_NV_HOST_ARITHMETIC
#define XDSL_NV_HOST_ARITHMETIC
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace xdsl_nv_host::support {

// Each function is the nv op of its name. Results wrap, and division by zero gives 0.

// An operand of this type takes no part in deduction, so a literal of any type can be passed.
template <typename T>
using As = std::common_type_t<T>;

template <typename T>
T wrapped(uint64_t bits) {
  return (T)(std::is_same_v<T, bool> ? bits & 1 : bits);
}

template <typename T>
bool isNegative(T a) {
  return std::is_signed_v<T> && (int64_t)a < 0;
}

#define XDSL_NV_WRAPPING(name, result)                        \
  template <typename T = int64_t>                             \
  T name(As<T> first, As<T> second) {                         \
    const uint64_t a = (uint64_t)first, b = (uint64_t)second; \
    return wrapped<T>(result);                                \
  }
XDSL_NV_WRAPPING(add, a + b)
XDSL_NV_WRAPPING(sub, a - b)
XDSL_NV_WRAPPING(mul, a * b)
XDSL_NV_WRAPPING(bitwise_and, a & b)
XDSL_NV_WRAPPING(bitwise_or, a | b)
XDSL_NV_WRAPPING(bitwise_xor, a ^ b)
XDSL_NV_WRAPPING(logical_and, a && b)
XDSL_NV_WRAPPING(logical_or, a || b)
XDSL_NV_WRAPPING(lshift, a << (b & 63))
XDSL_NV_WRAPPING(rshift, isNegative(first) ? ~(~a >> (b & 63)) : a >> (b & 63))
#undef XDSL_NV_WRAPPING

template <typename T = int64_t> bool eq(As<T> a, As<T> b) { return a == b; }
template <typename T = int64_t> bool ne(As<T> a, As<T> b) { return a != b; }
template <typename T = int64_t> bool lt(As<T> a, As<T> b) { return a < b; }
template <typename T = int64_t> bool le(As<T> a, As<T> b) { return a <= b; }
template <typename T = int64_t> bool gt(As<T> a, As<T> b) { return a > b; }
template <typename T = int64_t> bool ge(As<T> a, As<T> b) { return a >= b; }
template <typename T = int64_t> T min(As<T> a, As<T> b) { return a < b ? a : b; }
template <typename T = int64_t> T max(As<T> a, As<T> b) { return a > b ? a : b; }
template <typename T = int64_t> T neg(As<T> a) { return sub<T>(0, a); }
template <typename T = int64_t> T bitwise_not(As<T> a) { return wrapped<T>(~(uint64_t)a); }
template <typename T = int64_t> bool logical_not(As<T> a) { return !a; }
template <typename T = int64_t> T where(bool isA, As<T> a, As<T> b) { return isA ? a : b; }

// The least number divided by -1 would trap.
template <typename T = int64_t>
T div(As<T> a, As<T> b) {
  return !b ? 0 : isNegative(b) && b == (T)-1 ? neg<T>(a) : (T)(a / b);
}

template <typename T = int64_t>
T mod(As<T> a, As<T> b) {
  return b ? sub<T>(a, mul<T>(b, div<T>(a, b))) : 0;
}

template <typename T = int64_t>
T ceildiv(As<T> a, As<T> b) {
  return add<T>(div<T>(a, b), mod<T>(a, b) && isNegative(a) == isNegative(b));
}

template <typename T = int64_t>
T remainder(As<T> a, As<T> b) {
  const T rest = mod<T>(a, b);
  return rest && isNegative(rest) != isNegative(b) ? add<T>(rest, b) : rest;
}

inline int64_t power_of_two(int64_t atLeast) {
  int64_t power = 1;
  while (power < atLeast && power < INT64_C(1) << 62) power *= 2;
  return power;
}

// A loop's next counter, which stops at the bound and so cannot overflow.
template <typename T = int64_t>
T next(As<T> counter, As<T> step, As<T> bound) {
  return (uint64_t)bound - (uint64_t)counter > (uint64_t)step ? add<T>(counter, step) : bound;
}

// A value that the host only passes on, and for which C++ has no type.
template <size_t Size>
struct Bytes {
  char bytes[Size];
};

template <typename T>
T fromBytes(const void* bytes) {
  T value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace xdsl_nv_host::support
#endif
