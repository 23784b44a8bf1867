// HIP's vector types.
#pragma once

// Clang's vectors pad three elements to four, which HIP's do not.
template <class T> struct __pumice_triple {
  T x, y, z;

#define PUMICE_ARITHMETIC(op)                                                                       \
  friend __host__ __device__ __pumice_triple operator op(__pumice_triple a, __pumice_triple b) {    \
    return {T(a.x op b.x), T(a.y op b.y), T(a.z op b.z)};                                           \
  }                                                                                                 \
  friend __host__ __device__ __pumice_triple operator op(__pumice_triple a, T b) { return a op __pumice_triple{b, b, b}; } \
  friend __host__ __device__ __pumice_triple operator op(T a, __pumice_triple b) { return __pumice_triple{a, a, a} op b; } \
  template <class U> __host__ __device__ __pumice_triple &operator op##=(U b) { return *this = *this op b; }
  PUMICE_ARITHMETIC(+) PUMICE_ARITHMETIC(-) PUMICE_ARITHMETIC(*) PUMICE_ARITHMETIC(/)
#undef PUMICE_ARITHMETIC
  __host__ __device__ __pumice_triple operator-() const { return {T(-x), T(-y), T(-z)}; }
  friend __host__ __device__ bool operator==(__pumice_triple a, __pumice_triple b) { return a.x == b.x && a.y == b.y && a.z == b.z; }
};

#define PUMICE_VECTORS(name, T)                                                   \
  typedef T name##2 __attribute__((ext_vector_type(2)));                          \
  struct name##3 : __pumice_triple<T> {                                           \
    name##3() = default;                                                          \
    __host__ __device__ constexpr name##3(T x, T y, T z) : __pumice_triple<T>{x, y, z} {} \
    __host__ __device__ constexpr name##3(__pumice_triple<T> a) : __pumice_triple<T>(a) {} \
  };                                                                              \
  typedef T name##4 __attribute__((ext_vector_type(4)));                          \
  PUMICE_INLINE name##2 make_##name##2(T x, T y) { return name##2 {x, y}; }       \
  PUMICE_INLINE name##3 make_##name##3(T x, T y, T z) { return name##3 {x, y, z}; } \
  PUMICE_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return name##4 {x, y, z, w}; }
PUMICE_VECTORS(char, char)
PUMICE_VECTORS(uchar, unsigned char)
PUMICE_VECTORS(short, short)
PUMICE_VECTORS(ushort, unsigned short)
PUMICE_VECTORS(int, int)
PUMICE_VECTORS(uint, unsigned)
PUMICE_VECTORS(long, long)
PUMICE_VECTORS(ulong, unsigned long)
PUMICE_VECTORS(longlong, long long)
PUMICE_VECTORS(ulonglong, unsigned long long)
PUMICE_VECTORS(float, float)
PUMICE_VECTORS(double, double)
