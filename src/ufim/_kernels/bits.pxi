# Loops over columns of bits, for nodes in which everything is certain. A column is a set of rows:
# n_words words, with row j in bit j % 64 of word j // 64.
#
# The first half counts and packs such sets. The second, `tabulate`, serves _search/lattice.pxd.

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

cdef enum:
    PATTERN_BITS = 16  # the most columns in a pattern, which says which of them a row holds
    TRANSPOSED_WORDS = 8  # of each column at a time: one vector's worth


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
    const uint64_t** factors, Py_ssize_t n_factors, Py_ssize_t start, Py_ssize_t stop,
    uint64_t* rows,
) noexcept nogil:
    """Write the words from start to stop of the rows that all the factors hold."""
    cdef const uint64_t* factor = factors[0]
    cdef Py_ssize_t i, k
    for i in range(start, stop):
        rows[i] = factor[i]
    for k in range(1, n_factors):
        factor = factors[k]
        for i in range(start, stop):
            rows[i] &= factor[i]


cdef inline Py_ssize_t keep_possible_witnesses(
    const uint64_t* rows, Py_ssize_t n_words, const uint64_t** witnesses, Py_ssize_t n_witnesses,
    Py_ssize_t most_lost,
) noexcept nogil:
    """Keep the witnesses that lack at most most_lost rows in these words, and count them."""
    cdef Py_ssize_t k, n_kept = 0
    for k in range(n_witnesses):
        witnesses[n_kept] = witnesses[k]
        n_kept += count_lost(rows, witnesses[k], n_words, most_lost) <= most_lost
    return n_kept


cdef bint any_witness_holds(
    const uint64_t** factors, Py_ssize_t n_factors, const uint64_t** witnesses,
    Py_ssize_t n_witnesses, Py_ssize_t n_words, Py_ssize_t most_lost, uint64_t* rows,
) noexcept nogil:
    """Return whether some witness lacks at most most_lost of the rows that all factors hold.

    Factors and witnesses are columns of n_words. It overwrites the list of witnesses, and the
    scratch space rows[n_words]. Most witnesses fail in the first few words, so the rest are seldom
    read.
    """
    cdef Py_ssize_t k, n_seen = min(n_words, tuning.WORDS_OF_FIRST_LOOK)
    if n_seen == tuning.WORDS_OF_FIRST_LOOK:  # the usual case, with loops of fixed length
        intersect_all(factors, n_factors, 0, tuning.WORDS_OF_FIRST_LOOK, rows)
        n_witnesses = keep_possible_witnesses(
            rows, tuning.WORDS_OF_FIRST_LOOK, witnesses, n_witnesses, most_lost
        )
    else:
        intersect_all(factors, n_factors, 0, n_seen, rows)
        n_witnesses = keep_possible_witnesses(rows, n_seen, witnesses, n_witnesses, most_lost)
    if n_witnesses == 0 or n_seen == n_words:
        return n_witnesses > 0
    intersect_all(factors, n_factors, n_seen, n_words, rows)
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


