// Tensor cores and their fragments. The CPU's twins are in runtime/cpu/matrices.cuh.

//@ own Turing::adjustPartialLdMatrixAddrInTuring
// Turing checks the addresses of the lanes that name no row, too.
template <unsigned Rows>
__device__ inline uint32_t adjustPartialLdMatrixAddrInTuring(uint32_t address) {
  uint32_t lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane < Rows ? address : 0;
}

//@ own tensorCore::f16
constexpr char f16[] = ".f16";

//@ own tensorCore::bf16
constexpr char bf16[] = ".bf16";

//@ own tensorCore::f32
constexpr char f32[] = ".f32";

//@ own tensorCore::tf32
constexpr char tf32[] = ".tf32";

//@ own tensorCore::e4m3
constexpr char e4m3[] = ".e4m3";

//@ own tensorCore::e5m2
constexpr char e5m2[] = ".e5m2";

//@ own tensorCore::s8
constexpr char s8[] = ".s8";

//@ own tensorCore::u8
constexpr char u8[] = ".u8";

//@ own tensorCore::s32
constexpr char s32[] = ".s32";

//@ own tensorCore::plain
constexpr char plain[] = ".shared.b16";

//@ own tensorCore::trans
constexpr char trans[] = ".trans.shared.b16";

//@ own tensorCore::load
template <typename Fragment, const char* Form>
__device__ inline Fragment load(const void* row) {
  Fragment fragment;
  uint32_t* const word = (uint32_t*)&fragment;
  constexpr int blocks = sizeof fragment / 4;
#if NV_CPU
  __cpu::moveMatrices(word, blocks, Form, (void*)row, __cpu::Read);
#else
  uint32_t address = toSmem(row);
#if NV_SM >= 80
#else
  if constexpr (blocks < 4)
    address = Turing::adjustPartialLdMatrixAddrInTuring<8 * blocks>(address);
#endif
  if constexpr (blocks == 1) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1%2 {%0}, [%1];"
                 : "=r"(word[0]) : "r"(address), "C"(Form) : "memory");
  } else if constexpr (blocks == 2) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2%3 {%0, %1}, [%2];"
                 : "=r"(word[0]), "=r"(word[1]) : "r"(address), "C"(Form) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4%5 {%0, %1, %2, %3}, [%4];"
                 : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3])
                 : "r"(address), "C"(Form) : "memory");
  }
#endif
  return fragment;
}

//@ own tensorCore::store
template <const char* Form, typename Fragment>
__device__ inline void store(void* row, Fragment fragment) {
  uint32_t* const word = (uint32_t*)&fragment;
  constexpr int blocks = sizeof fragment / 4;
#if NV_CPU
  __cpu::moveMatrices(word, blocks, Form, row, __cpu::Write);
#else
  if constexpr (blocks == 1) {
    asm volatile("stmatrix.sync.aligned.m8n8.x1%1 [%0], {%2};"
                 :: "r"(toSmem(row)), "C"(Form), "r"(word[0]) : "memory");
  } else if constexpr (blocks == 2) {
    asm volatile("stmatrix.sync.aligned.m8n8.x2%1 [%0], {%2, %3};"
                 :: "r"(toSmem(row)), "C"(Form), "r"(word[0]), "r"(word[1]) : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4%1 [%0], {%2, %3, %4, %5};"
                 :: "r"(toSmem(row)), "C"(Form), "r"(word[0]), "r"(word[1]), "r"(word[2]),
                    "r"(word[3]) : "memory");
  }
#endif
}

//@ own tensorCore::mma
template <int K, const char* TypeA, const char* TypeB, const char* TypeC, typename A, typename B,
          typename C>
__device__ inline C mma(A a, B b, C c) {
#if NV_CPU
  __cpu::multiplyMatrices(K, {TypeA, &a}, {TypeB, &b}, {TypeC, &c});
#else
  constexpr bool isDeep = sizeof a == 16;
  const uint32_t *const x = (uint32_t*)&a, *const y = (uint32_t*)&b;
  uint32_t* const z = (uint32_t*)&c;
#define NV_MMA(TEXT, ...)                                                                      \
  asm volatile("mma.sync.aligned.m16n8k" TEXT : __VA_ARGS__                                    \
               : "n"(K), "C"(TypeC), "C"(TypeA), "C"(TypeB), "r"(x[0]), "r"(x[1]), "r"(y[0]),  \
                 "r"(x[2 * isDeep]), "r"(x[3 * isDeep]), "r"(y[isDeep]))
  if constexpr (sizeof c == 8 && isDeep) {
    NV_MMA("%2.row.col%3%4%5%3 {%0, %1}, {%6, %7, %9, %10}, {%8, %11}, {%0, %1};",
           "+r"(z[0]), "+r"(z[1]));
  } else if constexpr (sizeof c == 8) {
    NV_MMA("%2.row.col%3%4%5%3 {%0, %1}, {%6, %7}, {%8}, {%0, %1};", "+r"(z[0]), "+r"(z[1]));
  } else if constexpr (isDeep) {
    NV_MMA("%4.row.col%5%6%7%5 {%0, %1, %2, %3}, {%8, %9, %11, %12}, {%10, %13}, {%0, %1, %2, %3};",
           "+r"(z[0]), "+r"(z[1]), "+r"(z[2]), "+r"(z[3]));
  } else {
    NV_MMA("%4.row.col%5%6%7%5 {%0, %1, %2, %3}, {%8, %9}, {%10}, {%0, %1, %2, %3};",
           "+r"(z[0]), "+r"(z[1]), "+r"(z[2]), "+r"(z[3]));
  }
#undef NV_MMA
#endif
  return c;
}

