"""The two passes over a database's entries that make the root, the node that a search starts from.

`WeightedRows` adds up each item's column, so that the caller can choose the items. `Root.fill`
then writes their entries into the node. Both take a range of rows, so that threads can share them;
roots.py directs that.
"""

import numpy as np

from ufim._data.entries import DenseEntries

from libc.float cimport DBL_MIN

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    PAD, Column, ColumnSums, EntryList, Values, forget_moments, from_row,
)
from ufim._base.runtime cimport (
    Buffer, ThreadFlags, WorkMeter, count_work, meter_watching, release, reserve,
)
from ufim._base.tolerances cimport with_margin
from ufim._search cimport native_tuning as tuning
from ufim._search.layouts cimport (
    allocate_layout, cheapest_layout, clear_rows, place_entries, sort_rows,
)
from ufim._search.node cimport DENSE, SPARSE, PairBounds, RivalSpan, free_node, new_node
from ufim._search.pairs cimport bound_pairs, screen_pays

# As ColumnSums, without the squares.
cdef packed struct EntrySums:
    double mean
    int32_t count
    int32_t n_certain

PIVOTS_IN_A_BLOCK = tuning.MOST_PIVOTS
ENTRY_SUMS = np.dtype([("mean", np.float64), ("count", np.int32), ("n_certain", np.int32)])
COLUMN_SUMS = np.dtype([(name, np.float64) for name in ("mean", "squares", "count", "n_certain")])


cdef class WeightedRows:
    """The transactions that may hold all of `required`, weighted by the probability that they do.

    n_possible rows have a weight above 0. Dense entries keep the others too, unless they are most.
    """

    def __init__(self, transactions, required):
        entries, weights = transactions.entries, transactions.existence
        self.n_items, self.is_dense = len(transactions.items), isinstance(entries, DenseEntries)
        if len(required) or weights is None:
            product = entries.product(required, self.n_items)
            weights = product if weights is None else product * weights
        self.n_possible = entries.n_rows
        if len(required) or transactions.existence is not None:
            self.n_possible = np.count_nonzero(weights)
        # Impossible rows are skipped in sparse entries. Dense ones are copied without them.
        self.selected = None
        if self.n_possible < entries.n_rows * (0.5 if self.is_dense else 1):
            possible = np.flatnonzero(weights)
            weights = weights[possible]
            if self.is_dense:
                entries = entries.take(possible)
            else:
                self.selected = possible.astype(np.int64, copy=False)
        self.entries, self.n_rows = entries, len(weights)
        self.weights = np.concatenate([weights, np.zeros(PAD)])
        self.is_unweighted = len(required) == 0 and transactions.existence is None
        if not self.is_dense:
            self.indptr, self.indices, self.data = entries

    @property
    def is_certain(self):
        """Whether all the weights are 0 or 1."""
        return self.is_unweighted or np.count_nonzero(np.equal(self.weights, 1)) == self.n_possible

    def add_up_columns(self, Py_ssize_t start, Py_ssize_t stop, ThreadFlags flags):
        """Return each item's ColumnSums over dense rows. `start` is a multiple of PAD."""
        result = np.zeros(self.n_items, COLUMN_SUMS)
        cdef ColumnSums[::1] sums = result
        cdef const unsigned char[:, ::1] columns = self.entries.columns.view(np.uint8)
        cdef bint single_precision = self.entries.columns.dtype == np.float32
        cdef WorkMeter meter = meter_watching(flags)
        cdef Py_ssize_t item, n
        with nogil:
            while start < stop:
                n = min(<Py_ssize_t>tuning.DENSE_ROWS_ADDED_AT_ONCE, stop - start)
                for item in range(self.n_items):
                    kernels.add_up(
                        &self.weights[start],
                        from_row(Values(&columns[item, 0], single_precision), start), n,
                        &sums[item],
                    )
                    count_work(&meter, n)
                start += n
        return result

    def add_up_rows(self, Py_ssize_t start, Py_ssize_t stop, ThreadFlags flags):
        """Return each item's EntrySums over sparse rows."""
        result = np.zeros(self.n_items, ENTRY_SUMS)
        cdef EntrySums[::1] totals = result
        cdef Py_ssize_t row, first, last, e
        cdef EntrySums* total
        cdef double weight
        cdef WorkMeter meter = meter_watching(flags)
        cdef Py_ssize_t step = tuning.SPARSE_ROWS_ADDED_AT_ONCE if self.is_unweighted else 1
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
                count_work(&meter, tuning.CYCLES_TO_ADD_AN_ENTRY * (last - first))
                row += step
        return result


