# Search all subsets of up to PATTERN_BITS columns of bits in one table, for _search/lattice.pxd.
#
# A subset is a bit pattern, and has a cell in the table. Each row adds 1 to the cell of the columns
# that it holds. Then the table is split on its last column: the upper half is the table of the rows
# that hold it, and the sum of the halves is the table of all rows without that column. That goes
# on down to blocks of 16 cells, each of which is finished in a few vector operations.

cdef enum:
    TRANSPOSED_WORDS = 8  # of each column at a time: one vector's worth
    BLOCK = 1 << NARROWEST_LATTICE  # cells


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


cdef inline uint32_t reaching(const uint32_t* cells, const uint32_t* levels) noexcept nogil:
    """Return a bit for each of BLOCK cells that is at least its level."""
    cdef uint32_t bits = 0
    cdef int i
    for i in range(BLOCK):
        bits |= <uint32_t>(cells[i] >= levels[i]) << i
    return bits


cdef inline void list_unbeaten(
    Lattice* lattice, uint32_t first, uint32_t unbeaten, const uint32_t* to_beat
) noexcept nogil:
    """List those of a block's `unbeaten` patterns that no pattern of one more column beats.

    The blocks above it are finished or were skipped. A skipped cell may be too small, but it was
    skipped because a lower column loses nothing there, and that column then beats the pattern.
    """
    cdef const uint32_t* cells = lattice.cells + first
    cdef uint32_t[NARROWEST_LATTICE] lacking_column = [0x5555, 0x3333, 0x0F0F, 0x00FF]
    cdef uint32_t missing = ((1 << lattice.width) - BLOCK) & ~first
    cdef int column
    for column in range(NARROWEST_LATTICE):
        unbeaten &= ~(reaching(cells + (1 << column), to_beat) & lacking_column[column])
    while missing and unbeaten:
        unbeaten &= ~reaching(cells + (missing & ~(missing - 1)), to_beat)
        missing &= missing - 1
    while unbeaten:
        lattice.listed[lattice.n_listed] = first + popcount(~unbeaten & (unbeaten - 1))
        lattice.n_listed += 1
        unbeaten &= unbeaten - 1


cdef inline void finish_block(Lattice* lattice, uint32_t first, int n_folded) noexcept nogil:
    """Turn a block's counts into supports, and count or list its patterns."""
    cdef uint32_t* cells = lattice.cells + first
    cdef uint32_t[NARROWEST_LATTICE + 1] of_size = [0x0001, 0x0116, 0x1668, 0x6880, 0x8000]
    cdef uint32_t[BLOCK] least
    cdef int i, column, size = popcount(first) - n_folded
    for column in range(NARROWEST_LATTICE):
        for i in range(BLOCK):
            if not i >> column & 1:
                cells[i] += cells[i + (1 << column)]
    for i in range(BLOCK):
        least[i] = lattice.least
    cdef uint32_t frequent = reaching(cells, least)
    if lattice.target == FREQUENT:
        for i in range(NARROWEST_LATTICE + 1):
            lattice.n_families[n_folded][size + i] += popcount(frequent & of_size[i])
    else:
        list_unbeaten(lattice, first, frequent, cells if lattice.target == CLOSED else least)


cdef void search_cells(
    Lattice* lattice, uint32_t first, int width, uint32_t n_rows, int n_folded
) noexcept nogil:
    """Search the 2^width cells from `first` on, which hold n_rows, a frequent number."""
    cdef uint32_t* cells = lattice.cells + first
    cdef uint32_t n_upper, enough = n_rows if lattice.target == CLOSED else lattice.least
    cdef Py_ssize_t i, half
    while width > NARROWEST_LATTICE:
        width -= 1
        half = 1 << width
        # The lower half can be skipped if enough rows hold all the columns, or all hold the last.
        if cells[2 * half - 1] < enough:
            n_upper = 0
            for i in range(half & -BLOCK):  # which tells the compiler that there is no remainder
                n_upper += cells[half + i]
                cells[i] += cells[half + i]
            if n_upper < n_rows:
                if n_upper >= lattice.least:
                    search_cells(lattice, first + half, width, n_upper, n_folded)
                continue
        first += half
        cells += half
        n_folded += 1
    finish_block(lattice, first, n_folded)


cdef void search_lattice(
    Lattice* lattice, const uint64_t* rows, Py_ssize_t n_words, uint32_t n_rows,
    const Column* columns,
) noexcept nogil:
    """Count or list the wanted subsets of the first lattice.width columns, among these rows.

    It costs one step for each row, and at most width * 2^width for the table.
    """
    cdef Py_ssize_t n, start = 0
    memset(lattice.cells, 0, sizeof(uint32_t) << lattice.width)
    while start < n_words:
        n = min(n_words - start, <Py_ssize_t>TRANSPOSED_WORDS)
        count_patterns(rows, columns, lattice.width, start, n, lattice.cells)
        start += TRANSPOSED_WORDS
    lattice.cells[0] -= <uint32_t>(64 * n_words - n_rows)  # the absent rows
    search_cells(lattice, 0, lattice.width, n_rows, 0)