cdef inline void swap_quadrants(uint64_t* words, int distance, uint64_t low) noexcept nogil:
    """Do one step of transposing the 16 x 16 bit matrices that lie side by side in the words."""
    cdef uint64_t difference
    cdef int pair, i, a, b
    for pair in range(PATTERN_BITS // 2):
        a = (pair // distance * 2 * distance + pair % distance) * TRANSPOSED_WORDS
        b = a + distance * TRANSPOSED_WORDS
        for i in range(TRANSPOSED_WORDS):
            difference = ((words[a + i] >> distance) ^ words[b + i]) & low
            words[a + i] ^= difference << distance
            words[b + i] ^= difference


cdef inline void count_patterns(
    const uint64_t* rows, const Column* columns, int width, Py_ssize_t start, Py_ssize_t n_words,
    uint32_t* counts,
) noexcept nogil:
    """Add 1 to counts[pattern] for each row in up to TRANSPOSED_WORDS words from `start` on.

    Transposing turns 16 columns of rows into rows of 16 bits. An absent row has the empty pattern.
    """
    cdef uint64_t[PATTERN_BITS * TRANSPOSED_WORDS] words
    cdef const uint64_t* column
    cdef uint64_t four_patterns
    cdef int c, i
    memset(words, 0, sizeof(words))
    for c in range(width):
        column = <const uint64_t*>columns[c].data + start
        for i in range(n_words):
            words[c * TRANSPOSED_WORDS + i] = column[i] & rows[start + i]
    swap_quadrants(words, 8, 0x00FF00FF00FF00FFULL)
    swap_quadrants(words, 4, 0x0F0F0F0F0F0F0F0FULL)
    swap_quadrants(words, 2, 0x3333333333333333ULL)
    swap_quadrants(words, 1, 0x5555555555555555ULL)
    for c in range(PATTERN_BITS):
        for i in range(n_words):
            four_patterns = words[c * TRANSPOSED_WORDS + i]
            counts[four_patterns & 0xFFFF] += 1
            counts[four_patterns >> 16 & 0xFFFF] += 1
            counts[four_patterns >> 32 & 0xFFFF] += 1
            counts[four_patterns >> 48] += 1


cdef inline void add_upper_half(uint32_t* counts, Py_ssize_t half) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(half):
        counts[i] += counts[half + i]


cdef Py_ssize_t sum_supersets(
    uint32_t* counts, Py_ssize_t first, int width, uint32_t least, uint32_t* frequent
) noexcept nogil:
    """Add to each of the 2^width cells from `first` on the cells of its supersets.

    That turns counts of patterns into supports. It lists the frequent patterns and returns how many
    they are. A half in which no pattern can be frequent is left unfinished, with cells under
    `least`.
    """
    cdef uint32_t* cells = counts + first
    cdef uint32_t n_rows = 0
    cdef Py_ssize_t i, half = 1 << (width - 1), n_frequent = 0
    if width == 4:  # the last four columns at once, in loops of fixed length
        add_upper_half(cells, 8)
        for i in range(2):
            add_upper_half(cells + 8 * i, 4)
        for i in range(4):
            add_upper_half(cells + 4 * i, 2)
        for i in range(8):
            add_upper_half(cells + 2 * i, 1)
        for i in range(16):
            frequent[n_frequent] = <uint32_t>(first + i)
            n_frequent += cells[i] >= least
        return n_frequent
    # Split on the last column: the upper half has the patterns that hold it.
    for i in range(half & -16):  # half is a multiple of 16, and this tells the compiler so
        n_rows += cells[half + i]
        cells[i] += cells[half + i]
    n_frequent = sum_supersets(counts, first, width - 1, least, frequent)
    if n_rows >= least:
        n_frequent += sum_supersets(counts, first + half, width - 1, least, frequent + n_frequent)
    return n_frequent


cdef Py_ssize_t tabulate(
    const uint64_t* rows, Py_ssize_t n_words, const Column* columns, int width, uint32_t least,
    uint32_t* supports, uint32_t* frequent,
) noexcept nogil:
    """Find the support of every subset of the first `width` columns, where width is 4 to 16.

    A subset is a bit pattern. It writes supports[2^width], lists the frequent patterns in ascending
    order in frequent[2^width], and returns how many those are. The first is the empty pattern,
    whose support is not given. That of an infrequent pattern is only known to be under `least`. It
    costs one step for each row, and up to width * 2^width for the table.
    """
    cdef Py_ssize_t n, start = 0
    memset(supports, 0, sizeof(uint32_t) << width)
    while start < n_words:
        n = min(n_words - start, <Py_ssize_t>TRANSPOSED_WORDS)
        count_patterns(rows, columns, width, start, n, supports)
        start += TRANSPOSED_WORDS
    return sum_supersets(supports, 0, width, least, frequent)
