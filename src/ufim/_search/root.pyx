"""From a database's CSR arrays to the node that a search starts from.

Both passes take a range of rows, so that threads can share them.
"""

import numpy as np

from libc.stdlib cimport qsort

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport Column, EntryList
from ufim._base.runtime cimport (
    Buffer, ThreadFlags, WorkMeter, begin_work, count_work, release, reserve,
)
from ufim._search.node cimport (
    DENSE, SPARSE, Node, Span, allocate_layout, cheapest_layout, clear_rows, new_node,
    place_entries, set_weights,
)

cdef enum:
    CHUNK = 2048  # entries staged at a time, unless one row is longer
    CLEARED_AT_ONCE = 4096  # rows
    LONGEST_SHORT_ROW = 400
    OVERREAD = 16

cdef packed struct Total:
    double mean
    int32_t count
    int32_t n_certain

cdef struct Entry:
    int32_t slot
    double value

TOTAL = np.dtype([("mean", np.float64), ("count", np.int32), ("n_certain", np.int32)])


cdef class Rows:
    """The transactions that may hold some items, weighted by the probability that they do."""

    def __init__(self, transactions, const int32_t[::1] required, ThreadFlags flags):
        self.indptr, self.indices, self.data = transactions.entries.sparse()
        self.n_items = len(transactions.items)
        self.n_rows = transactions.entries.n_rows
        cdef const double[::1] existence = transactions.existence
        self.selected = None
        if required.shape[0] == 0 and existence is None:
            self.weights = np.ones(self.n_rows)
            return
        is_required = np.zeros(self.n_items, np.uint8)
        is_required[required] = True
        cdef const unsigned char[::1] mask = is_required
        cdef int64_t[::1] selected = np.empty(self.n_rows, np.int64)
        cdef double[::1] weights = np.empty(self.n_rows)
        cdef Py_ssize_t row, e, n_held, n_selected = 0
        cdef double weight
        cdef WorkMeter meter = start_meter(flags)
        with nogil:
            for row in range(self.n_rows):
                weight, n_held = 1 if existence is None else existence[row], 0
                for e in range(self.indptr[row], self.indptr[row + 1]):
                    if mask[self.indices[e]]:
                        weight *= self.data[e]
                        n_held += 1
                selected[n_selected], weights[n_selected] = row, weight
                n_selected += n_held == required.shape[0] and weight > 0
                count_work(&meter, 2 * (self.indptr[row + 1] - self.indptr[row]))
        self.n_rows = n_selected
        self.selected, self.weights = selected[:n_selected], weights[:n_selected]

    def tally(self, Py_ssize_t start, Py_ssize_t stop, ThreadFlags flags):
        """Each item's rough expected support, entries and certain entries in these rows."""
        result = np.zeros(self.n_items, TOTAL)
        cdef Total[::1] totals = result
        cdef Py_ssize_t row, first, last, e
        cdef Total* total
        cdef double weight
        cdef WorkMeter meter = start_meter(flags)
        cdef Py_ssize_t step = 1 if self.selected is not None else 1024  # unweighted rows run on
        with nogil:
            row = start
            while row < stop:
                first = self.indptr[self.original(row)]
                last = self.indptr[self.original(min(row + step, stop) - 1) + 1]
                weight = self.weights[row]
                for e in range(first, last):
                    total = &totals[self.indices[e]]
                    total.mean += weight * self.data[e]
                    total.count += 1
                    total.n_certain += self.data[e] == 1
                count_work(&meter, 4 * (last - first))
                row += step
        return result


cdef WorkMeter start_meter(ThreadFlags flags) noexcept:
    cdef WorkMeter meter
    begin_work(&meter, False)
    meter.stop = &flags.stop
    return meter


cdef int by_slot(const void* a, const void* b) noexcept nogil:
    return (<const Entry*>a).slot - (<const Entry*>b).slot


cdef int sort_row(
    int32_t* slots, double* values, Py_ssize_t n, int32_t* to_slots, double* to_values,
    Buffer* scratch,
) except -1 nogil:
    if n <= LONGEST_SHORT_ROW:
        kernels.sort_row(slots, values, n, to_slots, to_values)
        return 0
    cdef Entry* entries = <Entry*>reserve(scratch, n * sizeof(Entry))
    cdef Py_ssize_t i
    for i in range(n):
        entries[i] = Entry(slots[i], values[i])
    qsort(entries, n, sizeof(Entry), by_slot)
    for i in range(n):
        to_slots[i], to_values[i] = entries[i].slot, entries[i].value
    return 0


