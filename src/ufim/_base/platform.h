/* What differs between processors, compilers and operating systems. */
#ifndef UFIM_PLATFORM_H
#define UFIM_PLATFORM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
/* Results only. A subnormal float32 in the data is an ordinary double, and must not read as 0. */
#define UFIM_FLUSH_DENORMALS 0x8000u
#define ufim_float_mode() _mm_getcsr()
#define ufim_set_float_mode(mode) _mm_setcsr(mode)
#else
#define UFIM_FLUSH_DENORMALS 0u
#define ufim_float_mode() 0u
#define ufim_set_float_mode(mode) ((void)(mode))
#endif

/* Write an aligned cache line straight to memory, which spares reading what it replaces. */
#if defined(__x86_64__) || defined(_M_X64)
static __inline void ufim_stream_line(void *to, const void *from) {
    for (int i = 0; i < 16; i += 4)
        _mm_stream_ps((float *)to + i, _mm_loadu_ps((const float *)from + i));
}
#define ufim_end_streaming() _mm_sfence()
#else
#define ufim_stream_line(to, from) ((void)memcpy(to, from, 64))
#define ufim_end_streaming() ((void)0)
#endif

#if defined(__x86_64__) && defined(__GNUC__)
#define ufim_has_avx2() \
    (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && \
     __builtin_cpu_supports("bmi2"))
#define ufim_has_avx512() \
    (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") && \
     __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vpopcntdq"))
#elif defined(_M_X64)
#include <intrin.h>
static __inline int ufim_has_avx2(void) {
    const int fma_and_xsave = 1 << 12 | 1 << 27, avx2_and_bmi2 = 1 << 5 | 1 << 8;
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    return (basic[2] & fma_and_xsave) == fma_and_xsave && (_xgetbv(0) & 6) == 6 &&
           (extended[1] & avx2_and_bmi2) == avx2_and_bmi2;
}
static __inline int ufim_has_avx512(void) { /* asked only where there is AVX2 */
    const unsigned f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31, vpopcntdq = 1u << 14;
    const unsigned saved_registers = 0xe6;
    int extended[4];
    __cpuidex(extended, 7, 0);
    return (_xgetbv(0) & saved_registers) == saved_registers &&
           (extended[1] & f_dq_bw_vl) == f_dq_bw_vl && (extended[2] & vpopcntdq);
}
#else
#define ufim_has_avx2() 0
#define ufim_has_avx512() 0
#endif

#ifdef __GNUC__
#define ufim_prefetch(address) __builtin_prefetch(address)
#define ufim_read_flag(flag) __atomic_load_n(flag, __ATOMIC_RELAXED)
#define ufim_write_flag(flag, value) __atomic_store_n(flag, value, __ATOMIC_RELAXED)
#else
#include <intrin.h>
#ifdef _M_X64
#define ufim_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define ufim_prefetch(address) ((void)0)
#endif
#define ufim_read_flag(flag) (*(volatile const int *)(flag))
#define ufim_write_flag(flag, value) (*(volatile int *)(flag) = (value))
#endif

#ifdef __linux__
#include <sys/mman.h>
#define ufim_prefer_huge_pages(start, size) ((void)madvise(start, size, MADV_HUGEPAGE))
#define ufim_give_back_pages(start, size) ((void)madvise(start, size, MADV_DONTNEED))
#else
#define ufim_prefer_huge_pages(start, size) ((void)0)
#define ufim_give_back_pages(start, size) ((void)0)
#endif

/* Buffers are larger than asked for, which would hide small overruns from AddressSanitizer. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define ufim_fence(start, used, size) \
    (ASAN_POISON_MEMORY_REGION(start, size), ASAN_UNPOISON_MEMORY_REGION(start, used))
#else
#define ufim_fence(start, used, size) ((void)0)
#endif

#endif
