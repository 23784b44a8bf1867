// HIP's bfloat16 types.
#pragma once

#include "hip_runtime.h"

#define PUMICE_ONE __hip_bfloat16
#define PUMICE_TWO __hip_bfloat162
#define PUMICE_NATIVE __bf16
#define PUMICE_WIDE float
#define PUMICE_MEMBER __value
#include "../narrow_float.h"

PUMICE_INLINE float __bfloat162float(__hip_bfloat16 a) { return a; }
PUMICE_INLINE __hip_bfloat16 __float2bfloat16(float a) { return a; }
PUMICE_INLINE __hip_bfloat16 __double2bfloat16(double a) { return a; }
PUMICE_INLINE __hip_bfloat16 __int2bfloat16_rn(int a) { return a; }
PUMICE_BITS(__bfloat16_as_short, short, __hip_bfloat16)
PUMICE_BITS(__bfloat16_as_ushort, unsigned short, __hip_bfloat16)
PUMICE_BITS(__short_as_bfloat16, __hip_bfloat16, short)
PUMICE_BITS(__ushort_as_bfloat16, __hip_bfloat16, unsigned short)

PUMICE_INLINE __hip_bfloat162 __halves2bfloat162(__hip_bfloat16 x, __hip_bfloat16 y) { return {x, y}; }
PUMICE_INLINE __hip_bfloat162 __bfloat162bfloat162(__hip_bfloat16 a) { return {a, a}; }
PUMICE_INLINE __hip_bfloat162 __float22bfloat162_rn(float2 a) { return {a.x, a.y}; }
PUMICE_INLINE float2 __bfloat1622float2(__hip_bfloat162 a) { return make_float2(a.x, a.y); }
PUMICE_INLINE __hip_bfloat16 __low2bfloat16(__hip_bfloat162 a) { return a.x; }
PUMICE_INLINE __hip_bfloat16 __high2bfloat16(__hip_bfloat162 a) { return a.y; }
PUMICE_INLINE __hip_bfloat162 __low2bfloat162(__hip_bfloat162 a) { return {a.x, a.x}; }
PUMICE_INLINE __hip_bfloat162 __high2bfloat162(__hip_bfloat162 a) { return {a.y, a.y}; }
PUMICE_INLINE __hip_bfloat162 __lows2bfloat162(__hip_bfloat162 a, __hip_bfloat162 b) { return {a.x, b.x}; }
PUMICE_INLINE __hip_bfloat162 __highs2bfloat162(__hip_bfloat162 a, __hip_bfloat162 b) { return {a.y, b.y}; }
