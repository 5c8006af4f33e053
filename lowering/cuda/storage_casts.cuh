// The casts that follow from a storage float's codec: `__float2FORMAT`, and one of the first two.

//@ own __FORMAT2float
__device__ inline float __FORMAT2float(__FORMAT x) {
  return __half2float(__FORMAT2half(x));
}

//@ own __FORMAT2half
__device__ inline __half __FORMAT2half(__FORMAT x) {
  return __float2half(__FORMAT2float(x));
}

//@ own __FORMAT2double
__device__ inline double __FORMAT2double(__FORMAT x) {
  return __FORMAT2float(x);
}

//@ own __FORMAT2bfloat
__device__ inline __bfloat __FORMAT2bfloat(__FORMAT x) {
  return exactBfloat(__FORMAT2float(x));
}

//@ own __double2FORMAT
__device__ inline __FORMAT __double2FORMAT(double x) {
  return __float2FORMAT(roundToOdd(x));
}

//@ own __half2FORMAT
__device__ inline __FORMAT __half2FORMAT(__half x) {
  return __float2FORMAT(__half2float(x));
}

//@ own __bfloat2FORMAT
__device__ inline __FORMAT __bfloat2FORMAT(__bfloat x) {
  return __float2FORMAT(__bfloat2float(x));
}