//@ own tensorCore::Descriptor
// Where a wgmma finds a matrix in shared memory. Only the low word varies.
struct Descriptor {
  uint32_t low, high;
#if NV_CPU
  const void* origin;
#endif
};

//@ own tensorCore::describe
// The matrix starts `chunks` of 16 bytes into a buffer that has rows of `Span` bytes. If it is
// transposed and wider than a row, it goes on `Tile` bytes further.
template <int Span, int Tile = 16>
__device__ inline tensorCore::Descriptor describe(const void* buffer, uint32_t chunks) {
  constexpr uint32_t swizzle = Span == 128 ? 1 : Span == 64 ? 2 : 3;
  constexpr uint32_t leading = Tile / 16 << 16, high = swizzle << 30 | 8 * Span / 16;
#if NV_CPU
  return {leading + chunks, high, buffer};
#else
  return {(toSmem(buffer) & 0x3ffff) / 16 + leading + chunks, high};
#endif
}

//@ own tensorCore::Flag
// One of the immediates that end a wgmma, of which some types have fewer.
template <bool IsThere, bool IsSet = true>
struct Flag {
  static constexpr char text[] = {IsThere ? ',' : ' ', !IsThere ? ' ' : IsSet ? '1' : '0', '\0'};
};

//@ own tensorCore::wgmmaOnCpu
// The twin of all that are made from wgmma.cuh.
#if NV_CPU
template <int N, int K, const char* TypeD, const char* TypeA, const char* TypeB,
          bool TransposesA = false, bool TransposesB = false, typename D, typename A>
inline void wgmmaOnCpu(D* accumulator, A a, tensorCore::Descriptor b, bool adds = true) {
  const __cpu::Mma types = {K, {TypeA}, {TypeB}, {TypeD, accumulator}};
  __cpu::startWgmma({types, N, 0, 0, TransposesA, TransposesB}, a, b, N / 2 * sizeof(D) / 4, adds);
}
#endif

//@ own tensorCore::pin
// Keeps the compiler from moving the uses of these registers across a fence or a wait.
template <int Words>
__device__ inline void pin(float* words) {
#pragma unroll
  for (int n = 0; n < Words; ++n) asm volatile("" : "+f"(words[n]));
}

template <int Words>
__device__ inline void pin(void* words) {
#pragma unroll
  for (int n = 0; n < Words; ++n) asm volatile("" : "+r"(((uint32_t*)words)[n]));
}

//@ own tensorCore::fenceWgmma
__device__ inline void fenceWgmma() {
#if NV_CPU
  ++__cpu::machine->running->wgmma.fences;
#else
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
}

//@ own tensorCore::commitWgmma
__device__ inline void commitWgmma() {
#if NV_CPU
  __cpu::machine->commitWgmma();
#else
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#endif
}

//@ own tensorCore::waitWgmma
template <int Pending>
__device__ inline void waitWgmma() {
#if NV_CPU
  __cpu::machine->waitForWgmma(Pending);
#else
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(Pending) : "memory");
#endif
}

//@ own tensorCore::setMaxRegisters
template <int Count, bool Increases, int AtLaunch>
__device__ inline void setMaxRegisters() {
#if NV_CPU
  __cpu::machine->setMaxRegisters(Count, Increases, AtLaunch);
#else
  if constexpr (Increases) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(Count));
  } else {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(Count));
  }
#endif
}

//@ own tensorCore::namedBarrier
template <int Number, int Threads, bool Waits>
__device__ inline void namedBarrier() {
#if NV_CPU
  __cpu::machine->namedBarrier(Number, Threads, Waits, false, false);
#else
  if constexpr (Waits) {
    asm volatile("bar.sync %0, %1;" :: "n"(Number), "n"(Threads) : "memory");
  } else {
    asm volatile("bar.arrive %0, %1;" :: "n"(Number), "n"(Threads) : "memory");
  }
#endif
}
