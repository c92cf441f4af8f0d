# The pair screen: upper bounds on the means of all pairs of a dense node's columns.
#
# Measuring pivots one by one would read every column once for each of them, in doubles. Here a
# block of pivots meets the columns in one matrix product, a tile of rows at a time, in short
# integers that are rounded up (_kernels/pairs.pxi). A pair whose bound is under the floor is surely
# infrequent, and is never measured.
#
# A root of scores also knows each column's norm. By Cauchy-Schwarz, a pair's mean is at most the
# product of its norms, so many pairs are left out of the matrix product too.

from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memset

from ufim._base.runtime cimport Buffer, WorkMeter, count_work, reserve
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport COLUMNS_AT_ONCE, PAIR_TILE, SCALE, SHORTS_PAD, Values, from_row
from ufim._search cimport native_tuning as tuning
from ufim._search.native_tuning cimport MOST_PIVOTS
from ufim._search.node cimport DENSE, Node, PairBounds, values_of

# COLUMNS_AT_ONCE columns, and the run of the block's pivots that they are multiplied with.
cdef struct ColumnGroup:
    int32_t columns[COLUMNS_AT_ONCE]  # the last group is filled up with repeats
    Py_ssize_t first_pivot
    Py_ssize_t n_pivots
    double* dots


cdef inline bint screen_pays(const Node* node) noexcept nogil:
    return (
        node.layout == DENSE and node.n_tail >= tuning.SHORTEST_SCREENED_TAIL
        and node.n >= tuning.FEWEST_SCREENED_ROWS
    )


cdef inline double norm_of(const Node* node, Py_ssize_t c) noexcept nogil:
    return node.norms[c] if node.norms != NULL else INFINITY


cdef inline Values tile_of(const Node* node, Py_ssize_t c, Py_ssize_t row) noexcept nogil:
    return from_row(values_of(node, c), row)


cdef inline Py_ssize_t list_by_norm(
    const Node* node, Py_ssize_t start, Py_ssize_t stop, int32_t* listed
) noexcept nogil:
    """List the columns from start to stop, the largest norms first where those are known."""
    cdef Py_ssize_t i, c, n = 0
    for i in range(node.n_columns):
        c = node.by_norm[i] if node.norms != NULL else i
        listed[n] = <int32_t>c
        n += start <= c < stop
    return n


cdef inline Py_ssize_t group_columns(
    const Node* node, const PairBounds* bounds, const int32_t* pivots, int32_t* columns,
    ColumnGroup* groups,
) noexcept nogil:
    """Put the columns in groups, each with the run of `pivots` that it must meet. Count the groups.

    `columns` is scratch space. A group that would meet no pivot is left out.
    """
    cdef Py_ssize_t n_columns = list_by_norm(node, 0, bounds.n_columns, columns)
    cdef Py_ssize_t i, start = 0, n_groups = 0, n_hopeful = bounds.stop - bounds.first
    cdef Py_ssize_t first, stop, lowest
    cdef double floor = bounds.floor * (1 - SCREENING_SLACK)
    cdef int k
    while start < n_columns:
        # Both lists fall by norm, so a pivot that fails here fails with all later columns.
        while n_hopeful and (
            norm_of(node, pivots[n_hopeful - 1]) * norm_of(node, columns[start]) < floor
        ):
            n_hopeful -= 1
        first, stop, lowest = 0, n_hopeful, n_columns
        for k in range(COLUMNS_AT_ONCE):
            i = groups[n_groups].columns[k] = columns[min(start + k, n_columns - 1)]
            lowest = min(lowest, i)
        # Without witnesses, a pivot meets only the columns before it.
        while not bounds.witnesses and first < stop and pivots[first] <= lowest:
            first += 1
        while not bounds.witnesses and first < stop and pivots[stop - 1] <= lowest:
            stop -= 1
        groups[n_groups].first_pivot, groups[n_groups].n_pivots = first, stop - first
        n_groups += first < stop
        start += COLUMNS_AT_ONCE
    return n_groups


