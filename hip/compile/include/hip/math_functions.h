// HIP's maths. That of float and double is in clang's own headers, as it is with ROCm. What the compiler does not
// expand itself calls AMD's device library, which is linked only then.
#pragma once
#pragma clang system_header // which lets the host's <cmath> overload these

#include "hip_runtime.h"

// As for hiprtc, clang's headers then include none of the host's.
#pragma push_macro("__HIPCC_RTC__")
#pragma push_macro("CHAR_BIT")
#pragma push_macro("INT_MAX")
#pragma push_macro("INT_MIN")
#pragma push_macro("NULL")
#undef __HIPCC_RTC__
#define __HIPCC_RTC__
#define CHAR_BIT __CHAR_BIT__
#define INT_MAX __INT_MAX__
#define INT_MIN (-__INT_MAX__ - 1)
#define NULL nullptr

#include <__clang_hip_libdevice_declares.h>

// These are an instruction or two, and so need no library.
PUMICE_INLINE float __pumice_rsqrt(float x) {
  bool isTiny = x < __FLT_MIN__; // the instruction takes a denormal for zero
  return __builtin_amdgcn_rsqf(isTiny ? x * 0x1p24f : x) * (isTiny ? 0x1p12f : 1);
}
#define __ocml_rsqrt_f32 __pumice_rsqrt
#define __ocml_native_sin_f32 __builtin_sinf
#define __ocml_native_cos_f32 __builtin_cosf
#define __ocml_log_f32 __builtin_logf
#define __ocml_log2_f32 __builtin_log2f

// Ours, below, also take operands of two types.
#define min __clang_min
#define max __clang_max
#include <__clang_hip_math.h>
#include <__clang_hip_stdlib.h>
#include <__clang_hip_cmath.h>
#undef min
#undef max

#undef __ocml_rsqrt_f32
#undef __ocml_native_sin_f32
#undef __ocml_native_cos_f32
#undef __ocml_log_f32
#undef __ocml_log2_f32
#pragma pop_macro("NULL")
#pragma pop_macro("INT_MIN")
#pragma pop_macro("INT_MAX")
#pragma pop_macro("CHAR_BIT")
#pragma pop_macro("__HIPCC_RTC__")

// Without these, std::sin of the host's <cmath> would become the hardware's rough instruction.
namespace std {
using ::abs, ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil, ::copysign, ::cos, ::cosh, ::erf, ::erfc,
    ::exp, ::exp2, ::expm1, ::fabs, ::fdim, ::floor, ::fma, ::fmax, ::fmin, ::fmod, ::frexp, ::hypot, ::ilogb, ::isfinite, ::isinf,
    ::isnan, ::ldexp, ::lgamma, ::llrint, ::llround, ::log, ::log10, ::log1p, ::log2, ::logb, ::lrint, ::lround, ::modf, ::nearbyint,
    ::nextafter, ::pow, ::remainder, ::remquo, ::rint, ::round, ::scalbln, ::scalbn, ::signbit, ::sin, ::sinh, ::sqrt, ::tan, ::tanh,
    ::tgamma, ::trunc;
}

#define PUMICE_EXTREME(name)                                              \
  template <class A, class B> PUMICE_INLINE auto name(A a, B b) {         \
    typedef decltype(a + b) T;                                            \
    return __builtin_elementwise_##name(T(a), T(b));                      \
  }
PUMICE_EXTREME(min)
PUMICE_EXTREME(max)

// Integers.

PUMICE_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
PUMICE_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
PUMICE_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
PUMICE_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
PUMICE_INLINE int __ffs(int x) { return __builtin_ffs(x); }
PUMICE_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
PUMICE_INLINE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
PUMICE_INLINE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
PUMICE_INLINE int __hadd(int x, int y) { return (int64_t(x) + y) >> 1; }
PUMICE_INLINE int __rhadd(int x, int y) { return (int64_t(x) + y + 1) >> 1; }
PUMICE_INLINE unsigned __uhadd(unsigned x, unsigned y) { return (uint64_t(x) + y) >> 1; }
PUMICE_INLINE unsigned __urhadd(unsigned x, unsigned y) { return (uint64_t(x) + y + 1) >> 1; }
PUMICE_INLINE unsigned __sad(int x, int y, unsigned sum) { return sum + max(x, y) - min(x, y); }
PUMICE_INLINE unsigned __usad(unsigned x, unsigned y, unsigned sum) { return sum + max(x, y) - min(x, y); }
PUMICE_INLINE int __mul24(int x, int y) { return unsigned(x << 8 >> 8) * unsigned(y << 8 >> 8); }
PUMICE_INLINE int __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
PUMICE_INLINE int __mulhi(int x, int y) { return int64_t(x) * y >> 32; }
PUMICE_INLINE unsigned __umulhi(unsigned x, unsigned y) { return uint64_t(x) * y >> 32; }
PUMICE_INLINE long long __mul64hi(long long x, long long y) { return __int128(x) * y >> 64; }
PUMICE_INLINE unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return __uint128_t(x) * y >> 64; }
PUMICE_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
  return __builtin_amdgcn_perm(high, low, (picks & 7) | (picks & 0x70) << 4 | (picks & 0x700) << 8 | (picks & 0x7000) << 12);
}
PUMICE_INLINE uint64_t __pumice_join(unsigned low, unsigned high) { return uint64_t(high) << 32 | low; }
PUMICE_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) { return __pumice_join(low, high) << n % 32 >> 32; }
PUMICE_INLINE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned n) { return __pumice_join(low, high) << min(n, 32) >> 32; }
PUMICE_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) { return __pumice_join(low, high) >> n % 32; }
PUMICE_INLINE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned n) { return __pumice_join(low, high) >> min(n, 32); }

