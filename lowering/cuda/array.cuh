// Vectors and arrays.

//@ own ArrayUnit
template <bool IsWord> struct ArrayUnit { using type = unsigned char; };
template <> struct ArrayUnit<true> { using type = unsigned; };

//@ Array
// Aligned to `Aligned` elements, so that it moves in accesses that wide.
template <typename T, int N, int Aligned>
struct alignas(alignof(T) * Aligned) Array {
  using Unit = typename ArrayUnit<alignof(T) * Aligned >= 4>::type;
  union {
    T array[N];
    Unit units[sizeof(T) * N / sizeof(Unit)];  // Makes copies keep narrow lanes packed.
  };

  __device__ T& operator[](int i) { return array[i]; }
  __device__ const T& operator[](int i) const { return array[i]; }
};
