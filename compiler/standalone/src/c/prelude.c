#include <float.h>
#include <math.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "NaN means unknown here: compile without -ffast-math and -ffinite-math-only"
#endif
#if DBL_MANT_DIG != 53 || FLT_EVAL_METHOD == 2 || FLT_EVAL_METHOD < 0
#error "double must be IEEE binary64 with no excess precision; on 32-bit x86 use -msse2 -mfpmath=sse"
#endif

#if defined(__GNUC__)
#define WAI_HELPER static inline __attribute__((unused))
#else
#define WAI_HELPER static inline
#endif

/* Integers wrap round. */
WAI_HELPER int64_t wai_add(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
WAI_HELPER int64_t wai_sub(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }
WAI_HELPER int64_t wai_mul(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }
WAI_HELPER int64_t wai_shl(int64_t a, int64_t by) { return (int64_t)((uint64_t)a << (by & 63)); }
WAI_HELPER int64_t wai_shr(int64_t a, int64_t by) { return (int64_t)((uint64_t)a >> (by & 63)); }
WAI_HELPER int64_t wai_sar(int64_t a, int64_t by) { return a < 0 ? ~(~a >> (by & 63)) : a >> (by & 63); }
WAI_HELPER int64_t wai_min(int64_t a, int64_t b) { return a < b ? a : b; }
WAI_HELPER int64_t wai_max(int64_t a, int64_t b) { return a < b ? b : a; }
WAI_HELPER bool wai_below(int64_t a, int64_t b) { return (uint64_t)a < (uint64_t)b; }

WAI_HELPER bool wai_add_overflows(int64_t a, int64_t b) {
    return ((a ^ wai_add(a, b)) & (b ^ wai_add(a, b))) < 0;
}

WAI_HELPER bool wai_sub_overflows(int64_t a, int64_t b) {
    return ((a ^ b) & (a ^ wai_sub(a, b))) < 0;
}

WAI_HELPER bool wai_mul_overflows(int64_t a, int64_t b) {
    if (a == 0 || (a == (int32_t)a && b == (int32_t)b)) return false;
    return a == -1 ? b == INT64_MIN : wai_mul(a, b) / a != b;
}

WAI_HELPER double wai_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Unlike fmin and fmax, these pass NaN on and put -0 below +0. */
WAI_HELPER double wai_fmin(double a, double b) {
    return a < b ? a : b < a ? b : a == b ? (signbit(a) ? a : b) : a + b;
}

WAI_HELPER double wai_fmax(double a, double b) {
    return a < b ? b : b < a ? a : a == b ? (signbit(a) ? b : a) : a + b;
}

/* False of a NaN, unlike != */
WAI_HELPER bool wai_differ(double a, double b) { return a < b || b < a; }

/* Volatile, so that no optimiser takes the two conversions to cancel. */
WAI_HELPER double wai_round_to_f32(double a) {
    volatile float narrow = (float)a;
    return (double)narrow;
}

/* Saturates, and gives 0 for NaN. */
WAI_HELPER int64_t wai_truncate(double a) {
    if (a >= 9223372036854775808.0) return INT64_MAX;
    if (a >= -9223372036854775808.0) return (int64_t)a;
    return a < 0 ? INT64_MIN : 0;
}
