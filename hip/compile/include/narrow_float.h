// What HIP's two 16-bit floats and their pairs have in common. It is included once for each, with these defined:
//
//   PUMICE_ONE, PUMICE_TWO   the classes
//   PUMICE_NATIVE            the compiler's type for one
//   PUMICE_WIDE              the type in which its functions are worked out
//   PUMICE_MEMBER            the name of the class's own member

#define PUMICE_METHOD __host__ __device__ __forceinline__
#define PUMICE_PASTE(a, b) a##b
#define PUMICE_RAW(T) PUMICE_PASTE(T, _raw)

struct PUMICE_RAW(PUMICE_ONE) { unsigned short x; };
struct PUMICE_RAW(PUMICE_TWO) { unsigned short x, y; };

#define PUMICE_STEP(T, op, by)                                         \
  PUMICE_METHOD T &operator op() { return *this = *this + T(by); }     \
  PUMICE_METHOD T operator op(int) { T old = *this; op *this; return old; }

struct PUMICE_ONE {
  PUMICE_NATIVE PUMICE_MEMBER;

  PUMICE_ONE() = default;
  template <class T> requires(__is_arithmetic(T)) PUMICE_METHOD constexpr PUMICE_ONE(T x) : PUMICE_MEMBER(PUMICE_NATIVE(x)) {}
  PUMICE_METHOD constexpr PUMICE_ONE(PUMICE_RAW(PUMICE_ONE) raw) : PUMICE_MEMBER(__builtin_bit_cast(PUMICE_NATIVE, raw.x)) {}
  PUMICE_METHOD operator PUMICE_RAW(PUMICE_ONE)() const { return {__builtin_bit_cast(unsigned short, PUMICE_MEMBER)}; }
  PUMICE_METHOD constexpr operator float() const { return PUMICE_MEMBER; }

#define PUMICE_ARITHMETIC(op)                                                                                        \
  friend PUMICE_METHOD PUMICE_ONE operator op(PUMICE_ONE a, PUMICE_ONE b) { return a.PUMICE_MEMBER op b.PUMICE_MEMBER; } \
  PUMICE_METHOD PUMICE_ONE &operator op##=(PUMICE_ONE b) { return *this = *this op b; }
  PUMICE_ARITHMETIC(+) PUMICE_ARITHMETIC(-) PUMICE_ARITHMETIC(*) PUMICE_ARITHMETIC(/)
#undef PUMICE_ARITHMETIC
  PUMICE_STEP(PUMICE_ONE, ++, 1) PUMICE_STEP(PUMICE_ONE, --, -1)
  PUMICE_METHOD PUMICE_ONE operator+() const { return *this; }
  PUMICE_METHOD PUMICE_ONE operator-() const { return -PUMICE_MEMBER; }
};

struct alignas(4) PUMICE_TWO {
  PUMICE_ONE x, y;

  PUMICE_TWO() = default;
  PUMICE_METHOD constexpr PUMICE_TWO(PUMICE_ONE x, PUMICE_ONE y) : x(x), y(y) {}
  PUMICE_METHOD PUMICE_TWO(PUMICE_RAW(PUMICE_TWO) raw) { *this = __builtin_bit_cast(PUMICE_TWO, raw); }
  PUMICE_METHOD operator PUMICE_RAW(PUMICE_TWO)() const { return __builtin_bit_cast(PUMICE_RAW(PUMICE_TWO), *this); }

#define PUMICE_ARITHMETIC(op)                                                                                \
  friend PUMICE_METHOD PUMICE_TWO operator op(PUMICE_TWO a, PUMICE_TWO b) { return {a.x op b.x, a.y op b.y}; } \
  PUMICE_METHOD PUMICE_TWO &operator op##=(PUMICE_TWO b) { return *this = *this op b; }
  PUMICE_ARITHMETIC(+) PUMICE_ARITHMETIC(-) PUMICE_ARITHMETIC(*) PUMICE_ARITHMETIC(/)
#undef PUMICE_ARITHMETIC
#define PUMICE_ORDER(op) friend PUMICE_METHOD bool operator op(PUMICE_TWO a, PUMICE_TWO b) { return a.x op b.x && a.y op b.y; }
  PUMICE_ORDER(==) PUMICE_ORDER(<) PUMICE_ORDER(<=) PUMICE_ORDER(>) PUMICE_ORDER(>=)
#undef PUMICE_ORDER
  PUMICE_METHOD PUMICE_TWO operator+() const { return *this; }
  PUMICE_METHOD PUMICE_TWO operator-() const { return {-x, -y}; }
};

// Each of these macros defines a function of one number, and its twin for a pair.
#define PUMICE_OF_ONE(name, twin, value)                                                        \
  PUMICE_INLINE PUMICE_ONE name(PUMICE_ONE one) { PUMICE_WIDE a = one.PUMICE_MEMBER; return value; } \
  PUMICE_INLINE PUMICE_TWO twin(PUMICE_TWO a) { return {name(a.x), name(a.y)}; }
