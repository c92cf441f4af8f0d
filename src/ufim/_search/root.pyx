"""The two passes over a database's entries that make the root, the node that a search starts from.

`WeightedRows` adds up each item's column, so that the caller can choose the items. `Root.fill`
then writes their entries into the node. Both take a range of rows, so that threads can share them;
roots.py directs that.
"""

import numpy as np

from ufim._data.entries import DenseEntries

from libc.float cimport DBL_MIN

from ufim._base.runtime cimport ThreadFlags, WorkMeter, count_work, meter_watching, reserve
from ufim._base.tolerances cimport with_margin
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    PAD, Column, ColumnSums, EntryList, Values, forget_moments, from_row,
)
from ufim._search cimport native_tuning as tuning
from ufim._search.layouts cimport (
    allocate_layout, cheapest_layout, clear_rows, place_entries, reserve_entries, sort_rows,
)
from ufim._search.node cimport DENSE, SPARSE, PairBounds, RivalSpan, free_node, new_node
from ufim._search.pairs cimport bound_pairs, covers, screen_pays
from ufim._search.workspace cimport Workspace, release_workspace

PIVOTS_IN_A_BLOCK = tuning.MOST_PIVOTS
COLUMN_SUMS = np.dtype([("mean", "d"), ("squares", "d"), ("count", "p"), ("n_certain", "p")])


cdef class WeightedRows:
    """The transactions that may hold all of `required`, weighted by the probability that they do.

    n_possible rows have a weight above 0. Dense entries keep the others too, unless they are most.
    """

    def __init__(self, transactions, required):
        entries, weights = transactions.entries, transactions.existence
        self.n_items, self.is_dense = len(transactions.items), isinstance(entries, DenseEntries)
        self.is_unweighted = len(required) == 0 and weights is None
        if len(required) or weights is None:
            product = entries.product(required, self.n_items)
            weights = product if weights is None else product * weights
        self.n_possible = np.count_nonzero(weights > 0)
        self.is_certain = np.count_nonzero(weights == 1) == self.n_possible
        kept = slice(None)
        if self.n_possible < entries.n_rows * (0.5 if self.is_dense else 1):
            kept = np.flatnonzero(weights)
            if self.is_dense:  # sparse rows need no copy, since they can be skipped
                entries = entries.take(kept)
        self.weights = np.concatenate([weights[kept], np.zeros(PAD)])
        self.entries, self.n_rows = entries, len(self.weights) - PAD
        if self.is_dense:
            self.columns = entries.columns.view(np.uint8)
            self.single_precision = entries.columns.dtype == np.float32
        else:
            indptr, self.indices, self.data = entries
            self.starts, self.stops = indptr[:entries.n_rows][kept], indptr[1:][kept]

    def add_up_columns(self, Py_ssize_t start, Py_ssize_t stop, ThreadFlags flags):
        """Return each item's ColumnSums over dense rows. `start` is a multiple of PAD."""
        cdef ColumnSums[::1] sums = np.zeros(self.n_items, COLUMN_SUMS)
        cdef WorkMeter meter = meter_watching(flags)
        cdef Py_ssize_t item, n
        cdef Values values
        with nogil:
            while start < stop:
                n = min(<Py_ssize_t>tuning.DENSE_ROWS_ADDED_AT_ONCE, stop - start)
                for item in range(self.n_items):
                    values = Values(&self.columns[item, 0], self.single_precision)
                    kernels.add_up(&self.weights[start], from_row(values, start), n, &sums[item])
                    count_work(&meter, n)
                start += n
        return sums.base

    def add_up_rows(self, Py_ssize_t start, Py_ssize_t stop, ThreadFlags flags):
        """Return each item's ColumnSums over sparse rows, but for the squares."""
        cdef ColumnSums[::1] sums = np.zeros(self.n_items, COLUMN_SUMS)
        cdef WorkMeter meter = meter_watching(flags)
        cdef Py_ssize_t step = tuning.SPARSE_ROWS_ADDED_AT_ONCE if self.is_unweighted else 1
        cdef Py_ssize_t e, first, last
        cdef ColumnSums* total
        with nogil:
            while start < stop:
                first, last = self.starts[start], self.stops[min(start + step, stop) - 1]
                for e in range(first, last):
                    total = &sums[self.indices[e]]
                    total.n_certain += self.data[e] == 1
                    total.mean += self.weights[start] * self.data[e]
                    total.count += 1
                count_work(&meter, tuning.CYCLES_PER_ENTRY * (last - first))
                start += step
        return sums.base


cdef class SharedNode:
    def __dealloc__(self):
        free_node(self.node)


cdef class _Scratch:
    """The working memory of one call, which is freed when the call ends."""
    cdef Workspace workspace

    def __dealloc__(self):
        release_workspace(&self.workspace)


