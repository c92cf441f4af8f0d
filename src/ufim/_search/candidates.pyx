"""Make the vectors of given itemsets on the search's nodes, and reduce them to supports.

The itemsets are distinct rows of item codes, of which the shorter end in -1s. Within a row the
items follow the root's columns backwards. Rows with the same prefix stand together, before that
prefix itself. `_Walk` builds one node for each prefix of the current row, which holds the papers'
cached prefix vector, and only the items that later rows with that prefix need. Each subclass
reduces the vectors in its own way: to a verdict, to a sketch, or to a band.

A node drops the rows that cannot matter and packs certain ones into bits, so a vector here does not
say which rows its values belong to. What needs to know that uses _data/vectors.pyx.
"""

import numpy as np

from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    MAX_ORDER, Column, MomentSketch, Stats, Vector, forget_moments, from_row, padded,
)
from ufim._base.runtime cimport (
    Buffer, ThreadFlags, WorkMeter, begin_work, end_work, extend, release, reserve, count_work,
)
from ufim._base.tolerances cimport with_margin
from ufim._search.columns cimport multiply, project_columns
from ufim._search.node cimport DENSE, SPARSE, Node, free_node, new_node, read_column, values_of
from ufim._search.reporter cimport compare_items
from ufim._search.root cimport Root
from ufim._search.rows cimport project_rows
from ufim._search.workspace cimport Request, Workspace, release_workspace
from ufim._stats.band cimport Band, cutoff_for
from ufim._stats.criterion cimport EVERYTHING, FREQUENTNESS, Criterion, Want, may_flush_denormals
from ufim._stats.judge cimport Judge, full_band, is_frequent, release_judge
from ufim._stats.sketch cimport sketch_from_moments

cdef enum:
    # Only speed depends on these. They are estimates.
    TILE = 2048  # rows: fewer stay in the cache, and more need fewer walks
    COLUMNS_PER_LOOKUP = 32  # passing over so many columns costs as much as looking one up
    CYCLES_PER_CANDIDATE = 50  # which sets how often Ctrl-C is looked for