cdef class SharedNode:
    def __dealloc__(self):
        free_node(self.node)


cdef class Root(SharedNode):
    """A node with a column for each item of `order`, of which the first n_tail are its tail.

    `means` and `counts` are the sums of `WeightedRows` over all rows, for the same items,
    and `certain` says that all their entries are 1. For items, folded and spans, see node.pxd. The
    columns of dense entries are borrowed. Sparse entries must be written with `fill`.
    """

    def __init__(
        self, WeightedRows rows, const int32_t[::1] order, Py_ssize_t n_tail,
        const double[::1] means, const int64_t[::1] counts, bint certain, const int32_t[::1] items,
        const int32_t[::1] folded, const int32_t[:, ::1] spans,
    ):
        cdef Py_ssize_t c, n_entries = 0
        cdef Node* node = new_node()
        self.node = node
        self.rows, self.spans = rows, spans
        if spans is not None:
            node.spans = <const RivalSpan*>&spans[0, 0]
        self.column_of_item = np.full(rows.n_items, -1, np.int32)
        node.n_items, node.n_folded = items.shape[0], folded.shape[0]
        node.items = <int32_t*>reserve(
            &node.memory.items, (node.n_items + node.n_folded) * sizeof(int32_t)
        )
        node.folded = node.items + node.n_items
        for c in range(node.n_items):
            node.items[c] = items[c]
        for c in range(node.n_folded):
            node.folded[c] = folded[c]
        self.n_columns = node.n_columns = order.shape[0]
        self.n_rows, self.n_tail, node.n_tail = rows.n_rows, n_tail, n_tail
        node.columns = <Column*>reserve(&node.memory.columns, node.n_columns * sizeof(Column))
        for c in range(node.n_columns):
            self.column_of_item[order[c]] = <int32_t>c
            node.columns[c].item = order[c]
            node.columns[c].stats.mean = means[c]
            node.columns[c].n_occurrences = counts[c]
            n_entries += counts[c]
        self.has_certain_items = certain
        if rows.is_dense:
            self.borrow_columns()
            return
        node.is_certain = certain = certain and rows.is_certain
        node.layout = cheapest_layout(rows.n_rows, n_entries, node.n_columns, n_tail, certain)
        allocate_layout(node, &rows.weights[0], rows.n_rows, n_entries)

    cdef borrow_columns(self):
        cdef Node* node = self.node
        cdef const unsigned char[:, ::1] columns = self.rows.entries.columns.view(np.uint8)
        cdef Py_ssize_t c
        node.layout, node.n, node.weights = DENSE, self.n_rows, <void*>&self.rows.weights[0]
        node.single_precision = self.rows.entries.columns.dtype == np.float32
        for c in range(node.n_columns):
            node.columns[c].data = <void*>&columns[node.columns[c].item, 0]
            forget_moments(&node.columns[c])

    @property
    def is_dense(self):
        return self.node.layout == DENSE

    def set_squares(self, squares):
        """Give the pair screen each column's sum of weight * x * x."""
        # A sum may have lost its rounding, and on each row a term that underflowed.
        lost = self.n_rows * DBL_MIN
        self.norms = np.sqrt((squares + lost) / with_margin(1, self.n_rows))
        self.by_norm = np.argsort(np.negative(self.norms)).astype(np.int32)
        if len(squares):
            self.node.norms, self.node.by_norm = &self.norms[0], &self.by_norm[0]

    def needs_pair_bounds(self, double floor, bint witnesses):
        """Return whether the pair screen pays here, and any bounds that were set do not suffice."""
        cdef const PairBounds* known = &self.node.own_bounds
        return screen_pays(self.node) and not (
            known.stop and known.floor <= floor and known.witnesses >= witnesses
        )

    def bound_pairs(self, pivots, rows, double floor, bint witnesses, ThreadFlags flags):
        """Return the pair screen's bounds for a range of pivots, summed over a range of rows."""
        cdef Py_ssize_t n_columns = self.node.n_columns if witnesses else pivots.stop
        result = np.empty((len(pivots), n_columns))
        cdef double[:, ::1] means = result
        cdef PairBounds bounds = PairBounds(
            &means[0, 0], pivots.start, pivots.stop, n_columns, floor, witnesses
        )
        cdef Py_ssize_t start = rows.start, stop = rows.stop
        cdef Buffer scratch = Buffer(NULL, NULL, 0, 0)
        cdef WorkMeter meter = meter_watching(flags)
        try:
            with nogil:
                bound_pairs(self.node, start, stop, &bounds, &scratch, &meter)
        finally:
            release(&scratch)
        return result

    def set_pair_bounds(self, double[:, ::1] means, double floor, bint witnesses):
        """Keep the bounds for all pivots. No search may be running."""
        self.pair_bounds = means.base
        self.node.own_bounds = PairBounds(
            &means[0, 0], 0, means.shape[0], means.shape[1], floor, witnesses
        )

    def fill(self, Py_ssize_t start, Py_ssize_t stop, earlier_counts, ThreadFlags flags):
        """Write the rows from start to stop into the node. `start` is a multiple of 512.

        earlier_counts has each column's number of entries in the rows before.
        """
        cdef Py_ssize_t[::1] cursors = np.append(earlier_counts, 0).astype(np.intp)
        cdef Py_ssize_t end, n_placed = earlier_counts.sum()
        cdef Buffer staging = Buffer(NULL, NULL, 0, 0), scratch = Buffer(NULL, NULL, 0, 0)
        cdef WorkMeter meter = meter_watching(flags)
        cdef WeightedRows rows = self.rows
        if start == stop or self.node.n_columns == 0:
            return
        try:
            with nogil:
                while start < stop:
                    end = min(start + tuning.ROWS_FILLED_AT_ONCE, stop)
                    clear_rows(self.node, start, end)
                    n_placed += fill_rows(
                        self.node, rows, &self.column_of_item[0], start, end, n_placed,
                        &cursors[0], &staging, &scratch, &meter,
                    )
                    start = end
        finally:
            release(&staging)
            release(&scratch)