cdef class Root(SharedNode):
    """A node with a column for each item of `order`, of which the first n_tail are its tail.

    `sums` are those of `WeightedRows` over all rows, for the same items. For items, folded and
    spans, see node.pxd. The columns of dense entries are borrowed. Sparse entries must be written
    with `fill`.
    """

    def __init__(self, WeightedRows rows, order, Py_ssize_t n_tail, sums, items, folded, spans):
        cdef Node* node = new_node()
        self.node, self.rows, self.n_rows, self.spans = node, rows, rows.n_rows, spans
        if spans is not None:
            node.spans = <const RivalSpan*>&self.spans[0, 0]
        self.itemset = np.concatenate([items, folded, [0]], dtype=np.int32)  # so never empty
        node.items, node.n_items = &self.itemset[0], len(items)
        node.folded, node.n_folded = node.items + node.n_items, len(folded)

        self.n_columns = node.n_columns = len(order)
        self.n_tail = node.n_tail = n_tail
        self.column_of_item = np.full(rows.n_items, -1, np.int32)
        node.columns = <Column*>reserve(&node.memory.columns, node.n_columns * sizeof(Column))
        cdef const ColumnSums[::1] totals = sums
        cdef const int32_t[::1] item_of_column = order
        cdef Py_ssize_t c, n_entries = sums["count"].sum()
        for c in range(node.n_columns):
            self.column_of_item[item_of_column[c]] = <int32_t>c
            node.columns[c].item, node.columns[c].n_occurrences = item_of_column[c], totals[c].count
            node.columns[c].stats.mean = totals[c].mean
            forget_moments(&node.columns[c])
            if rows.is_dense:
                node.columns[c].data = <void*>&rows.columns[item_of_column[c], 0]

        self.has_certain_items = np.array_equal(sums["count"], sums["n_certain"])
        if rows.is_dense:
            node.layout, node.n, node.weights = DENSE, rows.n_rows, <void*>&rows.weights[0]
            node.single_precision = rows.single_precision
            self._set_norms(sums["squares"])
        else:
            node.is_certain = self.has_certain_items and rows.is_certain
            node.layout = cheapest_layout(node, rows.n_rows, n_entries)
            allocate_layout(node, &rows.weights[0], rows.n_rows, n_entries)
        self.is_dense = node.layout == DENSE

    def _set_norms(self, squares):
        """Give the pair screen each column's norm, from its sum of weight * x * x."""
        # A sum may have lost its rounding, and on each row a term that underflowed.
        self.norms = np.sqrt((squares + self.n_rows * DBL_MIN) / with_margin(1, self.n_rows))
        self.by_norm = np.argsort(np.negative(self.norms)).astype(np.int32)
        if len(squares):
            self.node.norms, self.node.by_norm = &self.norms[0], &self.by_norm[0]

    def needs_pair_bounds(self, double floor, bint witnesses):
        """Return whether the pair screen pays here, and any bounds that were set do not suffice."""
        return screen_pays(self.node) and not covers(&self.node.own_bounds, 0, floor, witnesses)

    def bound_pairs(self, pivots, rows, double floor, bint witnesses, ThreadFlags flags):
        """Return the pair screen's bounds for a range of pivots, summed over a range of rows."""
        cdef Py_ssize_t n_columns = self.node.n_columns if witnesses else pivots.stop
        cdef double[:, ::1] means = np.empty((len(pivots), n_columns))
        cdef PairBounds bounds = PairBounds(
            &means[0, 0], pivots.start, pivots.stop, n_columns, floor, witnesses
        )
        cdef Py_ssize_t start = rows.start, stop = rows.stop
        cdef _Scratch scratch = _Scratch()
        cdef WorkMeter meter = meter_watching(flags)
        with nogil:
            bound_pairs(self.node, start, stop, &bounds, &scratch.workspace, &meter)
        return means.base

    def set_pair_bounds(self, double[:, ::1] means, double floor, bint witnesses):
        """Keep the bounds for all pivots. No search may be running."""
        self.pair_bounds = means.base
        self.node.own_bounds = PairBounds(
            &means[0, 0], 0, means.shape[0], means.shape[1], floor, witnesses
        )

    def fill(self, rows, earlier_counts, ThreadFlags flags):
        """Write a range of rows into the node. It must start at a multiple of 512.

        earlier_counts has each column's number of entries in the rows before.
        """
        cdef Py_ssize_t[::1] cursors = np.append(earlier_counts, 0).astype(np.intp)
        cdef Py_ssize_t start = rows.start, stop = rows.stop, cleared = start
        cdef Py_ssize_t n_placed = earlier_counts.sum()
        cdef _Scratch scratch = _Scratch()
        cdef WorkMeter meter = meter_watching(flags)
        cdef EntryList staged
        cdef Py_ssize_t room = tuning.ENTRIES_STAGED_AT_ONCE + self.n_columns
        with nogil:
            while start < stop and self.n_columns:
                if start == cleared:  # only a run of rows, which then stays in the cache
                    cleared = min(start + tuning.ROWS_FILLED_AT_ONCE, stop)
                    clear_rows(self.node, start, cleared)
                reserve_entries(&scratch.workspace.entries, room, &staged)
                start = stage_entries(self, start, cleared, &meter, &staged)
                if self.node.layout == SPARSE:
                    sort_rows(&staged, &scratch.workspace.vector)
                place_entries(self.node, staged, &self.rows.weights[0], n_placed, &cursors[0])
                n_placed += staged.n


cdef inline Py_ssize_t stage_entries(
    Root root, Py_ssize_t row, Py_ssize_t stop, WorkMeter* meter, EntryList* staged
) except -1 nogil:
    """List the entries that have a column, for some rows from `row` on. Return the next row."""
    cdef Py_ssize_t e, first, last, n = 0
    cdef int32_t slot
    while row < stop and n < tuning.ENTRIES_STAGED_AT_ONCE:
        first, last = root.rows.starts[row], root.rows.stops[row]
        for e in range(first, last):
            slot = staged.slots[n] = root.column_of_item[root.rows.indices[e]]
            staged.rows[n], staged.values[n] = <int32_t>row, root.rows.data[e]
            n += slot >= 0
        count_work(meter, tuning.CYCLES_PER_ENTRY * (last - first))
        row += 1
    staged.n = n
    return row
