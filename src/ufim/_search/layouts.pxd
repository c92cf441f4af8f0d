# Choose a node's layout, and fill it from a list of entries. node.pxd describes the layouts.
#
# Set the node's layout and columns, and call `allocate_layout`. Then call `clear_rows` and
# `place_entries` for each range of rows.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport bsearch, qsort
from libc.string cimport memcpy, memset

from ufim._base.runtime cimport Buffer, prefetch, reserve
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, EntryList, Occurrence, forget_moments, pad, padded
from ufim._search cimport native_tuning as tuning
from ufim._search.node cimport BITS, DENSE, SPARSE, Node, NodeLayout
from ufim._search.reporter cimport compare_items


cdef inline NodeLayout cheapest_layout(
    const Node* node, double n_rows, double n_entries
) noexcept nogil:
    """Return the layout in which building the node and screening its pairs takes fewest cycles.

    Its numbers of columns must be set, and whether it is certain. Columns are not chosen if they
    would be large and take more memory than sparse rows.
    """
    cdef double n_columns = node.n_columns, n_tail = node.n_tail
    cdef double n_pairs = n_tail * (n_columns - n_tail / 2)
    cdef double density = n_entries / max(n_rows * n_columns, 1.0)
    cdef double sparse = (
        tuning.CYCLES_PER_SPARSE_PRODUCT * n_pairs * n_rows * density**2
        + tuning.CYCLES_TO_PLACE_AN_ENTRY * n_entries
        + tuning.CYCLES_TO_START_A_SPARSE_COLUMN * n_columns
    )
    cdef double column_bytes = n_rows / 8 if node.is_certain else n_rows * sizeof(double)
    cdef double n_bytes = n_columns * column_bytes
    cdef double to_start = tuning.CYCLES_TO_START_A_DENSE_PAIR
    cdef double speed = tuning.UNCACHED_BYTES_PER_CYCLE
    if node.is_certain:
        to_start, speed = tuning.CYCLES_TO_START_A_PAIR_OF_BITS, tuning.BYTES_OF_BITS_PER_CYCLE
    elif n_bytes < tuning.CACHE_BYTES:
        speed = tuning.CACHED_BYTES_PER_CYCLE
    cdef double columnar = n_pairs * (to_start + column_bytes / speed)
    columnar += n_bytes / tuning.BYTES_CLEARED_PER_CYCLE
    cdef double sparse_bytes = tuning.BYTES_PER_SPARSE_ENTRY * n_entries
    if columnar > sparse or (n_bytes > tuning.ALWAYS_AFFORDABLE_BYTES and n_bytes > sparse_bytes):
        return SPARSE
    return BITS if node.is_certain else DENSE


cdef inline int allocate_sparse(Node* node, Py_ssize_t n_entries) except -1 nogil:
    """Lay a sparse node's values, slots, occurrences and column_of_slot in one buffer."""
    cdef Py_ssize_t c, n_cells = padded(node.n + n_entries) + PAD  # rows are read in chunks
    cdef Py_ssize_t n_values = 0 if node.is_certain else n_cells
    cdef double* values = <double*>reserve(
        &node.memory.data,
        n_values * sizeof(double) + (n_cells + node.n_columns) * sizeof(int32_t)
        + n_entries * sizeof(Occurrence),
    )
    node.values = NULL if node.is_certain else values
    node.slots = <int32_t*>(values + n_values)
    cdef Occurrence* occurrences = <Occurrence*>(node.slots + n_cells)
    node.column_of_slot = <int32_t*>(occurrences + n_entries)
    node.n_slots = node.n_columns
    for c in range(node.n_columns):
        node.columns[c].data = occurrences
        node.columns[c].slot = node.column_of_slot[c] = <int32_t>c
        occurrences += node.columns[c].n_occurrences
    return 0


cdef inline int allocate_layout(
    Node* node, const double* weights, Py_ssize_t n_rows, Py_ssize_t n_entries
) except -1 nogil:
    """Make room for the node's rows, and in a layout of columns write weights[n_rows].

    Its layout and its columns must be set, and in a sparse layout each column's n_occurrences. In a
    certain node, each column's mean must be its count, and it then needs no measuring.
    """
    cdef Py_ssize_t c, n_words = (n_rows + 63) // 64
    for c in range(node.n_columns):
        node.columns[c].stats.variance = node.columns[c].third = 0
        if not node.is_certain:
            forget_moments(&node.columns[c])
    node.n, node.single_precision, node.sibling_means.n = n_rows, False, 0
    if node.layout == SPARSE:
        return allocate_sparse(node, n_entries)
    if node.layout == BITS:
        node.n = n_words if n_words < PAD else padded(n_words)
    cdef uint64_t* cells = <uint64_t*>reserve(&node.memory.data, 8 * stride(node) * node.n_columns)
    for c in range(node.n_columns):
        node.columns[c].data = cells + c * stride(node)
    node.weights = reserve(&node.memory.weights, 8 * (node.n + PAD))
    if node.layout == BITS:
        set_first_bits(<uint64_t*>node.weights, node.n, n_rows)
    else:
        pad(<double*>memcpy(node.weights, weights, n_rows * sizeof(double)), n_rows)
    return 0