cdef Py_ssize_t fill_rows(
    Node* node, WeightedRows rows, const int32_t* column_of_item, Py_ssize_t row, Py_ssize_t stop,
    Py_ssize_t n_placed, Py_ssize_t* cursors, Buffer* staging, Buffer* scratch, WorkMeter* meter,
) except -1 nogil:
    """Write the entries of the rows from `row` to `stop` that have a column. Return how many.

    They are staged a chunk at a time, and for a sparse node each row is sorted by column.
    """
    cdef Py_ssize_t capacity = tuning.ENTRIES_STAGED_AT_ONCE + node.n_columns
    cdef Py_ssize_t e, n, first, last, n_before = n_placed
    cdef double* values = <double*>reserve(staging, capacity * 2 * sizeof(double))
    cdef int32_t* slots = <int32_t*>(values + capacity)
    cdef int32_t* row_of = slots + capacity
    cdef EntryList staged
    cdef int32_t slot
    while row < stop:
        n = 0
        while row < stop and n < tuning.ENTRIES_STAGED_AT_ONCE:
            first, last = rows.indptr[rows.original(row)], rows.indptr[rows.original(row) + 1]
            for e in range(first, last):
                slot = column_of_item[rows.indices[e]]
                slots[n], row_of[n], values[n] = slot, <int32_t>row, rows.data[e]
                n += slot >= 0
            count_work(meter, tuning.CYCLES_TO_COPY_AN_ENTRY * (last - first))
            row += 1
        staged = EntryList(slots, row_of, values, n)
        if node.layout == SPARSE:
            sort_rows(&staged, scratch)
        place_entries(node, staged, &rows.weights[0], n_placed, cursors)
        n_placed += n
    return n_placed - n_before
