"""What the open-addressing tables of item codes have in common."""

from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef extern from *:
    """
    #if defined(__GNUC__)
    #define ufim_prefetch_slot(address) __builtin_prefetch(address)
    #else
    #define ufim_prefetch_slot(address) ((void)(address))
    #endif
    """
    void prefetch_slot "ufim_prefetch_slot"(const void* address) noexcept nogil


cdef inline uint64_t absorb(
    uint64_t state, const int32_t* codes, Py_ssize_t n_codes
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_codes):
        state = ((state << 23 | state >> 41) + <uint32_t>codes[i] + 1) * 0x9E3779B97F4A7C15ULL
    return state


cdef inline uint64_t finish(uint64_t state) noexcept nogil:
    # A product's low bits depend only on its factors' low bits, and they choose the slot.
    state = (state ^ state >> 32) * 0xD6E8FEB86659FD93ULL
    return state ^ state >> 32


cdef inline bint same_codes(const int32_t* a, const int32_t* b, Py_ssize_t n_codes) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_codes):
        if a[i] != b[i]:
            return False
    return True


# A slot is 0 when empty. Otherwise its high half is the hash's, which spares most
# comparisons of codes, and its low half is the entry's position plus one.

cdef inline uint64_t make_slot(uint64_t digest, Py_ssize_t position) noexcept nogil:
    return digest >> 32 << 32 | <uint64_t>(position + 1)


cdef inline bint may_hold(uint64_t slot, uint64_t digest) noexcept nogil:
    return (slot ^ digest) >> 32 == 0


cdef inline Py_ssize_t position_in(uint64_t slot) noexcept nogil:
    return <Py_ssize_t><uint32_t>slot - 1
