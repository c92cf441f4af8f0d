/* Arithmetic operators on a vector register, for compilers that have none. Part of simd.h. */

struct ufim_vec {
    ufim_register lanes;
    ufim_vec() = default;
    CYTHON_INLINE ufim_vec(ufim_register given) : lanes(given) {}
    CYTHON_INLINE ufim_vec(double x) : lanes(ufim_broadcast(x)) {}
};

/* A product remembers its factors, so that adding it to something is one fused instruction. */
struct ufim_product : ufim_vec {
    ufim_register a, b;
    CYTHON_INLINE ufim_product(ufim_register a, ufim_register b)
        : ufim_vec(UFIM_ARITHMETIC(mul)(a, b)), a(a), b(b) {}
};

typedef const ufim_vec &ufim_operand;
typedef const ufim_product &ufim_factors;

UFIM_INLINE ufim_product operator*(ufim_operand x, ufim_operand y) { return {x.lanes, y.lanes}; }

UFIM_INLINE ufim_vec operator/(ufim_operand x, ufim_operand y) {
    return UFIM_ARITHMETIC(div)(x.lanes, y.lanes);
}

UFIM_INLINE ufim_vec operator+(ufim_operand x, ufim_operand y) {
    return UFIM_ARITHMETIC(add)(x.lanes, y.lanes);
}

UFIM_INLINE ufim_vec operator-(ufim_operand x, ufim_operand y) {
    return UFIM_ARITHMETIC(sub)(x.lanes, y.lanes);
}

UFIM_INLINE ufim_vec operator-(ufim_operand x) { return -0.0 - x; }

UFIM_INLINE ufim_vec operator+(ufim_factors x, ufim_operand y) {
    return ufim_fused(x.a, x.b, y.lanes);
}

UFIM_INLINE ufim_vec operator+(ufim_operand x, ufim_factors y) { return y + x; }

UFIM_INLINE ufim_vec operator+(ufim_factors x, ufim_factors y) { return x + ufim_operand(y); }
