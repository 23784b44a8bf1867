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

#include "../vectors.h"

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

#include "math_functions.h"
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
