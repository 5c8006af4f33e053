// Vectors and arrays.

//@ Array
// Aligned to `Aligned` elements, so that it moves in accesses that wide.
template <typename T, int N, int Aligned>
struct alignas(alignof(T) * Aligned) Array {
  T array[N];

  __device__ T& operator[](int i) { return array[i]; }
  __device__ const T& operator[](int i) const { return array[i]; }
};
