// Prints each layout as its name and a JSON list.
#include <cstdio>
#include <cute/arch/copy.hpp>
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm89.hpp>
#include <cute/swizzle.hpp>

using namespace cute;

// For each lane, the place of each of its values.
template <typename ByLaneAndValue>
void show(const char* name, const char* part, ByLaneAndValue layout) {
  printf("%s%s [", name, part);
  for (int lane = 0; lane < 32; ++lane) {
    for (int n = 0; n < size<1>(layout); ++n) {
      printf("%s%d", n ? "," : lane ? "],[" : "[", (int)layout(lane, n));
    }
  }
  puts("]]");
}

// The places count down the columns of A (16 x K), of B's transpose (8 x K) and of C (16 x 8).
template <typename Op>
void fragments(const char* name) {
  show(name, ".a", typename MMA_Traits<Op>::ALayout{});
  show(name, ".b", typename MMA_Traits<Op>::BLayout{});
  show(name, ".c", typename MMA_Traits<Op>::CLayout{});
}

// The places count bits along the rows that the lanes name.
template <typename Op>
void matrices(const char* name) {
  show(name, "", typename Copy_Traits<Op>::DstLayout{});
}

template <int Bits>
void swizzle() {
  printf("swizzle%d [", 16 << Bits);
  for (int byte = 0; byte < 4096; ++byte)
    printf("%s%d", byte ? "," : "", Swizzle<Bits, 4, 3>{}(byte));
  puts("]");
}

int main() {
  fragments<SM80_16x8x8_F32F16F16F32_TN>("f16k8");
  fragments<SM80_16x8x16_F32F16F16F32_TN>("f16k16");
  fragments<SM80_16x8x8_F32BF16BF16F32_TN>("bf16k8");
  fragments<SM80_16x8x16_F32BF16BF16F32_TN>("bf16k16");
  fragments<SM80_16x8x4_F32TF32TF32F32_TN>("f32k4");
  fragments<SM80_16x8x8_F32TF32TF32F32_TN>("f32k8");
  fragments<SM80_16x8x16_S32S8S8S32_TN>("i8k16");
  fragments<SM80_16x8x32_S32S8S8S32_TN>("i8k32");
  fragments<SM89_16x8x32_F32E4M3E4M3F32_TN>("f8k32");
  matrices<SM75_U32x1_LDSM_N>("x1");
  matrices<SM75_U32x2_LDSM_N>("x2");
  matrices<SM75_U32x4_LDSM_N>("x4");
  matrices<SM75_U16x2_LDSM_T>("x1trans");
  matrices<SM75_U16x4_LDSM_T>("x2trans");
  matrices<SM75_U16x8_LDSM_T>("x4trans");
  swizzle<1>(), swizzle<2>(), swizzle<3>();
}