cdef class Root(SharedNode):
    """Columns for `order`, whose first n_tail items may be added; `fill` then writes the rows.

    means and counts are those of `Rows.tally`, summed over all rows, for the same items.
    """

    def __init__(
        self, Rows rows, const int32_t[::1] order, Py_ssize_t n_tail, const double[::1] means,
        const int64_t[::1] counts, bint certain, const int32_t[::1] items,
        const int32_t[::1] folded, const int32_t[:, ::1] spans,
    ):
        cdef Py_ssize_t c, n_entries = 0
        cdef Node* node = new_node()
        self.node = node
        self.rows, self.spans = rows, spans
        node.spans = NULL
        if spans is not None:
            node.spans = <const Span*>&spans[0, 0]
        self.column_of_item = np.full(rows.n_items, -1, np.int32)
        node.n_items, node.n_folded = items.shape[0], folded.shape[0]
        node.items = <int32_t*>reserve(&node.item_memory, 4 * (node.n_items + node.n_folded))
        node.folded = node.items + node.n_items
        for c in range(node.n_items):
            node.items[c] = items[c]
        for c in range(node.n_folded):
            node.folded[c] = folded[c]
        node.n_columns, node.n_tail = order.shape[0], n_tail
        node.columns = <Column*>reserve(&node.column_memory, node.n_columns * sizeof(Column))
        for c in range(node.n_columns):
            self.column_of_item[order[c]] = <int32_t>c
            node.columns[c].item = order[c]
            node.columns[c].stats.mean = means[c]
            node.columns[c].n_occurrences = counts[c]
            n_entries += counts[c]
        if rows.selected is not None:
            certain = certain and np.all(np.equal(rows.weights, 1))
        node.layout = cheapest_layout(rows.n_rows, n_entries, node.n_columns, n_tail, certain)
        allocate_layout(node, rows.n_rows, n_entries)

    @property
    def n_tail(self):
        return self.node.n_tail

    @property
    def is_dense(self):
        return self.node.layout == DENSE

    def fill(self, Py_ssize_t start, Py_ssize_t stop, earlier_counts, ThreadFlags flags):
        """start is a multiple of 512; earlier_counts has each column's entries before it."""
        cdef Py_ssize_t[::1] cursors = np.append(earlier_counts, 0).astype(np.intp)
        cdef Py_ssize_t n_placed = earlier_counts.sum()
        cdef Buffer staging = Buffer(NULL, NULL, 0, 0), scratch = Buffer(NULL, NULL, 0, 0)
        cdef WorkMeter meter = start_meter(flags)
        cdef Rows rows = self.rows
        if start == stop or self.node.n_columns == 0:
            return
        try:
            with nogil:
                set_weights(self.node, &rows.weights[0], start, stop)
                while start < stop:
                    clear_rows(self.node, start, min(start + CLEARED_AT_ONCE, stop))
                    n_placed += fill_rows(
                        self.node, rows, &self.column_of_item[0], start,
                        min(start + CLEARED_AT_ONCE, stop), n_placed, &cursors[0], &staging,
                        &scratch, &meter,
                    )
                    start += CLEARED_AT_ONCE
        finally:
            release(&staging)
            release(&scratch)


cdef Py_ssize_t fill_rows(
    Node* node, Rows rows, const int32_t* column_of_item, Py_ssize_t row, Py_ssize_t stop,
    Py_ssize_t n_placed, Py_ssize_t* cursors, Buffer* staging, Buffer* scratch, WorkMeter* meter,
) except -1 nogil:
    """Return how many entries were placed."""
    cdef Py_ssize_t capacity = CHUNK + node.n_columns + OVERREAD
    cdef Py_ssize_t e, n, original, n_before = n_placed
    cdef EntryList staged, ordered
    cdef int32_t slot
    staged.values = <double*>reserve(staging, capacity * (2 * sizeof(double) + 3 * sizeof(int32_t)))
    ordered.values = staged.values + capacity
    staged.slots = <int32_t*>(ordered.values + capacity)
    ordered.slots = staged.slots + capacity
    ordered.rows = staged.rows = ordered.slots + capacity
    while row < stop:
        n = 0
        while row < stop and n < CHUNK:
            original, staged.n = rows.original(row), n
            for e in range(rows.indptr[original], rows.indptr[original + 1]):
                slot = column_of_item[rows.indices[e]]
                staged.slots[n], staged.rows[n], staged.values[n] = slot, <int32_t>row, rows.data[e]
                n += slot >= 0
            if node.layout == SPARSE:
                e = staged.n
                sort_row(
                    staged.slots + e, staged.values + e, n - e, ordered.slots + e,
                    ordered.values + e, scratch,
                )
            count_work(meter, 10 * (rows.indptr[original + 1] - rows.indptr[original]))
            row += 1
        ordered.n = staged.n = n
        place_entries(
            node, ordered if node.layout == SPARSE else staged, &rows.weights[0], n_placed, cursors
        )
        n_placed += n
    return n_placed - n_before
