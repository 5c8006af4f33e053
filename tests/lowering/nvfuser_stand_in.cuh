// The names that nvFuser's runtime defines, and how they differ from ours. It is only compiled.
// What means the same is declared; what means something else is deleted, so that a call fails.

using ::printf;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using nvfuser_index_t = int64_t;

// A narrow float hides its bits, is not trivially copied, and converts from a float unasked.
#define NARROW_FLOAT(NAME, BITS)                      \
  class NAME {                                        \
    BITS hidden;                                      \
   public:                                            \
    NAME() = default;                                 \
    NAME(const NAME& other) : hidden(other.hidden) {} \
    NAME(float) = delete;                             \
    void operator=(NAME x) { hidden = x.hidden; }     \
  }
NARROW_FLOAT(__half, uint16_t);
NARROW_FLOAT(__bfloat, uint16_t);
NARROW_FLOAT(__e4m3, uint8_t);
NARROW_FLOAT(__e5m2, uint8_t);

// Only its later versions have these, and their fp4 is a byte of two values.
struct __e8m0;
struct __e2m1;

// Aligned by the size of an element, not by its alignment, and copied lane by lane.
template <typename T, int N, int Aligned = 1>
struct alignas(sizeof(T) * Aligned) Array {
  T array[N];
  T& operator[](unsigned i) { return array[i]; }
  const T& operator[](unsigned i) const { return array[i]; }
};

namespace std {

template <typename To, typename From>
To bit_cast(const From& from) {
  return *(const To*)&from;
}

// Aligned as one part, not as both.
template <typename T>
class complex {
  T parts[2];

 public:
  constexpr complex(T re = 0, T im = 0) : parts{re, im} {}
  template <typename U>
  explicit complex(complex<U>);
};

#define COMPLEX_FUNCTIONS(T, Z)                                                     \
  T real(Z), imag(Z), abs(Z);                                                       \
  Z exp(Z), log(Z), sqrt(Z), sin(Z), cos(Z), tanh(Z), pow(Z, Z), operator-(Z);      \
  Z operator+(Z, Z), operator-(Z, Z), operator*(Z, Z), operator/(Z, Z);             \
  bool operator==(Z, Z), operator!=(Z, Z)
COMPLEX_FUNCTIONS(float, complex<float>);
COMPLEX_FUNCTIONS(double, complex<double>);

}  // namespace std

__half __float2half(float), __double2half(double), __bool2half(bool);
__half __int2half(int), __int2half(uint32_t), __int2half(int64_t), __int2half(uint64_t);
__half __real_then_2half(std::complex<float>), __real_then_2half(std::complex<double>);
float __half2float(__half), __bfloat2float(__bfloat), frac(float);
double __half2double(__half), frac(double);
int __half2int32(__half);
int64_t __half2int(__half), __half2index(__half);
bool __half2bool(__half);
unsigned toSmem(const void*);
Array<uint32_t, 4> philox(uint64_t, uint64_t, uint64_t);
float rng_uniformf(const Array<uint32_t, 4>&, int);
double rng_uniform(const Array<uint32_t, 4>&, int);

namespace Hopper {
bool electSync(const uint32_t&);
}

namespace mbarrier {
void init(uint32_t, uint32_t), inval(uint32_t);
void wait(uint32_t, uint64_t), waitParity(uint32_t, uint32_t);
uint64_t arrive(uint32_t), arriveExpectTX(uint32_t, uint32_t);
}

#define DIFFERS(NAME) template <typename... Operands> void NAME(Operands...) = delete
// Wrong for negative operands.
DIFFERS(ceilDiv);
// They lose NaN or the order of the zeros, or go through double.
DIFFERS(fmax); DIFFERS(fmin); DIFFERS(clamp); DIFFERS(relu); DIFFERS(threshold); DIFFERS(lerp);
// They lack some of the integer types, or are undefined for some operands.
DIFFERS(max); DIFFERS(min); DIFFERS(abs); DIFFERS(pow); DIFFERS(gcd); DIFFERS(fmod);
DIFFERS(remainder); DIFFERS(signbit); DIFFERS(isfinite); DIFFERS(isinf); DIFFERS(isnan);
DIFFERS(isneginf); DIFFERS(isposinf); DIFFERS(isreal);
// They ignore `fast-math`.
DIFFERS(reciprocal); DIFFERS(sigmoid); DIFFERS(silu);
// Their results are signed.
DIFFERS(__half2uint32); DIFFERS(__half2uint); DIFFERS(__bfloat2uint32); DIFFERS(__bfloat2uint);
// They round twice, or need a newer architecture.
DIFFERS(__float2bfloat); DIFFERS(__double2bfloat); DIFFERS(__int2bfloat); DIFFERS(__bfloat2int);
DIFFERS(__float2e4m3); DIFFERS(__double2e4m3); DIFFERS(__half2e4m3); DIFFERS(__e4m32half);
DIFFERS(__float2e5m2); DIFFERS(__double2e5m2); DIFFERS(__half2e5m2); DIFFERS(__e5m22half);
DIFFERS(__e4m32float); DIFFERS(__e5m22float); DIFFERS(__float2e8m0); DIFFERS(__e8m02float);
// They can give the upper end of a range, or an infinite normal number.
DIFFERS(rng_uniform_range); DIFFERS(rng_uniform_rangef);
DIFFERS(rng_normal_standard); DIFFERS(rng_normal_standardf);
