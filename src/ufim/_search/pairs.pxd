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

from ufim._base.runtime cimport WorkMeter, count_work, reserve
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport COLUMNS_AT_ONCE, PAIR_TILE, SCALE, SHORTS_PAD, Values, from_row
from ufim._search cimport native_tuning as tuning
from ufim._search.native_tuning cimport MOST_PIVOTS
from ufim._search.node cimport DENSE, Node, PairBounds, values_of
from ufim._search.workspace cimport Request, Workspace

# COLUMNS_AT_ONCE columns, and the run of the block's pivots that they are multiplied with.
cdef struct ColumnGroup:
    int32_t columns[COLUMNS_AT_ONCE]  # the last group is filled up with repeats
    Py_ssize_t first_pivot
    Py_ssize_t n_pivots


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
    Workspace* workspace, WorkMeter* meter,
) except -1 nogil:
    """Write bounds.means for the block of pivots that `bounds` names, over these rows only.

    A block has at most MOST_PIVOTS. The results for separate ranges of rows can be added.
    """
    cdef int32_t[MOST_PIVOTS + 1] pivots
    cdef Py_ssize_t n_pivots = list_by_norm(node, bounds.first, bounds.stop, pivots)
    cdef Py_ssize_t most_groups = bounds.n_columns // COLUMNS_AT_ONCE + 1
    cdef ColumnGroup* groups = <ColumnGroup*>reserve(
        &workspace.entries, most_groups * sizeof(ColumnGroup)
    )
    cdef Py_ssize_t g, i, k, n, length, row = start_row
    cdef int32_t* columns = <int32_t*>reserve(
        &workspace.indices, (node.n_columns + 1) * sizeof(int32_t)
    )
    cdef Py_ssize_t n_groups = group_columns(node, bounds, pivots, columns, groups)
    # The kernel takes pivots in twos, so their tiles and their sums have room for one more.
    cdef int16_t* rounded_columns = <int16_t*>reserve(
        &workspace.vector, (COLUMNS_AT_ONCE + n_pivots + 1) * PAIR_TILE * sizeof(int16_t)
    )
    cdef int16_t* rounded_pivots = rounded_columns + COLUMNS_AT_ONCE * PAIR_TILE
    cdef Py_ssize_t per_group = (n_pivots + 1) * COLUMNS_AT_ONCE
    cdef double* dots = <double*>reserve(&workspace.weights, n_groups * per_group * sizeof(double))
    memset(dots, 0, n_groups * per_group * sizeof(double))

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
            for k in range(COLUMNS_AT_ONCE):
                kernels.round_up(
                    NULL, tile_of(node, groups[g].columns[k], row), n,
                    tile_of(node, groups[min(g + 1, n_groups - 1)].columns[k], row).data,
                    rounded_columns + k * length,
                )
            kernels.add_dot_products(
                rounded_pivots + groups[g].first_pivot * length, groups[g].n_pivots,
                rounded_columns, length, dots + g * per_group,
            )
            count_work(meter, length * (groups[g].n_pivots // 8 + 2))
        row += n

    # Scale the sums back. A pair that was left out gets 0.
    memset(bounds.means, 0, n_pivots * bounds.n_columns * sizeof(double))
    for g in range(n_groups):
        for i in range(groups[g].n_pivots):
            row = pivots[groups[g].first_pivot + i] - bounds.first
            for k in range(COLUMNS_AT_ONCE):
                bounds.means[row * bounds.n_columns + groups[g].columns[k]] = (
                    dots[g * per_group + i * COLUMNS_AT_ONCE + k] / (SCALE * SCALE)
                )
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
    const Node* parent, Py_ssize_t a, const Request* request, Workspace* workspace,
    WorkMeter* meter, Node* child, const double** row,
) except -1 nogil:
    """Point `row` at the bounds for pivot a, by column; or leave it, where they do not pay.

    A block of bounds is made when its first pivot is visited. It is kept in the child, which
    belongs to this thread and is used again for the next pivots; the parent may be shared.
    """
    cdef const PairBounds* bounds = &parent.own_bounds
    cdef PairBounds* block = &child.sibling_bounds
    cdef Py_ssize_t n_pivots
    if not screen_pays(parent):
        return 0
    if not covers(bounds, a, request.floor, request.witnesses):
        bounds = block
    if not covers(bounds, a, request.floor, request.witnesses):
        n_pivots = min(tuning.MOST_BOUNDS // parent.n_columns, MOST_PIVOTS)
        block.first, block.stop = a, min(a + max(n_pivots, tuning.FEWEST_PIVOTS), child.stop_pivot)
        block.n_columns = parent.n_columns if request.witnesses else block.stop
        block.floor, block.witnesses = request.floor, request.witnesses
        block.means = <double*>reserve(
            &child.memory.pair_bounds, (block.stop - a) * block.n_columns * sizeof(double)
        )
        bound_pairs(parent, 0, parent.n, block, workspace, meter)
    row[0] = bounds.means + (a - bounds.first) * bounds.n_columns
    return 0
