// An asm statement cannot repeat an operand, so this is no helper of the library: rules_wgmma.py
// fills it in for each size of accumulator that a module uses. $list and $operands name the
// accumulator's words, and the operands after those are numbered $0, $1 and so on.
namespace tensorCore {

// `a` is a Descriptor, or the address of a fragment.
template <int N, int K, const char* TypeD, const char* TypeA, const char* TypeB,
          bool TransposesA = false, bool TransposesB = false, typename A>
__device__ inline void $name(
    void* accumulator, A a, tensorCore::Descriptor b, bool adds = true) {
  using Sign = tensorCore::Flag<TypeD[1] == 'f'>;
  using OfA = tensorCore::Flag<K == 16, TransposesA>;
  using OfB = tensorCore::Flag<K == 16, TransposesB>;
  $type* const d = ($type*)accumulator;
#define NV_WGMMA(BEFORE, A_TEXT, LAYOUT_A, ...) \
  asm volatile("{ .reg .pred p; .reg .b64 a, b; setp.ne.b32 p, $0, 0;" \
      " mov.b64 b, {$1, $2};" BEFORE " wgmma.mma_async.sync.aligned.m64n$3k$4$5$6$7 {" \
      $list \
      "}, " A_TEXT ", b, p$8$8" LAYOUT_A "$9; }" : \
      $operands \
      : "r"((int)adds), "r"(b.low), "r"(b.high), "n"(N), "n"(K), "C"(TypeD), "C"(TypeA), \
        "C"(TypeB), "C"(Sign::text), "C"(OfB::text), __VA_ARGS__ : "memory")
  if constexpr (alignof(A) == alignof(void*)) {
    const uint32_t* const x = (const uint32_t*)a;
    NV_WGMMA("", "{$10, $11, $12, $13}", "", "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]));
  } else {
    NV_WGMMA(" mov.b64 a, {$10, $11};", "a", "$12", "r"(a.low), "r"(a.high), "C"(OfA::text));
  }
#undef NV_WGMMA
}

}  // namespace tensorCore
