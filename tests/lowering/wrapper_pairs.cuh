// Each of our helpers in a kernel, beside the same kernel with NVIDIA's wrapper or CuTe's.
#include <cuda/ptx>
#include <cute/arch/copy_sm80.hpp>
#include <cute/arch/mma_sm80.hpp>
#include <cute/arch/mma_sm89.hpp>

namespace ptx = cuda::ptx;
using namespace ours::asyncCopy;
using namespace ours::tensorCore;
using ours::toSmem;

template <int N>
struct Words {
  uint32_t units[N];
};

#define KERNEL(NAME, ...)                                                                     \
  extern "C" __global__ void NAME(const __grid_constant__ TensorMap map, uint32_t* g, uint32_t n, \
                                  int i, int j, int k, int l, int m) {                        \
    __shared__ alignas(128) uint32_t tiles[1024];                                             \
    __shared__ uint64_t bar;                                                                  \
    uint32_t* const s = tiles + 32;                                                           \
    __VA_ARGS__;                                                                              \
  }
#define BARE(...) __VA_ARGS__
#define PAIR(NAME, OURS, THEIRS) KERNEL(ours_##NAME, BARE OURS) KERNEL(theirs_##NAME, BARE THEIRS)

PAIR(small, (start<8>(s, g, n ? 8 : 0)),
     (cute::SM80_CP_ASYNC_CACHEALWAYS_ZFILL<uint2>::copy(*(uint2*)g, *(uint2*)s, n)))
PAIR(large, (start<16>(s, g, n ? 16 : 0)),
     (cute::SM80_CP_ASYNC_CACHEGLOBAL_ZFILL<uint4>::copy(*(uint4*)g, *(uint4*)s, n)))
PAIR(groups, (commit(); wait<2>()), (cute::cp_async_fence(); cute::cp_async_wait<2>()))
PAIR(load_bulk, (loadBulk(s, g, n, toSmem(&bar))),
     (ptx::cp_async_bulk(ptx::space_shared, ptx::space_global, s, g, n, &bar)))
PAIR(store_bulk, (storeBulk(g, s, n)),
     (ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, g, s, n)))
PAIR(commit_bulk, (commitBulk()), (ptx::cp_async_bulk_commit_group()))
PAIR(wait_bulk, (waitBulk<1, false>()), (ptx::cp_async_bulk_wait_group(ptx::n32_t<1>{})))
PAIR(wait_read, (waitBulk<3, true>()), (ptx::cp_async_bulk_wait_group_read(ptx::n32_t<3>{})))
PAIR(fence, (proxyFence<true, true>()), (ptx::fence_proxy_async()))
PAIR(fence_shared, (proxyFence<true, false>()), (ptx::fence_proxy_async(ptx::space_shared)))
PAIR(fence_global, (proxyFence<false, true>()), (ptx::fence_proxy_async(ptx::space_global)))

#define TILES(RANK, ...)                                                                        \
  PAIR(load_tile##RANK, (loadTile(s, map, toSmem(&bar), __VA_ARGS__)),                          \
       (ptx::cp_async_bulk_tensor(ptx::space_shared, ptx::space_global, s, &map, {__VA_ARGS__}, \
                                  &bar)))                                                       \
  PAIR(store_tile##RANK, (storeTile(s, map, __VA_ARGS__)),                                      \
       (ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, {__VA_ARGS__}, s)))
TILES(1, i) TILES(2, i, j) TILES(3, i, j, k) TILES(4, i, j, k, l) TILES(5, i, j, k, l, m)
#define MATRICES(N, FORM, SUFFIX)                                                         \
  PAIR(load_##FORM##N, (*(Words<N>*)g = load<Words<N>, FORM>(s)),                         \
       (Words<N> w; ptx::ldmatrix_m8n8##SUFFIX(ptx::space_shared, w.units, (uint16_t*)s); \
        *(Words<N>*)g = w))                                                               \
  PAIR(store_##FORM##N, (store<FORM>(s, *(Words<N>*)g)),                                  \
       (Words<N> w = *(Words<N>*)g; ptx::stmatrix_m8n8##SUFFIX((uint16_t*)s, w.units)))
MATRICES(1, plain, ) MATRICES(2, plain, ) MATRICES(4, plain, )
MATRICES(1, trans, _trans) MATRICES(2, trans, _trans) MATRICES(4, trans, _trans)

template <typename Op, typename Sum, int... A, int... B, int... C>
__device__ void byCute(uint32_t* g, std::integer_sequence<int, A...>,
                       std::integer_sequence<int, B...>, std::integer_sequence<int, C...>) {
  Sum* const c = (Sum*)(g + 8);
  Op::fma(c[C]..., g[A]..., g[4 + B]..., c[C]...);
}

#define UP_TO(N) std::make_integer_sequence<int, N>{}
#define PRODUCT(OP, K, A, B, C, WORDS_A, WORDS_C, SUM)                                          \
  PAIR(OP, (auto& c = *(Words<WORDS_C>*)(g + 8);                                                \
            c = mma<K, A, B, C>(*(Words<WORDS_A>*)g, *(Words<WORDS_A / 2>*)(g + 4), c)),        \
       (byCute<cute::OP##_TN, SUM>(g, UP_TO(WORDS_A), UP_TO(WORDS_A / 2), UP_TO(WORDS_C))))
PRODUCT(SM80_16x8x8_F16F16F16F16, 8, f16, f16, f16, 2, 2, uint32_t)
PRODUCT(SM80_16x8x16_F16F16F16F16, 16, f16, f16, f16, 4, 2, uint32_t)
PRODUCT(SM80_16x8x8_F32F16F16F32, 8, f16, f16, f32, 2, 4, float)
PRODUCT(SM80_16x8x16_F32F16F16F32, 16, f16, f16, f32, 4, 4, float)
PRODUCT(SM80_16x8x8_F32BF16BF16F32, 8, bf16, bf16, f32, 2, 4, float)
PRODUCT(SM80_16x8x16_F32BF16BF16F32, 16, bf16, bf16, f32, 4, 4, float)
PRODUCT(SM80_16x8x16_S32S8U8S32, 16, s8, u8, s32, 2, 4, uint32_t)
PRODUCT(SM80_16x8x32_S32U8S8S32, 32, u8, s8, s32, 4, 4, uint32_t)
PRODUCT(SM89_16x8x32_F32E4M3E5M2F32, 32, e4m3, e5m2, f32, 4, 4, float)
