// The device side of HIP, for compiling kernels where ROCm is not installed. It needs only clang.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(threads, ...) \
  __attribute__((amdgpu_flat_work_group_size(1, threads) __VA_OPT__(, amdgpu_waves_per_eu(__VA_ARGS__))))

#define PUMICE_INLINE static __device__ __forceinline__

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __INT8_TYPE__ int8_t;
typedef __INT16_TYPE__ int16_t;
typedef __INT32_TYPE__ int32_t;
typedef __INT64_TYPE__ int64_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;

#define PUMICE_VECTORS(name, T)                                                   \
  typedef T name##2 __attribute__((ext_vector_type(2)));                          \
  typedef T name##4 __attribute__((ext_vector_type(4)));                          \
  PUMICE_INLINE name##2 make_##name##2(T x, T y) { return name##2 {x, y}; }       \
  PUMICE_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return name##4 {x, y, z, w}; }
PUMICE_VECTORS(uchar, unsigned char)
PUMICE_VECTORS(short, short)
PUMICE_VECTORS(int, int)
PUMICE_VECTORS(uint, unsigned)
PUMICE_VECTORS(float, float)
PUMICE_VECTORS(double, double)

// Coordinates.

#define PUMICE_COORDINATE(name, X, Y, Z)                        \
  struct __pumice_##name {                                      \
    PUMICE_INLINE unsigned get_x() { return X; }                \
    PUMICE_INLINE unsigned get_y() { return Y; }                \
    PUMICE_INLINE unsigned get_z() { return Z; }                \
    __declspec(property(get = get_x)) unsigned x;               \
    __declspec(property(get = get_y)) unsigned y;               \
    __declspec(property(get = get_z)) unsigned z;               \
  };                                                            \
  static constexpr __device__ __pumice_##name name{};
