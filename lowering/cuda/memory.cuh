// Loads and stores with cache hints, and shared memory.

//@ own hint::none
constexpr char none[] = ".global";

//@ own hint::ca
constexpr char ca[] = ".global.ca";

//@ own hint::cg
constexpr char cg[] = ".global.cg";

//@ own hint::cs
constexpr char cs[] = ".global.cs";

//@ own hint::lu
constexpr char lu[] = ".global.lu";

//@ own hint::cv
constexpr char cv[] = ".global.cv";

//@ own hint::nc
constexpr char nc[] = ".global.nc";

//@ own hint::wb
constexpr char wb[] = ".global.wb";

//@ own hint::wt
constexpr char wt[] = ".global.wt";

//@ own hint::volatileAccess
constexpr char volatileAccess[] = ".volatile";

//@ own loadWith
// Reads in the widest pieces that the type's alignment allows.
template <const char* Hint, typename T>
__device__ inline T loadWith(const T* address) {
#if NV_CPU
  return *address;
#else
  T value;
  constexpr int width = alignof(T) < 16 ? alignof(T) : 16;
#pragma unroll
  for (int at = 0; at < (int)sizeof(T); at += width) {
    const char* from = (const char*)address + at;
    uint32_t* word = (uint32_t*)((char*)&value + at);
    if constexpr (width == 16) {
      asm volatile("ld%5.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3])
                   : "l"(from), "C"(Hint) : "memory");
    } else if constexpr (width == 8) {
      asm volatile("ld%2.b64 %0, [%1];" : "=l"(*(uint64_t*)word) : "l"(from), "C"(Hint) : "memory");
    } else if constexpr (width == 4) {
      asm volatile("ld%2.b32 %0, [%1];" : "=r"(*word) : "l"(from), "C"(Hint) : "memory");
    } else if constexpr (width == 2) {
      asm volatile("ld%2.b16 %0, [%1];" : "=h"(*(uint16_t*)word) : "l"(from), "C"(Hint) : "memory");
    } else {
      uint32_t byte;
      asm volatile("ld%2.u8 %0, [%1];" : "=r"(byte) : "l"(from), "C"(Hint) : "memory");
      *(uint8_t*)word = (uint8_t)byte;
    }
  }
  return value;
#endif
}

//@ own storeWith
// Writes in the widest pieces that the type's alignment allows.
template <const char* Hint, typename T>
__device__ inline void storeWith(T* address, T value) {
#if NV_CPU
  *address = value;
#else
  constexpr int width = alignof(T) < 16 ? alignof(T) : 16;
#pragma unroll
  for (int at = 0; at < (int)sizeof(T); at += width) {
    char* to = (char*)address + at;
    const uint32_t* word = (const uint32_t*)((const char*)&value + at);
    if constexpr (width == 16) {
      asm volatile("st%5.v4.b32 [%0], {%1, %2, %3, %4};"
                   :: "l"(to), "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]), "C"(Hint)
                   : "memory");
    } else if constexpr (width == 8) {
      asm volatile("st%2.b64 [%0], %1;" :: "l"(to), "l"(*(uint64_t*)word), "C"(Hint) : "memory");
    } else if constexpr (width == 4) {
      asm volatile("st%2.b32 [%0], %1;" :: "l"(to), "r"(*word), "C"(Hint) : "memory");
    } else if constexpr (width == 2) {
      asm volatile("st%2.b16 [%0], %1;" :: "l"(to), "h"(*(uint16_t*)word), "C"(Hint) : "memory");
    } else {
      const uint32_t byte = *(const uint8_t*)word;
      asm volatile("st%2.u8 [%0], %1;" :: "l"(to), "r"(byte), "C"(Hint) : "memory");
    }
  }
#endif
}

//@ own loadShared
// In one instruction, which is what a swizzle was chosen for.
template <typename T>
__device__ inline T loadShared(const T* address) {
#if NV_CPU
  return *address;
#else
  T value;
  uint32_t* const word = (uint32_t*)&value;
  if constexpr (sizeof(T) == 16) {
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3])
                 : "r"(toSmem(address)) : "memory");
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];"
                 : "=r"(word[0]), "=r"(word[1]) : "r"(toSmem(address)) : "memory");
  } else {
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word[0]) : "r"(toSmem(address)) : "memory");
  }
  return value;
#endif
}

//@ own storeShared
template <typename T>
__device__ inline void storeShared(T* address, T value) {
#if NV_CPU
  *address = value;
#else
  const uint32_t* const word = (const uint32_t*)&value;
  if constexpr (sizeof(T) == 16) {
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};"
                 :: "r"(toSmem(address)), "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3])
                 : "memory");
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};"
                 :: "r"(toSmem(address)), "r"(word[0]), "r"(word[1]) : "memory");
  } else {
    asm volatile("st.shared.b32 [%0], %1;" :: "r"(toSmem(address)), "r"(word[0]) : "memory");
  }
#endif
}

//@ own WordsOf
// nvFuser's vectors copy themselves lane by lane, so beside it they move as plain words.
template <typename T>
struct alignas(T) WordsOf {
  using Unit = typename ArrayUnit<alignof(T) >= 4>::type;
  Unit units[sizeof(T) / sizeof(Unit)];
};

//@ own loadWhole
template <typename T>
__device__ inline T loadWhole(const T* address) {
  const WordsOf<T> words = *(const WordsOf<T>*)address;
  return std::bit_cast<T>(words);
}

//@ own storeWhole
template <typename T>
__device__ inline void storeWhole(T* address, T value) {
  *(WordsOf<T>*)address = std::bit_cast<WordsOf<T>>(value);
}

//@ toSmem
__device__ inline unsigned toSmem(const void* address) {
  return (unsigned)__cvta_generic_to_shared(address);
}

//@ own dynamicSharedBytes
__device__ inline int dynamicSharedBytes() {
#if NV_CPU
  return __cpu::machine->dynamicSharedBytes;
#else
  int bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
#endif
}

//@ own bitAddress
template <int Bits>
__device__ inline uint64_t bitAddress(const void* buffer, int64_t element) {
  return (uint64_t)buffer * 8 + (uint64_t)element * Bits;
}