cdef inline Py_ssize_t stride(const Node* node) noexcept nogil:
    """Return how many doubles or words, of 8 bytes each, lie between the starts of two columns."""
    return node.n if node.layout == BITS else padded(node.n)


cdef inline void set_first_bits(uint64_t* words, Py_ssize_t n_words, Py_ssize_t n) noexcept nogil:
    """Set the first n bits of words[n_words], and clear the others."""
    cdef Py_ssize_t i
    for i in range(n_words):
        words[i] = ~<uint64_t>0 if i < n // 64 else 0
    if n % 64:
        words[n // 64] = (<uint64_t>1 << n % 64) - 1


cdef inline void clear_rows(Node* node, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Zero these rows of every column, and the padding. `start` is a multiple of 512."""
    cdef Py_ssize_t c
    if node.layout == BITS:
        start, stop = start // 64, (stop + 63) // 64
    if node.layout == SPARSE:
        return
    if start == 0 and padded(stop) >= node.n:  # all at once, which is quicker for a small node
        memset(node.memory.data.data, 0, 8 * stride(node) * node.n_columns)
        return
    for c in range(node.n_columns):
        memset(<uint64_t*>node.columns[c].data + start, 0, 8 * (padded(stop) - start))


cdef inline int reserve_entries(Buffer* buffer, Py_ssize_t n, EntryList* entries) except -1 nogil:
    """Lay a list in the buffer, with room for n entries and for the kernels to run past them."""
    n += 2 * PAD
    entries.values = <double*>reserve(buffer, n * (sizeof(double) + 2 * sizeof(int32_t)))
    entries.slots = <int32_t*>(entries.values + n)
    entries.rows = entries.slots + n
    return 0


cdef inline void sort_long_row(
    int32_t* slots, const double* values, Py_ssize_t n, int32_t* to_slots, double* to_values
) noexcept nogil:
    """Do what the kernel `sort_row` does, in n log n steps instead of n^2."""
    cdef Py_ssize_t i
    memcpy(to_slots, slots, n * sizeof(int32_t))
    qsort(to_slots, n, sizeof(int32_t), compare_items)
    for i in range(n):
        place = <int32_t*>bsearch(&slots[i], to_slots, n, sizeof(int32_t), compare_items)
        to_values[place - to_slots] = values[i]


cdef inline int sort_rows(EntryList* entries, Buffer* scratch) except -1 nogil:
    """Sort each row of a list from `reserve_entries` by slot.

    The list's slots and values then lie in `scratch`.
    """
    cdef Py_ssize_t stop, start = 0
    cdef EntryList result
    reserve_entries(scratch, entries.n, &result)
    while start < entries.n:
        stop = start + 1
        while stop < entries.n and entries.rows[stop] == entries.rows[start]:
            stop += 1
        sort_row = kernels.sort_row
        if stop - start > tuning.LONGEST_SHORT_ROW:
            sort_row = sort_long_row
        sort_row(
            entries.slots + start, entries.values + start, stop - start, result.slots + start,
            result.values + start,
        )
        start = stop
    entries.slots, entries.values = result.slots, result.values
    return 0


cdef inline void place_entries(
    Node* node, EntryList entries, const double* weights, Py_ssize_t n_placed, Py_ssize_t* cursors
) noexcept nogil:
    """Write whole rows of entries, which follow n_placed earlier entries, into the node.

    An entry's slot is its column's index. For a sparse layout each row must be sorted; and
    `cursors`, which is updated, has each column's number of occurrences so far.
    """
    cdef const Column* columns = node.columns
    cdef Py_ssize_t e, row, cell, header = 0, previous_row = -1
    cdef int32_t slot
    if node.layout == DENSE:
        for e in range(entries.n):
            (<double*>columns[entries.slots[e]].data)[entries.rows[e]] = entries.values[e]
    elif node.layout == BITS:
        for e in range(entries.n):
            row = entries.rows[e]
            (<uint64_t*>columns[entries.slots[e]].data)[row >> 6] |= <uint64_t>1 << (row & 63)
    else:
        for e in range(entries.n):
            slot = entries.slots[min(e + tuning.FETCHED_AHEAD, entries.n - 1)]
            prefetch(<Occurrence*>columns[slot].data + cursors[slot])
            row, slot = entries.rows[e], entries.slots[e]
            cell = n_placed + e + row + 1
            # A new row's header is the cell before its first entry. This finds it with no branch.
            header += (cell - 1 - header) & -<Py_ssize_t>(row != previous_row)
            previous_row = row
            node.slots[header] = <int32_t>(cell - header)
            node.slots[cell] = slot
            if not node.is_certain:
                node.values[header] = weights[row]
                node.values[cell] = entries.values[e]
            (<Occurrence*>columns[slot].data)[cursors[slot]] = Occurrence(
                <uint32_t>header, <uint32_t>cell
            )
            cursors[slot] += 1


cdef inline void index_slots(Node* node) noexcept nogil:
    """Bring column_of_slot up to date, after columns have been removed from a sparse node."""
    cdef Py_ssize_t c
    memset(node.column_of_slot, -1, node.n_slots * sizeof(int32_t))
    for c in range(node.n_columns):
        node.column_of_slot[node.columns[c].slot] = <int32_t>c