#define PUMICE_OF_TWO(name, twin, value)                                      \
  PUMICE_INLINE PUMICE_ONE name(PUMICE_ONE a, PUMICE_ONE b) { return value; } \
  PUMICE_INLINE PUMICE_TWO twin(PUMICE_TWO a, PUMICE_TWO b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define PUMICE_OF_THREE(name, twin, value)                                                  \
  PUMICE_INLINE PUMICE_ONE name(PUMICE_ONE a, PUMICE_ONE b, PUMICE_ONE c) { return value; } \
  PUMICE_INLINE PUMICE_TWO twin(PUMICE_TWO a, PUMICE_TWO b, PUMICE_TWO c) { return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }
#define PUMICE_COMPARISON(name, value)                                                                                \
  PUMICE_INLINE bool __h##name(PUMICE_ONE a, PUMICE_ONE b) { return value; }                                          \
  PUMICE_INLINE PUMICE_TWO __h##name##2(PUMICE_TWO a, PUMICE_TWO b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
  PUMICE_INLINE bool __hb##name##2(PUMICE_TWO a, PUMICE_TWO b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }

PUMICE_INLINE bool __hisnan(PUMICE_ONE a) { return a != a; }
PUMICE_INLINE bool __hisinf(PUMICE_ONE a) { return __builtin_isinf(float(a)); }
PUMICE_INLINE PUMICE_TWO __hisnan2(PUMICE_TWO a) { return {__hisnan(a.x), __hisnan(a.y)}; }
PUMICE_INLINE PUMICE_TWO __hisinf2(PUMICE_TWO a) { return {__hisinf(a.x), __hisinf(a.y)}; }
PUMICE_COMPARISON(eq, a == b) PUMICE_COMPARISON(equ, !(a < b || a > b))
PUMICE_COMPARISON(ne, a != b) PUMICE_COMPARISON(neu, a != b)
PUMICE_COMPARISON(lt, a < b) PUMICE_COMPARISON(ltu, !(a >= b))
PUMICE_COMPARISON(le, a <= b) PUMICE_COMPARISON(leu, !(a > b))
PUMICE_COMPARISON(gt, a > b) PUMICE_COMPARISON(gtu, !(a <= b))
PUMICE_COMPARISON(ge, a >= b) PUMICE_COMPARISON(geu, !(a < b))

PUMICE_INLINE PUMICE_ONE __pumice_saturate(PUMICE_ONE a) { return float(a) < 0 ? PUMICE_ONE(0) : float(a) > 1 ? PUMICE_ONE(1) : a; }

// The suffix _rn keeps an operation from being fused with another.
#define PUMICE_OPERATION(name, op)                                                   \
  PUMICE_OF_TWO(name, name##2, a op b)                                               \
  PUMICE_OF_TWO(name##_sat, name##2_sat, __pumice_saturate(a op b))                  \
  PUMICE_OF_TWO(name##_rn, name##2_rn, ({ _Pragma("clang fp contract(off)") a.PUMICE_MEMBER op b.PUMICE_MEMBER; }))
PUMICE_OPERATION(__hadd, +) PUMICE_OPERATION(__hsub, -) PUMICE_OPERATION(__hmul, *)
PUMICE_OF_TWO(__hdiv, __h2div, a / b)
PUMICE_OF_TWO(__hmax, __hmax2, __hisnan(b) || a > b ? a : b)
PUMICE_OF_TWO(__hmin, __hmin2, __hisnan(b) || a <= b ? a : b)
PUMICE_OF_TWO(__hmax_nan, __hmax2_nan, __hisnan(a) || a > b ? a : b)
PUMICE_OF_TWO(__hmin_nan, __hmin2_nan, __hisnan(a) || a <= b ? a : b)
PUMICE_OF_THREE(__hfma, __hfma2, __builtin_elementwise_fma(PUMICE_WIDE(a.PUMICE_MEMBER), PUMICE_WIDE(b.PUMICE_MEMBER), PUMICE_WIDE(c.PUMICE_MEMBER)))
PUMICE_OF_THREE(__hfma_sat, __hfma2_sat, __pumice_saturate(__hfma(a, b, c)))

PUMICE_OF_ONE(__hneg, __hneg2, -a)
PUMICE_OF_ONE(__habs, __habs2, __builtin_elementwise_abs(a))
PUMICE_OF_ONE(hrcp, h2rcp, 1 / a)
#define PUMICE_EXPANDED(name) PUMICE_OF_ONE(h##name, h2##name, __builtin_elementwise_##name(a))
PUMICE_EXPANDED(ceil) PUMICE_EXPANDED(floor) PUMICE_EXPANDED(trunc) PUMICE_EXPANDED(rint) PUMICE_EXPANDED(sqrt)
// These are worked out in float: ROCm 5's library gives NaN for the sine of any half.
#define PUMICE_WIDENED(name) PUMICE_OF_ONE(h##name, h2##name, name##f(a))
PUMICE_WIDENED(exp) PUMICE_WIDENED(exp2) PUMICE_WIDENED(exp10) PUMICE_WIDENED(log) PUMICE_WIDENED(log2) PUMICE_WIDENED(log10)
PUMICE_WIDENED(sin) PUMICE_WIDENED(cos) PUMICE_WIDENED(rsqrt)

PUMICE_INLINE float __low2float(PUMICE_TWO a) { return a.x; }
PUMICE_INLINE float __high2float(PUMICE_TWO a) { return a.y; }
PUMICE_INLINE PUMICE_TWO __lowhigh2highlow(PUMICE_TWO a) { return {a.y, a.x}; }

// Only some GPUs have atomics for these types.
PUMICE_INLINE PUMICE_TWO unsafeAtomicAdd(PUMICE_TWO *p, PUMICE_TWO value) {
  unsigned *word = reinterpret_cast<unsigned *>(p), seen = __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT), old;
  do {
    old = seen;
    seen = atomicCAS(word, old, __builtin_bit_cast(unsigned, __builtin_bit_cast(PUMICE_TWO, old) + value));
  } while (seen != old);
  return __builtin_bit_cast(PUMICE_TWO, old);
}
PUMICE_INLINE PUMICE_ONE unsafeAtomicAdd(PUMICE_ONE *p, PUMICE_ONE value) {
  return __hip_atomic_fetch_add(&p->PUMICE_MEMBER, value.PUMICE_MEMBER, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

#undef PUMICE_ONE
#undef PUMICE_TWO
#undef PUMICE_NATIVE
#undef PUMICE_WIDE
#undef PUMICE_MEMBER
