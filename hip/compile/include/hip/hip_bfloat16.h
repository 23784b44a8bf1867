// HIP's older bfloat16 type, which rocBLAS uses. Its arithmetic is that of float, rounded.
#pragma once

#include "hip_runtime.h"

struct hip_bfloat16 {
  uint16_t data;

  enum truncate_t { truncate };

  hip_bfloat16() = default;
  __device__ explicit hip_bfloat16(float x) : data(__builtin_bit_cast(uint16_t, __bf16(x))) {}
  // A NaN stays one, even if only its lower half says so.
  __device__ explicit hip_bfloat16(float x, truncate_t) : data(__float_as_uint(x) >> 16 | (x != x && __float_as_uint(x) << 16)) {}
  __device__ static hip_bfloat16 round_to_bfloat16(float x) { return hip_bfloat16(x); }
  __device__ static hip_bfloat16 round_to_bfloat16(float x, truncate_t) { return hip_bfloat16(x, truncate); }
  __device__ hip_bfloat16 &operator=(float x) { return *this = hip_bfloat16(x); }
  __device__ operator float() const { return __uint_as_float(unsigned(data) << 16); }

#define PUMICE_ARITHMETIC(op)                                                                                            \
  friend __device__ hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { return hip_bfloat16(float(a) op float(b)); } \
  __device__ hip_bfloat16 &operator op##=(hip_bfloat16 b) { return *this = *this op b; }
  PUMICE_ARITHMETIC(+) PUMICE_ARITHMETIC(-) PUMICE_ARITHMETIC(*) PUMICE_ARITHMETIC(/)
#undef PUMICE_ARITHMETIC
  __device__ hip_bfloat16 operator+() const { return *this; }
  __device__ hip_bfloat16 operator-() const { return hip_bfloat16(-float(*this)); }
};