cdef inline int bound_pairs(
    const Node* node, Py_ssize_t start_row, Py_ssize_t stop_row, PairBounds* bounds,
    Buffer* scratch, WorkMeter* meter,
) except -1 nogil:
    """Write bounds.means for the block of pivots that `bounds` names, over these rows only.

    A block has at most MOST_PIVOTS. The results for separate ranges of rows can be added.
    """
    cdef int32_t[MOST_PIVOTS + 1] pivots
    cdef Py_ssize_t n_pivots = list_by_norm(node, bounds.first, bounds.stop, pivots)
    cdef Py_ssize_t most_groups = bounds.n_columns // COLUMNS_AT_ONCE + 1
    # The kernel takes pivots in twos, so each run of them has room for one more.
    cdef Py_ssize_t n_shorts = (n_pivots + 1 + COLUMNS_AT_ONCE) * PAIR_TILE
    cdef Py_ssize_t n_dots = most_groups * (n_pivots + 1) * COLUMNS_AT_ONCE
    cdef int16_t* rounded_columns = <int16_t*>reserve(
        scratch,
        n_shorts * sizeof(int16_t) + n_dots * sizeof(double) + most_groups * sizeof(ColumnGroup)
        + (node.n_columns + 1) * sizeof(int32_t),
    )
    cdef int16_t* rounded_pivots = rounded_columns + COLUMNS_AT_ONCE * PAIR_TILE
    cdef double* dots = <double*>(rounded_columns + n_shorts)
    cdef ColumnGroup* groups = <ColumnGroup*>(dots + n_dots)
    cdef ColumnGroup* group
    cdef Py_ssize_t g, i, k, n, length, row = start_row
    cdef Py_ssize_t n_groups = group_columns(
        node, bounds, pivots, <int32_t*>(groups + most_groups), groups
    )
    for g in range(n_groups):
        n = (groups[g].n_pivots + 1) * COLUMNS_AT_ONCE
        groups[g].dots = <double*>memset(dots, 0, n * sizeof(double))
        dots += n

    # For each tile of rows: round the pivots once, and then each group of columns.
    while row < stop_row and n_groups:
        n = min(<Py_ssize_t>PAIR_TILE, stop_row - row)
        length = (n + SHORTS_PAD - 1) & -SHORTS_PAD
        for i in range(n_pivots):
            kernels.round_up(
                <const double*>node.weights + row, tile_of(node, pivots[i], row), n,
                tile_of(node, pivots[min(i + 1, n_pivots - 1)], row).data,
                rounded_pivots + i * length,
            )
        memset(rounded_pivots + n_pivots * length, 0, length * sizeof(int16_t))
        for g in range(n_groups):
            group = &groups[g]
            for k in range(COLUMNS_AT_ONCE):
                kernels.round_up(
                    NULL, tile_of(node, group.columns[k], row), n,
                    tile_of(node, groups[min(g + 1, n_groups - 1)].columns[k], row).data,
                    rounded_columns + k * length,
                )
            kernels.add_dot_products(
                rounded_pivots + group.first_pivot * length, group.n_pivots, rounded_columns,
                length, group.dots,
            )
            count_work(meter, length * (group.n_pivots // 8 + 2))
        row += n

    # Scale the sums back. A pair that was left out gets 0.
    memset(bounds.means, 0, n_pivots * bounds.n_columns * sizeof(double))
    for g in range(n_groups):
        group = &groups[g]
        for i in range(group.n_pivots):
            dots = bounds.means + (pivots[group.first_pivot + i] - bounds.first) * bounds.n_columns
            for k in range(COLUMNS_AT_ONCE):
                dots[group.columns[k]] = group.dots[i * COLUMNS_AT_ONCE + k] / (SCALE * SCALE)
    return 0


cdef inline bint covers(
    const PairBounds* bounds, Py_ssize_t a, double floor, bint witnesses
) noexcept nogil:
    """Return whether the bounds hold for pivot a at this floor, and for its witnesses if need be.
    """
    return (
        bounds.first <= a < bounds.stop and bounds.floor <= floor and bounds.witnesses >= witnesses
    )


cdef inline int find_bounds(
    const Node* parent, Py_ssize_t a, double floor, bint witnesses, Node* child, Buffer* scratch,
    WorkMeter* meter, const double** row,
) except -1 nogil:
    """Point `row` at the bounds for pivot a, by column, or set it to NULL where they do not pay.

    A block of bounds is made when its first pivot is visited. It is kept in the child, which
    belongs to this thread and is used again for the next pivots; the parent may be shared.
    """
    cdef const PairBounds* bounds = &parent.own_bounds
    cdef PairBounds* block = &child.sibling_bounds
    cdef Py_ssize_t n_pivots
    row[0] = NULL
    if not screen_pays(parent):
        return 0
    if not covers(bounds, a, floor, witnesses):
        bounds = block
        if not covers(block, a, floor, witnesses):
            n_pivots = min(tuning.MOST_BOUNDS // parent.n_columns, MOST_PIVOTS)
            n_pivots = max(n_pivots, tuning.FEWEST_PIVOTS)
            block.first, block.stop = a, min(a + n_pivots, child.stop_pivot)
            block.n_columns = parent.n_columns if witnesses else block.stop
            block.floor, block.witnesses = floor, witnesses
            block.means = <double*>reserve(
                &child.memory.pair_bounds, (block.stop - a) * block.n_columns * sizeof(double)
            )
            bound_pairs(parent, 0, parent.n, block, scratch, meter)
    row[0] = bounds.means + (a - bounds.first) * bounds.n_columns
    return 0