cdef class _Walk:
    """Calls `visit` for each row whose expected support may reach `request.floor`."""

    cdef Root root
    cdef const int32_t[:, ::1] rows
    cdef int64_t[::1] stamps  # by item: the next node keeps those that have the request's stamp
    cdef int32_t[::1] wanted  # the same items, as a list
    cdef Buffer few_columns  # for `keep_wanted`
    cdef ThreadFlags flags
    cdef Buffer path  # pointers to nodes: the root, and then one for each length of prefix
    cdef Py_ssize_t n_nodes
    cdef Request request
    cdef Workspace workspace
    cdef Judge judge

    def __init__(
        self, Root root not None, const int32_t[:, ::1] rows not None, Criterion criterion not None,
        ThreadFlags flags not None,
    ):
        self.root, self.rows, self.flags = root, rows, flags
        self.judge.threshold = criterion.threshold
        self.judge.meter.stop = &flags.stop
        self.stamps = np.zeros(root.rows.n_items + 1, np.int64)
        self.wanted = np.empty(root.node.n_columns + 1, np.int32)
        self.request = Request(
            extends=True, witnesses=False, measures=False, floor=DBL_MIN, witness_floor=0,
            is_last=False, stamps=&self.stamps[0], stamp=0,
        )
        extend(&self.path, rows.shape[1] * sizeof(Node*))
        while self.n_nodes < rows.shape[1]:
            (<Node**>self.path.data)[self.n_nodes] = new_node() if self.n_nodes else root.node
            self.n_nodes += 1

    def __dealloc__(self):
        cdef Py_ssize_t level
        for level in range(1, self.n_nodes):
            free_node((<Node**>self.path.data)[level])
        release(&self.path)
        release(&self.few_columns)
        release_workspace(&self.workspace)
        release_judge(&self.judge)

    cdef int visit(self, Py_ssize_t row, Vector vector, Column* column) except -1 nogil:
        """Reduce a row's vector. `column` has its moments, and a certain vector is empty."""
        return 0

    cdef int run(self) except -1:
        """Walk without the GIL, in the floating-point mode that the threshold allows."""
        with nogil:
            begin_work(&self.judge.meter, may_flush_denormals(&self.judge.threshold))
            try:
                self.walk()
            finally:
                end_work(&self.judge.meter)
        return 0

    cdef int walk(self) except -1 nogil:
        """For each row, rebuild the nodes past the prefix that it shares, and visit its vector."""
        cdef Node** path = <Node**>self.path.data
        cdef Py_ssize_t row, level, c, last
        cdef Column column
        cdef Vector vector
        for row in range(self.rows.shape[0]):
            last = self.last_of(row)
            level = self.shared_prefix(row, last)
            while level < last:
                level = self.descend(row, level)
            c = self.find(path[last], self.rows[row, last])
            if c >= 0:
                column = path[last].columns[c]
                read_column(path[last], &column, &self.workspace.vector, &vector)
                self.visit(row, vector, &column)
                count_work(&self.judge.meter, vector.n)
            count_work(&self.judge.meter, CYCLES_PER_CANDIDATE)
        return 0

    cdef inline Py_ssize_t last_of(self, Py_ssize_t row) noexcept nogil:
        """Return the place of a row's last item."""
        cdef Py_ssize_t last = self.rows.shape[1] - 1
        while last > 0 and self.rows[row, last] < 0:
            last -= 1
        return last

    cdef inline Py_ssize_t shared_prefix(self, Py_ssize_t row, Py_ssize_t limit) noexcept nogil:
        """Return how many first items a row has in common with the one before, up to a limit."""
        cdef Py_ssize_t level = 0
        while row and level < limit and self.rows[row, level] == self.rows[row - 1, level]:
            level += 1
        return level

    cdef inline Py_ssize_t find(self, const Node* node, int32_t item) noexcept nogil:
        """Return the item's column in a node, or -1. Columns keep the root's order."""
        cdef const int32_t* position = &self.root.column_of_item[0]
        cdef Py_ssize_t half, first = 0, n = node.n_columns
        if node == (<Node**>self.path.data)[0] or n == 0:
            return position[item] if n else -1
        while n > 1:
            half = n // 2
            first += half * (position[node.columns[first + half].item] <= position[item])
            n -= half
        return first if node.columns[first].item == item else -1

    cdef Py_ssize_t descend(self, Py_ssize_t row, Py_ssize_t level) except -1 nogil:
        """Build the next node of this row's path below `level`, and return that node's level.

        It serves the rows from this one up to `stop`, which all have the same item at `level`. If
        they have the next items in common too, the node takes those in as well, and skips levels.
        """
        cdef const Node* parent = (<Node**>self.path.data)[level]
        cdef Py_ssize_t depth = self.last_of(row), deepest = depth, stop = row + 1, shared
        while stop < self.rows.shape[0]:
            shared = self.shared_prefix(stop, min(depth, self.last_of(stop)))
            if shared <= level:
                break
            depth, deepest, stop = shared, max(deepest, self.last_of(stop)), stop + 1
        if parent.layout == SPARSE and parent.n_columns:  # which can only take one item at a time
            depth = level + 1
        cdef Node* child = (<Node**>self.path.data)[depth]
        cdef Py_ssize_t a = self.find(parent, self.rows[row, depth - 1])
        child.n_columns = 0
        if a < 0:
            return depth
        cdef Py_ssize_t n_wanted = self.stamp_items(row, stop, depth)
        cdef WorkMeter* meter = &self.judge.meter
        self.request.measures = self.request.is_last = depth == deepest
        if parent.layout == SPARSE:
            project_rows(parent, a, 0, &self.request, &self.workspace, meter, child)
            return depth

        # A copy of the parent stands in for it, with the skipped levels' items in its weights.
        cdef Node stand_in = parent[0]
        cdef Column pivot = parent.columns[a]
        cdef Py_ssize_t i, c
        cdef void* product = reserve(&self.workspace.vector, padded(parent.n) * sizeof(double))
        cdef Vector vector
        for i in range(level, depth - 1):
            c = self.find(parent, self.rows[row, i])
            if c < 0:
                return depth
            multiply(parent, stand_in.weights, c, product)
            count_work(meter, parent.n)
            stand_in.weights = product
            forget_moments(&pivot)
        if n_wanted * COLUMNS_PER_LOOKUP < a:
            a = self.keep_wanted(&stand_in, n_wanted, pivot)
        if self.request.measures and self.request.floor > DBL_MIN:  # the screen needs its mean
            read_column(&stand_in, &pivot, NULL, &vector)
        project_columns(
            &stand_in, a, pivot.stats.mean, &self.request, &self.workspace, meter, child
        )
        return depth

    cdef inline Py_ssize_t stamp_items(
        self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t level
    ) noexcept nogil:
        """Stamp the items that these rows have from `level` on, list them, and count them."""
        cdef Py_ssize_t row, i, n_wanted = 0
        cdef int32_t item
        self.request.stamp += 1
        for row in range(start, stop):
            for i in range(level, self.last_of(row) + 1):
                item = self.wanted[n_wanted] = self.rows[row, i]
                n_wanted += self.stamps[item] != self.request.stamp
                self.stamps[item] = self.request.stamp
        return n_wanted

    cdef Py_ssize_t keep_wanted(
        self, Node* node, Py_ssize_t n_wanted, Column pivot
    ) except -1 nogil:
        """Cut a stand-in down to the wanted columns and the pivot. Return the pivot's new place.

        Without this, each prefix in wide data would cost a pass over all of the columns.
        """
        cdef Column* columns = <Column*>reserve(&self.few_columns, (n_wanted + 1) * sizeof(Column))
        cdef Py_ssize_t i, n = 0
        for i in range(n_wanted):
            self.wanted[n] = <int32_t>self.find(node, self.wanted[i])
            n += self.wanted[n] >= 0
        qsort(&self.wanted[0], n, sizeof(int32_t), compare_items)
        for i in range(n):
            columns[i] = node.columns[self.wanted[i]]
        columns[n] = pivot
        node.columns, node.n_columns, node.n_tail = columns, n + 1, n + 1
        return n


