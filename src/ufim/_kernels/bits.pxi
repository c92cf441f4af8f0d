# Loops over columns of bits, for nodes in which everything is certain. A column is a set of rows:
# n_words words, with row j in bit j % 64 of word j // 64.

# extract_bits packs the bits of a word that a mask selects into its low end.
cdef extern from * nogil:
    """
    #if defined(__BMI2__) || (defined(_MSC_VER) && defined(__AVX2__))
    #include <immintrin.h>
    #define ufim_extract_bits(word, mask) _pext_u64(word, mask)
    #else
    static CYTHON_INLINE uint64_t ufim_extract_bits(uint64_t word, uint64_t mask) {
        uint64_t packed = 0;
        for (uint64_t to = 1; mask; mask &= mask - 1, to <<= 1)
            packed |= word & mask & (0 - mask) ? to : 0;
        return packed;
    }
    #endif
    """
    uint64_t extract_bits "ufim_extract_bits"(uint64_t word, uint64_t mask)


cdef inline Py_ssize_t intersect(
    const uint64_t* a, const uint64_t* b, Py_ssize_t n_words, uint64_t* common
) noexcept nogil:
    """Count the rows in both a[n_words] and b[n_words]. Write them to `common`, unless NULL."""
    cdef Py_ssize_t i
    cdef uint64_t count = 0
    for i in range(n_words):
        count += <uint64_t>popcount(a[i] & b[i])
        if common != NULL:
            common[i] = a[i] & b[i]
    return count


cdef inline Py_ssize_t count_lost(
    const uint64_t* rows, const uint64_t* column, Py_ssize_t n_words, Py_ssize_t most
) noexcept nogil:
    """Count the rows that the column lacks. It may stop as soon as the count is above `most`."""
    cdef Py_ssize_t i, start = 0, lost = 0
    while start + tuning.WORDS_BETWEEN_LOOKS <= n_words:
        for i in range(tuning.WORDS_BETWEEN_LOOKS):
            lost += popcount(rows[start + i] & ~column[start + i])
        if lost > most:
            return lost
        start += tuning.WORDS_BETWEEN_LOOKS
    for i in range(start, n_words):
        lost += popcount(rows[i] & ~column[i])
    return lost


cdef Py_ssize_t count_columns(
    const uint64_t* rows, Py_ssize_t n_words, Py_ssize_t n_rows, Py_ssize_t least,
    const Column* columns, Py_ssize_t n_columns, Column* kept,
) noexcept nogil:
    """Copy to `kept` the columns that hold at least `least` of the n_rows; return how many.

    Each gets its count as its mean. `kept` needs room for n_columns, and may be `columns`. It
    reads up to n_columns * n_words words.
    """
    cdef Py_ssize_t c, count, n_kept = 0
    for c in range(n_columns):
        count = n_rows - count_lost(rows, <const uint64_t*>columns[c].data, n_words, n_rows - least)
        kept[n_kept].stats.mean = count
        kept[n_kept].data, kept[n_kept].item = columns[c].data, columns[c].item
        n_kept += count >= least
    for c in range(n_kept):
        kept[c].stats.variance = kept[c].third = 0
    return n_kept


cdef inline void intersect_all(
    const uint64_t** factors, Py_ssize_t n_factors, Py_ssize_t n_words, uint64_t* rows
) noexcept nogil:
    """Write the first n_words of the rows that all the factors hold."""
    cdef const uint64_t* factor
    cdef Py_ssize_t i, k
    memcpy(rows, factors[0], n_words * sizeof(uint64_t))
    for k in range(1, n_factors):
        factor = factors[k]
        for i in range(n_words):
            rows[i] &= factor[i]


cdef bint any_witness_holds(
    const uint64_t** factors, Py_ssize_t n_factors, const uint64_t** witnesses,
    Py_ssize_t n_witnesses, Py_ssize_t n_words, Py_ssize_t most_lost, uint64_t* rows,
) noexcept nogil:
    """Return whether some witness lacks at most most_lost of the rows that all factors hold.

    Factors and witnesses are columns of n_words. It overwrites the list of witnesses, and the
    scratch space rows[n_words]. Most witnesses fail in the first few words, so the rest are seldom
    read.
    """
    cdef Py_ssize_t k, n_kept = 0, n_first = tuning.WORDS_OF_FIRST_LOOK
    if n_words > n_first:
        intersect_all(factors, n_factors, n_first, rows)
        for k in range(n_witnesses):
            witnesses[n_kept] = witnesses[k]
            n_kept += count_lost(rows, witnesses[k], n_first, most_lost) <= most_lost
        n_witnesses = n_kept
    if n_witnesses:
        intersect_all(factors, n_factors, n_words, rows)
    for k in range(n_witnesses):
        if count_lost(rows, witnesses[k], n_words, most_lost) <= most_lost:
            return True
    return False


cdef void compact_bits(
    const uint64_t* column, const uint64_t* rows, Py_ssize_t n_words, uint64_t* packed
) noexcept nogil:
    """Write the column's bits at the given rows to `packed`, without gaps.

    It reads n_words of each, and may write one word past the last bit.
    """
    cdef uint64_t bits, word = 0
    cdef Py_ssize_t i, filled = 0, end
    for i in range(n_words):
        bits = extract_bits(column[i], rows[i])
        end = filled + popcount(rows[i])
        word |= bits << filled
        packed[0] = word
        packed += end >> 6
        # Two shifts, because one of 64 places would be undefined.
        word = (bits >> 1) >> (63 - filled) if end >= 64 else word
        filled = end & 63
    packed[0] = word