// Conversions. The suffixes round to the nearest, toward zero, down and up.

#define PUMICE_BITS(name, To, From) PUMICE_INLINE To name(From x) { return __builtin_bit_cast(To, x); }
PUMICE_BITS(__float_as_int, int, float)
PUMICE_BITS(__float_as_uint, unsigned, float)
PUMICE_BITS(__int_as_float, float, int)
PUMICE_BITS(__uint_as_float, float, unsigned)
PUMICE_BITS(__double_as_longlong, long long, double)
PUMICE_BITS(__longlong_as_double, double, long long)
PUMICE_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
PUMICE_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
PUMICE_INLINE double __hiloint2double(int high, int low) { return __longlong_as_double(__pumice_join(low, high)); }

#define PUMICE_TO_INTEGER(From, name, To)                            \
  PUMICE_INLINE To __##From##2##name##_rn(From x) { return rint(x); }  \
  PUMICE_INLINE To __##From##2##name##_rz(From x) { return x; }        \
  PUMICE_INLINE To __##From##2##name##_rd(From x) { return floor(x); } \
  PUMICE_INLINE To __##From##2##name##_ru(From x) { return ceil(x); }
#define PUMICE_TO_INTEGERS(From)                                         \
  PUMICE_TO_INTEGER(From, int, int) PUMICE_TO_INTEGER(From, uint, unsigned) \
  PUMICE_TO_INTEGER(From, ll, long long) PUMICE_TO_INTEGER(From, ull, unsigned long long)
PUMICE_TO_INTEGERS(float)
PUMICE_TO_INTEGERS(double)

// It takes the nearest, or its neighbour if that lies on the wrong side. Older device libraries have no such functions.
template <class To, class Bits, class From> PUMICE_INLINE To __pumice_round(From x, bool up) {
  To nearest = x;
  bool isPastLargest = false;
  if constexpr (__is_integral(From)) isPastLargest = nearest >= To(~0ull >> (64 - 8 * sizeof(From) + __is_signed(From)));
  bool isWrong = isPastLargest ? !up : up ? From(nearest) < x : From(nearest) > x;
  Bits bits = __builtin_bit_cast(Bits, nearest);
  return isWrong ? __builtin_bit_cast(To, Bits(bits + ((bits < 0) == up ? -1 : 1))) : nearest;
}
#define PUMICE_TO_REAL(name, From, To, Bits)                                                 \
  PUMICE_INLINE To __##name##2##To##_rn(From x) { return x; }                                \
  PUMICE_INLINE To __##name##2##To##_rz(From x) { return __pumice_round<To, Bits>(x, x < 0); } \
  PUMICE_INLINE To __##name##2##To##_rd(From x) { return __pumice_round<To, Bits>(x, false); } \
  PUMICE_INLINE To __##name##2##To##_ru(From x) { return __pumice_round<To, Bits>(x, true); }
PUMICE_TO_REAL(double, double, float, int32_t)
PUMICE_TO_REAL(int, int, float, int32_t)
PUMICE_TO_REAL(uint, unsigned, float, int32_t)
PUMICE_TO_REAL(ll, int64_t, float, int32_t)
PUMICE_TO_REAL(ull, uint64_t, float, int32_t)
PUMICE_TO_REAL(ll, int64_t, double, int64_t)
PUMICE_TO_REAL(ull, uint64_t, double, int64_t)
PUMICE_INLINE double __int2double_rn(int x) { return x; }
PUMICE_INLINE double __uint2double_rn(unsigned x) { return x; }
