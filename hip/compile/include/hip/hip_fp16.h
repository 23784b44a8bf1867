// HIP's half-precision types.
#pragma once

#include "hip_runtime.h"

#define PUMICE_ONE __half
#define PUMICE_TWO __half2
#define PUMICE_NATIVE _Float16
#define PUMICE_WIDE _Float16
#define PUMICE_MEMBER data
#include "../narrow_float.h"

typedef __half half;
typedef __half2 half2;

PUMICE_INLINE float __half2float(half a) { return a; }
PUMICE_INLINE half __float2half(float a) { return a; }
PUMICE_INLINE half __float2half_rn(float a) { return a; }
PUMICE_INLINE half __float2half_rz(float a) { return __pumice_round<_Float16, short>(a, a < 0); }
PUMICE_INLINE half __float2half_rd(float a) { return __pumice_round<_Float16, short>(a, false); }
PUMICE_INLINE half __float2half_ru(float a) { return __pumice_round<_Float16, short>(a, true); }
PUMICE_BITS(__half_as_short, short, half)
PUMICE_BITS(__half_as_ushort, unsigned short, half)
PUMICE_BITS(__short_as_half, half, short)
PUMICE_BITS(__ushort_as_half, half, unsigned short)

// HIP ignores the suffix of these: it truncates to an integer, and rounds to the nearest half.
#define PUMICE_CAST(name, To, From)                  \
  PUMICE_INLINE To name##_rn(From a) { return a; }   \
  PUMICE_INLINE To name##_rz(From a) { return a; }   \
  PUMICE_INLINE To name##_rd(From a) { return a; }   \
  PUMICE_INLINE To name##_ru(From a) { return a; }
#define PUMICE_CASTS(name, T) PUMICE_CAST(__half2##name, T, half) PUMICE_CAST(__##name##2half, half, T)
PUMICE_CASTS(short, short) PUMICE_CASTS(ushort, unsigned short)
PUMICE_CASTS(int, int) PUMICE_CASTS(uint, unsigned)
PUMICE_CASTS(ll, long long) PUMICE_CASTS(ull, unsigned long long)

PUMICE_INLINE half2 make_half2(half x, half y) { return {x, y}; }
PUMICE_INLINE half2 __halves2half2(half x, half y) { return {x, y}; }
PUMICE_INLINE half2 __half2half2(half a) { return {a, a}; }
PUMICE_INLINE half2 __float2half2_rn(float a) { return {a, a}; }
PUMICE_INLINE half2 __floats2half2_rn(float x, float y) { return {x, y}; }
PUMICE_INLINE half2 __float22half2_rn(float2 a) { return {a.x, a.y}; }
PUMICE_INLINE float2 __half22float2(half2 a) { return make_float2(a.x, a.y); }
PUMICE_INLINE half __low2half(half2 a) { return a.x; }
PUMICE_INLINE half __high2half(half2 a) { return a.y; }
PUMICE_INLINE half2 __low2half2(half2 a) { return {a.x, a.x}; }
PUMICE_INLINE half2 __high2half2(half2 a) { return {a.y, a.y}; }
PUMICE_INLINE half2 __lows2half2(half2 a, half2 b) { return {a.x, b.x}; }
PUMICE_INLINE half2 __highs2half2(half2 a, half2 b) { return {a.y, b.y}; }