#define PUMICE_XYZ(name, f) PUMICE_COORDINATE(name, f##_x(), f##_y(), f##_z())
#define PUMICE_BLOCKS(d) \
  ((__builtin_amdgcn_grid_size_##d() - 1) / __builtin_amdgcn_workgroup_size_##d() + 1)
PUMICE_XYZ(threadIdx, __builtin_amdgcn_workitem_id)
PUMICE_XYZ(blockIdx, __builtin_amdgcn_workgroup_id)
PUMICE_XYZ(blockDim, __builtin_amdgcn_workgroup_size)
PUMICE_COORDINATE(gridDim, PUMICE_BLOCKS(x), PUMICE_BLOCKS(y), PUMICE_BLOCKS(z))
#define warpSize int(__builtin_amdgcn_wavefrontsize())

// Barriers, fences and clocks.

PUMICE_INLINE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
PUMICE_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
PUMICE_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
PUMICE_INLINE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
PUMICE_INLINE long long clock64() { return __builtin_readcyclecounter(); }
PUMICE_INLINE long long wall_clock64() { return __builtin_readsteadycounter(); }

// Atomics.

template <class T> struct __pumice_same { typedef T type; };
#define PUMICE_ATOMIC(name, builtin, scope)                                        \
  template <class T> PUMICE_INLINE T name(T *p, typename __pumice_same<T>::type v) { \
    return builtin(p, v, __ATOMIC_RELAXED, scope);                                 \
  }
#define PUMICE_ATOMICS(suffix, scope)                                                                  \
  PUMICE_ATOMIC(atomicAdd##suffix, __hip_atomic_fetch_add, scope)                                      \
  PUMICE_ATOMIC(atomicSub##suffix, __hip_atomic_fetch_sub, scope)                                      \
  PUMICE_ATOMIC(atomicMin##suffix, __hip_atomic_fetch_min, scope)                                      \
  PUMICE_ATOMIC(atomicMax##suffix, __hip_atomic_fetch_max, scope)                                      \
  PUMICE_ATOMIC(atomicAnd##suffix, __hip_atomic_fetch_and, scope)                                      \
  PUMICE_ATOMIC(atomicOr##suffix, __hip_atomic_fetch_or, scope)                                        \
  PUMICE_ATOMIC(atomicXor##suffix, __hip_atomic_fetch_xor, scope)                                      \
  PUMICE_ATOMIC(atomicExch##suffix, __hip_atomic_exchange, scope)                                      \
  template <class T>                                                                                   \
  PUMICE_INLINE T atomicCAS##suffix(T *p, typename __pumice_same<T>::type old,                         \
                                    typename __pumice_same<T>::type v) {                               \
    __hip_atomic_compare_exchange_strong(p, &old, v, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope);       \
    return old;                                                                                        \
  }
PUMICE_ATOMICS(, __HIP_MEMORY_SCOPE_AGENT)
PUMICE_ATOMICS(_system, __HIP_MEMORY_SCOPE_SYSTEM)

// Across a wave.

PUMICE_INLINE unsigned __lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
PUMICE_INLINE unsigned long long __ballot(int p) { return __builtin_amdgcn_ballot_w64(p); }
PUMICE_INLINE int __any(int p) { return __ballot(p) != 0; }
PUMICE_INLINE int __all(int p) { return __ballot(!p) == 0; }

template <class T> PUMICE_INLINE T __pumice_from_lane(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int &word : words) word = __builtin_amdgcn_ds_bpermute(lane * 4, word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}
template <class T> PUMICE_INLINE T __shfl(T value, int lane, int width = warpSize) {
  return __pumice_from_lane(value, (__lane_id() & -width) + (lane & (width - 1)));
}
template <class T> PUMICE_INLINE T __shfl_up(T value, unsigned delta, int width = warpSize) {
  unsigned self = __lane_id();
  return __pumice_from_lane(value, (self & (width - 1)) < delta ? self : self - delta);
}
template <class T> PUMICE_INLINE T __shfl_down(T value, unsigned delta, int width = warpSize) {
  unsigned self = __lane_id();
  return __pumice_from_lane(value, (self & (width - 1)) + delta >= width ? self : self + delta);
}
template <class T> PUMICE_INLINE T __shfl_xor(T value, int mask, int width = warpSize) {
  int self = __lane_id();
  return __pumice_from_lane(value, (self ^ mask) >= ((self + width) & -width) ? self : self ^ mask);
}

// Bits, and the maths that the compiler expands itself. The rest of libm needs AMD's device library.

PUMICE_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
PUMICE_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
PUMICE_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
PUMICE_INLINE int __ffs(int x) { return __builtin_ffs(x); }
PUMICE_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
PUMICE_INLINE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
PUMICE_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
PUMICE_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
PUMICE_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
PUMICE_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

#define PUMICE_EXTREME(name)                                              \
  template <class A, class B> PUMICE_INLINE auto name(A a, B b) {         \
    typedef decltype(a + b) T;                                            \
    return __builtin_elementwise_##name(T(a), T(b));                      \
  }
PUMICE_EXTREME(min)
PUMICE_EXTREME(max)
PUMICE_INLINE int abs(int x) { return __builtin_abs(x); }

#define PUMICE_FLOAT(name) PUMICE_INLINE float name##f(float x) { return __builtin_##name##f(x); }
#define PUMICE_UNARY(name)                                               \
  PUMICE_FLOAT(name)                                                     \
  PUMICE_INLINE float name(float x) { return __builtin_##name##f(x); }   \
  PUMICE_INLINE double name(double x) { return __builtin_##name(x); }
#define PUMICE_BINARY(name)                                                           \
  PUMICE_INLINE float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
  PUMICE_INLINE float name(float x, float y) { return __builtin_##name##f(x, y); }    \
  PUMICE_INLINE double name(double x, double y) { return __builtin_##name(x, y); }
PUMICE_UNARY(sqrt) PUMICE_UNARY(fabs) PUMICE_UNARY(floor) PUMICE_UNARY(ceil) PUMICE_UNARY(trunc)
PUMICE_UNARY(rint) PUMICE_UNARY(round)
PUMICE_FLOAT(exp) PUMICE_FLOAT(exp2) PUMICE_FLOAT(log) PUMICE_FLOAT(log2) PUMICE_FLOAT(log10)
PUMICE_BINARY(fmin) PUMICE_BINARY(fmax) PUMICE_BINARY(copysign)
PUMICE_INLINE float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
PUMICE_INLINE float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
PUMICE_INLINE double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
PUMICE_INLINE float rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }
PUMICE_INLINE float __expf(float x) { return __builtin_amdgcn_exp2f(x * 0x1.715476p+0f); }
PUMICE_INLINE float __sinf(float x) { return __builtin_sinf(x); }
PUMICE_INLINE float __cosf(float x) { return __builtin_cosf(x); }

#include "texture.h"

// printf and assert, in clang's buffered form.

extern "C" __device__ int printf(const char *format, ...);

#include "../printf_alloc.h"

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition)                                                                          \
  ((condition) ? (void)0                                                                           \
               : (printf("%s:%d: %s: Device-side assertion `%s' failed.\n", __FILE__, __LINE__,    \
                         __PRETTY_FUNCTION__, #condition),                                         \
                  __threadfence_system(), __builtin_trap()))
#endif

#include "../device_malloc.h"