cdef class _Verdicts(_Walk):
    """Writes each itemset's verdict to its row of `stats`."""

    cdef double[:, ::1] stats
    cdef Want want

    cdef int visit(self, Py_ssize_t row, Vector vector, Column* column) except -1 nogil:
        column.stats.frequentness = 0
        is_frequent(&self.judge, &vector, column, self.judge.threshold.min_count, self.want)
        memcpy(&self.stats[row, 0], &column.stats, sizeof(column.stats))
        return 0


cdef class _Sketches(_Walk):
    """Adds each itemset's sketch to its row of `sums`.

    Sketches add over transactions. So a dense root is walked once for each tile of them, and the
    tile stays in the cache meanwhile.
    """

    cdef double[:, ::1] sums
    cdef double[::1] lost  # what rounding has taken from each mean so far
    cdef int order
    cdef Buffer tile_columns

    def __dealloc__(self):
        release(&self.tile_columns)

    cdef int walk(self) except -1 nogil:
        cdef const Node* root = self.root.node
        if root.layout != DENSE or root.n_columns == 0:
            return _Walk.walk(self)
        cdef Node tile = root[0]
        cdef Py_ssize_t c, start = 0
        tile.columns = <Column*>reserve(&self.tile_columns, root.n_columns * sizeof(Column))
        (<Node**>self.path.data)[0] = &tile
        while start < root.n:
            tile.n = min(TILE, root.n - start)
            tile.weights = <double*>root.weights + start
            for c in range(root.n_columns):
                tile.columns[c] = root.columns[c]
                tile.columns[c].data = <void*>from_row(values_of(root, c), start).data
            _Walk.walk(self)
            start += TILE
        return 0

    cdef int visit(self, Py_ssize_t row, Vector vector, Column* column) except -1 nogil:
        cdef double* sums = &self.sums[row, 0]
        cdef MomentSketch sketch
        cdef int k
        sketch_from_moments(column, &sketch)
        if self.order > 1 and column.stats.variance > 0:
            kernels.refine_sketch(&vector, self.order, &sketch)
        for k in range(min(self.order, sketch.order)):
            sums[1 + k] += sketch.W[k]
            sums[1 + self.order + k] += sketch.U[k]
        cdef double addend = sketch.mean + self.lost[row], mean = sums[0] + addend  # Kahan's sum
        self.lost[row] = addend - (mean - sums[0])
        sums[0] = mean
        return 0


cdef class _MassFunctions(_Walk):
    """Writes each itemset's band to its row of `bands`."""

    cdef object bands

    cdef int visit(self, Py_ssize_t row, Vector vector, Column* column) except -1 nogil:
        cdef double certain = 1
        cdef Band band = Band(&certain, <Py_ssize_t>column.stats.mean, 1)
        if column.stats.variance > 0:
            full_band(&self.judge, &vector, cutoff_for(&self.judge.threshold), &band)
        with gil:
            self.bands[row, 0], self.bands[row, 1] = band.start, band.n
            self.bands[row, 2] = (<const char*>band.mass)[:band.n * sizeof(double)]
        return 0


def judge_candidates(Root root, rows, Criterion criterion, bint infrequent_too, ThreadFlags flags):
    """Return each row's stats. Without `infrequent_too`, an infrequent row's may be unfinished."""
    cdef _Verdicts walk = _Verdicts(root, rows, criterion, flags)
    walk.stats = stats = np.zeros((len(rows), sizeof(Stats) // sizeof(double)))
    walk.want = EVERYTHING if infrequent_too else FREQUENTNESS
    if not infrequent_too:
        walk.request.floor = with_margin(criterion.threshold.mean_floor, root.n_rows)
    walk.run()
    return stats


def sketch_candidates(Root root, rows, Criterion criterion, int order, ThreadFlags flags):
    """Return each row's sketch: its mean, W_1..W_order and U_1..U_order."""
    if not 1 <= order <= MAX_ORDER:
        raise ValueError(f"a sketch's order is from 1 to {MAX_ORDER}, not {order}")
    cdef _Sketches walk = _Sketches(root, rows, criterion, flags)
    walk.sums = sums = np.zeros((len(rows), 1 + 2 * order))
    walk.lost, walk.order = np.zeros(len(rows)), order
    walk.run()
    return sums


def band_candidates(Root root, rows, Criterion criterion, ThreadFlags flags):
    """Return for each row: start, n, and the bytes of n doubles. The i-th is P(S = start + i)."""
    cdef _MassFunctions walk = _MassFunctions(root, rows, criterion, flags)
    never_occurs = np.array([0, 1, np.ones(1).tobytes()], object)
    walk.bands = np.tile(never_occurs, (len(rows), 1))
    walk.run()
    return walk.bands
