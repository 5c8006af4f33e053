// Asynchronous copies. On the CPU, runtime/cpu/simulator/copies.cuh holds each until its wait.

//@ own asyncCopy::swizzled
// Bits 4 and up of a byte's offset are flipped by bits 7 and up, which the row alone decides.
template <int Span, int ElementBytes>
__device__ inline nvfuser_index_t swizzled(uint32_t row, uint32_t column) {
  return column ^ row / (128 / Span) % (Span / 16) * (16 / ElementBytes);
}

//@ own asyncCopy::inTile
template <int Span, int Rows, typename T>
__device__ inline T* inTile(T* tiles, nvfuser_index_t tile, nvfuser_index_t row,
                            nvfuser_index_t column) {
  const auto all = (T(*)[Rows][Span / sizeof(T)])tiles;
  return &all[tile][row][asyncCopy::swizzled<Span, sizeof(T)>(row, column)];
}

//@ own asyncCopy::inRow
// A stride below 2^31 elements of up to 2 bytes takes one multiply-add of 32 bits.
template <typename T, typename Stride>
__device__ inline const T* inRow(const T* inFirstRow, uint32_t row, Stride stride) {
  if constexpr (sizeof(T) <= 2) {
    return (const T*)((const char*)inFirstRow + (uint64_t)row * (stride * (Stride)sizeof(T)));
  } else {
    return inFirstRow + (uint64_t)row * stride;
  }
}

//@ own asyncCopy::start
// Only copies of 16 bytes can go past the L1 cache.
template <int Bytes>
__device__ inline void start(void* to, const void* from, uint32_t bytesRead = Bytes) {
#if NV_CPU
  __cpu::machine->copySmall(to, from, Bytes, bytesRead);
#else
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(toSmem(to)), "l"(from), "r"(bytesRead) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;"
                 :: "r"(toSmem(to)), "l"(from), "r"(bytesRead), "n"(Bytes) : "memory");
  }
#endif
}

//@ own asyncCopy::commit
__device__ inline void commit() {
#if NV_CPU
  __cpu::machine->commitCopies(false);
#else
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

//@ own asyncCopy::wait
template <int Pending>
__device__ inline void wait() {
#if NV_CPU
  __cpu::machine->waitForCopies(false, Pending, false);
#else
  asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory");
#endif
}

//@ own asyncCopy::loadBulk
__device__ inline void loadBulk(void* to, const void* from, uint32_t bytes, uint32_t barrier) {
#if NV_CPU
  __cpu::machine->copyBulk(to, from, bytes, &barrier);
#else
  asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :: "r"(toSmem(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(barrier)
               : "memory");
#endif
}

//@ own asyncCopy::storeBulk
__device__ inline void storeBulk(void* to, const void* from, uint32_t bytes) {
#if NV_CPU
  __cpu::machine->copyBulk(to, from, bytes, nullptr);
#else
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
               :: "l"(__cvta_generic_to_global(to)), "r"(toSmem(from)), "r"(bytes) : "memory");
#endif
}

//@ own asyncCopy::commitBulk
__device__ inline void commitBulk() {
#if NV_CPU
  __cpu::machine->commitCopies(true);
#else
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
#endif
}

//@ own asyncCopy::waitBulk
template <int Pending, bool OnlyReads>
__device__ inline void waitBulk() {
#if NV_CPU
  __cpu::machine->waitForCopies(true, Pending, OnlyReads);
#else
  if constexpr (OnlyReads) {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(Pending) : "memory");
  } else {
    asm volatile("cp.async.bulk.wait_group %0;" :: "n"(Pending) : "memory");
  }
#endif
}

//@ own asyncCopy::proxyFence
template <bool Shared, bool Global>
__device__ inline void proxyFence() {
#if NV_CPU
  __cpu::machine->proxyFence(Shared, Global);
#else
  if constexpr (Shared && Global) {
    asm volatile("fence.proxy.async;" ::: "memory");
  } else if constexpr (Shared) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  } else {
    asm volatile("fence.proxy.async.global;" ::: "memory");
  }
#endif
}

//@ own asyncCopy::TensorMap
#if NV_CPU
using TensorMap = __cpu::TensorMap;
#else
struct alignas(128) TensorMap {
  uint64_t opaque[16];
};
#endif

//@ own asyncCopy::loadTile
// As in PTX, the innermost coordinate comes first.
template <typename... Index>
__device__ inline void loadTile(void* tile, const asyncCopy::TensorMap& map, uint32_t barrier,
                                Index... coordinates) {
#if NV_CPU
  const long long at[] = {coordinates...};
  __cpu::machine->copyTile(map, at, tile, &barrier);
#else
  const int at[5] = {(int)coordinates...};
  constexpr int rank = sizeof...(Index);
#define NV_LOAD_TILE(RANK, AT)                                              \
  asm volatile("cp.async.bulk.tensor." RANK ".shared::cta.global.tile"      \
               ".mbarrier::complete_tx::bytes [%0], [%1, {" AT "}], [%2];"  \
               :: "r"(toSmem(tile)), "l"(&map), "r"(barrier),               \
               "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]) : "memory")
  if constexpr (rank == 1) NV_LOAD_TILE("1d", "%3");
  if constexpr (rank == 2) NV_LOAD_TILE("2d", "%3, %4");
  if constexpr (rank == 3) NV_LOAD_TILE("3d", "%3, %4, %5");
  if constexpr (rank == 4) NV_LOAD_TILE("4d", "%3, %4, %5, %6");
  if constexpr (rank == 5) NV_LOAD_TILE("5d", "%3, %4, %5, %6, %7");
#undef NV_LOAD_TILE
#endif
}

//@ own asyncCopy::storeTile
template <typename... Index>
__device__ inline void storeTile(const void* tile, const asyncCopy::TensorMap& map,
                                 Index... coordinates) {
#if NV_CPU
  const long long at[] = {coordinates...};
  __cpu::machine->copyTile(map, at, (void*)tile, nullptr);
#else
  const int at[5] = {(int)coordinates...};
  constexpr int rank = sizeof...(Index);
#define NV_STORE_TILE(RANK, AT)                                                  \
  asm volatile("cp.async.bulk.tensor." RANK ".global.shared::cta.tile.bulk_group" \
               " [%1, {" AT "}], [%0];" :: "r"(toSmem(tile)), "l"(&map),         \
               "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]) : "memory")
  if constexpr (rank == 1) NV_STORE_TILE("1d", "%2");
  if constexpr (rank == 2) NV_STORE_TILE("2d", "%2, %3");
  if constexpr (rank == 3) NV_STORE_TILE("3d", "%2, %3, %4");
  if constexpr (rank == 4) NV_STORE_TILE("4d", "%2, %3, %4, %5");
  if constexpr (rank == 5) NV_STORE_TILE("5d", "%2, %3, %4, %5, %6");
#undef NV_STORE_TILE
#endif
}
