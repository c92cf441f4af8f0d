# Loops over sparse rows. Rows are short and uneven, so these work in fixed chunks that run past
# a row's end: that costs less than a mispredicted branch.

cdef enum:
    COMPARED_AT_ONCE = 16


cdef void gather_rows(
    const Occurrence* occurrences, Py_ssize_t n_rows, const int32_t* slots, const double* values,
    bint whole, EntryList* gathered, double* weights,
) noexcept nogil:
    """Copy the row of each of occurrences[n_rows] to `gathered`, and write weights[n_rows].

    `slots` and `values` are a sparse node's. A row is copied whole, or else only up to the
    occurrence. Its new weight is its old one times the occurrence's value. `gathered` needs room
    for PAD more entries. Where all is certain, `values` is NULL, and neither values nor weights are
    written.
    """
    cdef int32_t* to_slots = gathered.slots
    cdef int32_t* to_rows = gathered.rows
    cdef double* to_values = gathered.values
    cdef Py_ssize_t row, first, length, done, n = 0
    cdef Occurrence occurrence, ahead
    cdef int k
    for row in range(n_rows):
        ahead = occurrences[min(row + tuning.SPARSE_ROWS_FETCHED_AHEAD, n_rows - 1)]
        prefetch(slots + ahead.header)
        occurrence = occurrences[row]
        if values != NULL:
            prefetch(values + ahead.header)
            prefetch(values + ahead.header + PAD)
            weights[row] = values[occurrence.header] * values[occurrence.entry]
        first = <Py_ssize_t>occurrence.header + 1
        length = slots[occurrence.header] if whole else occurrence.entry - first
        done = 0
        while True:
            memcpy(to_slots + n + done, slots + first + done, PAD * sizeof(int32_t))
            if values != NULL:
                memcpy(to_values + n + done, values + first + done, PAD * sizeof(double))
            for k in range(PAD):
                to_rows[n + done + k] = <int32_t>row
            done += PAD
            if done >= length:
                break
        n += length
    gathered.n = n


cdef void sort_row(
    int32_t* slots, const double* values, Py_ssize_t n, int32_t* to_slots, double* to_values
) noexcept nogil:
    """Write a row's n entries to to_slots and to_values, in the order of their distinct slots.

    An entry's place is the number of smaller slots. That takes n^2 comparisons but no branch, so
    it suits short rows. It reads up to COMPARED_AT_ONCE slots past the row.
    """
    cdef int32_t[COMPARED_AT_ONCE] chunk, places
    cdef Py_ssize_t i, start = 0
    cdef int k
    while start < n:
        for k in range(COMPARED_AT_ONCE):
            chunk[k] = slots[start + k]
            places[k] = 0
        for i in range(n):
            for k in range(COMPARED_AT_ONCE):
                places[k] += slots[i] < chunk[k]
        for i in range(min(n - start, COMPARED_AT_ONCE)):
            to_slots[places[i]] = slots[start + i]
            to_values[places[i]] = values[start + i]
        start += COMPARED_AT_ONCE


cdef Py_ssize_t list_heavy(
    const double* tally, Py_ssize_t n, double floor, double* heavy
) noexcept nogil:
    """List in `heavy` the slots whose tally[n] is above the floor, and return how many they are.

    The slots are written as doubles. Both arrays have PAD to spare.
    """
    cdef double[PAD] first
    cdef Py_ssize_t i, n_heavy = 0
    for i in range(PAD):
        first[i] = i
    cdef vec slots = load(first)
    for i in range(n_vectors(n)):
        n_heavy += store_where(heavy + n_heavy, slots, load(tally + i * LANES) - floor)
        slots += <double>LANES
    return n_heavy
