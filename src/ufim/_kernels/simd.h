/* A vector of doubles as wide as the compiler's target, and the few operations on it that
   C has no operator for. Compilers without vector types (MSVC) get one lane. */
#ifndef UFIM_SIMD_H
#define UFIM_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef __AVX512F__
#include <immintrin.h>
#endif

#if defined(__GNUC__) && !defined(UFIM_ONE_LANE)

/* The kernels are specialised by constant arguments, which only works once inlined. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

#if defined(__AVX512F__)
#define UFIM_LANES 8
#define UFIM_IOTA {0, 1, 2, 3, 4, 5, 6, 7}
#elif defined(__AVX2__)
#define UFIM_LANES 4
#define UFIM_IOTA {0, 1, 2, 3}
#else
#define UFIM_LANES 2
#define UFIM_IOTA {0, 1}
#endif

typedef double ufim_vec __attribute__((vector_size(8 * UFIM_LANES)));
typedef int64_t ufim_mask __attribute__((vector_size(8 * UFIM_LANES)));

#define ufim_lane(v, i) ((v)[i])
#define ufim_assume(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define ufim_popcount(word) __builtin_popcountll(word)

static CYTHON_INLINE ufim_vec ufim_splat(double x) { return x - (ufim_vec){0}; }

static CYTHON_INLINE ufim_vec ufim_is_positive(ufim_vec v) {
    return (ufim_vec)((ufim_mask)(v > 0) & (ufim_mask)ufim_splat(1));
}

/* Lane i of the result is lane from[i] of a and b laid end to end. */
static CYTHON_INLINE ufim_vec ufim_pick(ufim_vec a, ufim_vec b, ufim_mask from) {
#ifdef __clang__
    ufim_vec picked = a;
    for (int i = 0; i < UFIM_LANES; i++)
        picked[i] = from[i] < UFIM_LANES ? a[from[i]] : b[from[i] - UFIM_LANES];
    return picked;
#else
    return __builtin_shuffle(a, b, from);
#endif
}

#define ufim_swap_lanes(v, distance) ufim_pick(v, v, (ufim_mask)UFIM_IOTA ^ (int64_t)(distance))
#define ufim_shift_in(v, x) ufim_pick(ufim_splat(x), v, (ufim_mask)UFIM_IOTA + (UFIM_LANES - 1))

#else

#define UFIM_LANES 1
typedef double ufim_vec;
#define ufim_lane(v, i) (v)
#define ufim_assume(condition) ((void)0)
#define ufim_splat(x) ((double)(x))
#define ufim_is_positive(v) ((double)((v) > 0))
#define ufim_swap_lanes(v, distance) (v)
#define ufim_shift_in(v, x) (x)

static CYTHON_INLINE int ufim_popcount(uint64_t word) {
    word -= (word >> 1) & 0x5555555555555555u;
    word = (word & 0x3333333333333333u) + ((word >> 2) & 0x3333333333333333u);
    return (int)((((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u) >> 56);
}

#endif

static CYTHON_INLINE ufim_vec ufim_load(const double *from) {
    ufim_vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

static CYTHON_INLINE void ufim_store(double *to, ufim_vec v) { memcpy(to, &v, sizeof v); }

/* Pack the lanes of v whose key is positive, and count them. May write a whole vector. */
static CYTHON_INLINE ptrdiff_t ufim_store_where(double *to, ufim_vec v, ufim_vec key) {
#if UFIM_LANES == 8
    __mmask8 kept = _mm512_cmp_pd_mask(key, _mm512_setzero_pd(), _CMP_GT_OQ);
    ufim_store(to, _mm512_mask_compress_pd(v, kept, v));
    return ufim_popcount(kept);
#else
    ptrdiff_t n = 0;
    for (int i = 0; i < UFIM_LANES; i++) {
        to[n] = ufim_lane(v, i);
        n += ufim_lane(key, i) > 0;
    }
    return n;
#endif
}

#endif
