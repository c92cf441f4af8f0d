# The lattice of a dense node whose items are all certain, and whose rows have weights.
#
# There an itemset's vector is just the weights of the rows that hold it, and its sketch is a sum
# over those rows. So, as in lattice.pxd, each subset of the node's commonest columns has a cell.
# The rows are sorted by the pattern of columns that they hold, each pattern's rows are sketched
# once, and each cell then takes in its supersets' cells.
#
# The walk goes on as usual. But the nodes below those columns have the layout LATTICE, and look
# their columns up in the cells. They read rows only where a sketch does not prove the verdict.

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ufim._base.runtime cimport Buffer, WorkMeter, count_work, reserve
from ufim._base.tolerances cimport blocked_sum_error
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, MomentSketch, Vector, pad, padded, plain_vector
from ufim._search cimport native_tuning as tuning
from ufim._search.lattice cimport Costs, best_width
from ufim._search.node cimport (
    CELL_ORDER, LATTICE, Sums, Node, WeightedLattice, are_rivals, value_at,
)
from ufim._stats.criterion cimport PROBABILISTIC, Want
from ufim._stats.judge cimport Judge, is_frequent, settle_by_bounds
from ufim._stats.sketch cimport settle_by_sketch, sketch_from_moments


cdef inline int sort_weights(Node* node, int width, Buffer* scratch) except -1 nogil:
    """Give the node a lattice whose weights are sorted, and whose cells have only their n_rows."""
    cdef WeightedLattice* lattice = &node.lattice
    cdef const double* weights = <const double*>node.weights
    cdef Py_ssize_t row, c, pattern, n_cells = 1 << width, start = 0
    cdef Py_ssize_t n_bytes = n_cells * (sizeof(Sums) + sizeof(Py_ssize_t))
    cdef int32_t* patterns = <int32_t*>reserve(scratch, node.n * sizeof(int32_t))
    lattice.width = width
    lattice.cells = <Sums*>reserve(
        &node.memory.lattice, n_bytes + (node.n + PAD * n_cells) * sizeof(double)
    )
    lattice.stops = <Py_ssize_t*>(lattice.cells + n_cells)
    lattice.weights = <double*>(lattice.stops + n_cells)
    memset(lattice.cells, 0, n_bytes)
    memset(patterns, 0, node.n * sizeof(int32_t))
    for c in range(width - 1, -1, -1):
        for row in range(node.n):
            patterns[row] = 2 * patterns[row] + <int32_t>value_at(node, c, row)
    for row in range(node.n):
        patterns[row] *= weights[row] > 0  # the empty pattern's cell is never read
        lattice.stops[patterns[row]] += 1
    for pattern in range(n_cells):
        lattice.cells[pattern].n_rows, lattice.stops[pattern] = lattice.stops[pattern], start
        start += padded(<Py_ssize_t>lattice.cells[pattern].n_rows)
    memset(lattice.weights, 0, start * sizeof(double))
    for row in range(node.n):
        lattice.weights[lattice.stops[patterns[row]]] = weights[row]
        lattice.stops[patterns[row]] += 1
    return 0


cdef inline Vector rows_of(const WeightedLattice* lattice, Py_ssize_t pattern) noexcept nogil:
    """Return the weights of the rows that have just this pattern, which is not the empty one."""
    cdef Py_ssize_t start = padded(lattice.stops[pattern - 1])
    return plain_vector(lattice.weights + start, lattice.stops[pattern] - start)


cdef inline void sketch_cell(Vector vector, Sums* cell) noexcept nogil:
    cdef Column column
    cdef MomentSketch sketch
    kernels.measure(&vector, &column)
    kernels.refine_sketch(&vector, CELL_ORDER, &sketch)
    cell.mean, cell.variance, cell.third = sketch.mean, column.stats.variance, column.third
    memcpy(cell.higher_W, sketch.W + 1, sizeof(cell.higher_W))
    memcpy(cell.higher_U, sketch.U + 1, sizeof(cell.higher_U))


cdef inline void add_supersets(double* sums, Py_ssize_t half) noexcept nogil:
    """Add to each cell its supersets' cells. They are 2 * half doubles in all."""
    cdef Py_ssize_t i
    for i in range(half):
        sums[i] += sums[half + i]
    if half * sizeof(double) > sizeof(Sums):
        add_supersets(sums, half // 2)
        add_supersets(sums + half, half // 2)


cdef inline int tabulate(
    Node* node, double floor, Py_ssize_t most_added, Buffer* scratch, WorkMeter* meter
) except -1 nogil:
    """Give a dense node of certain items a lattice of its first columns, if that pays."""
    cdef Costs costs = Costs(
        per_subset=node.n, fixed=tuning.CYCLES_TO_SORT_A_ROW * node.n,
        per_cell=tuning.CYCLES_PER_WEIGHTED_CELL,
    )
    cdef int widest = <int>min(node.n_tail, tuning.WIDEST_WEIGHTED_LATTICE)
    cdef int width = best_width(node, widest, floor, most_added, costs)
    cdef Py_ssize_t pattern
    if width == 0:
        return 0
    sort_weights(node, width, scratch)
    for pattern in range(1, 1 << width):
        if node.lattice.cells[pattern].n_rows:
            sketch_cell(rows_of(&node.lattice, pattern), &node.lattice.cells[pattern])
    add_supersets(<double*>node.lattice.cells, sizeof(Sums) // sizeof(double) << width - 1)
    return count_work(meter, costs.fixed + costs.per_cell * (1 << width))


cdef inline int32_t pattern_of(const Node* node, Py_ssize_t c) noexcept nogil:
    return node.columns[c].slot if node.layout == LATTICE else 1 << c


cdef inline int project_lattice(
    const Node* parent, Py_ssize_t a, double floor, Node* child
) except -1 nogil:
    """Build the child of a column that is in the parent's lattice. It reads a cell a column."""
    cdef const Sums* cell = &parent.lattice.cells[pattern_of(parent, a)]
    cdef Column* column
    cdef Py_ssize_t c
    child.layout, child.lattice, child.spans = LATTICE, parent.lattice, parent.spans
    child.n, child.mass = <Py_ssize_t>cell.n_rows, cell.mean
    child.is_certain, child.complete = False, True
    child.columns = <Column*>reserve(&child.memory.columns, a * sizeof(Column))
    for c in range(a):
        column = &child.columns[child.n_tail]
        column.item = parent.columns[c].item
        column.slot = pattern_of(parent, a) | pattern_of(parent, c)
        cell = &parent.lattice.cells[column.slot]
        column.stats.mean, column.stats.variance = cell.mean, cell.variance
        column.third, column.n_occurrences = cell.third, <Py_ssize_t>cell.n_rows
        if cell.mean >= floor and not are_rivals(parent, parent.columns[a].item, column.item):
            child.n_tail += 1
    child.n_columns = child.n_tail
    return 0


cdef inline int is_frequent_in_lattice(
    const WeightedLattice* lattice, Column* column, Want want, Judge* judge, Buffer* scratch
) except -1 nogil:
    """Do as `is_frequent`, at the judge's threshold, for a column of a LATTICE node."""
    cdef const Sums* cell = &lattice.cells[column.slot]
    cdef double min_count = judge.threshold.min_count
    cdef double rounding = blocked_sum_error(column.n_occurrences)
    cdef Vector part, vector = plain_vector(NULL, 0)
    cdef MomentSketch sketch
    count_work(&judge.meter, tuning.CYCLES_PER_VERDICT)
    if judge.threshold.measure != PROBABILISTIC or cell.variance == 0:  # the moments say all
        return is_frequent(judge, &vector, column, min_count, want)
    if judge.threshold.tau < 1 and not judge.threshold.recurrence_only:
        sketch_from_moments(column, &sketch)
        sketch.order = CELL_ORDER
        memcpy(sketch.W + 1, cell.higher_W, sizeof(cell.higher_W))
        memcpy(sketch.U + 1, cell.higher_U, sizeof(cell.higher_U))
        if settle_by_bounds(&judge.threshold, &column.stats, rounding, min_count, want) or (
            cell.variance >= tuning.LEAST_VARIANCE_OF_A_CELL and settle_by_sketch(
                &judge.grids, &sketch, rounding, &judge.threshold, min_count, want, &column.stats
            )
        ):
            return column.stats.support >= min_count

    # Join the rows of all the patterns that hold the column's.
    cdef double* joined = <double*>reserve(scratch, (column.n_occurrences + PAD) * sizeof(double))
    cdef Py_ssize_t n = 0, pattern = column.slot
    while pattern < 1 << lattice.width:
        part = rows_of(lattice, pattern)
        memcpy(joined + n, part.x, part.n * sizeof(double))
        n += part.n
        pattern = (pattern + 1) | column.slot
    pad(joined, n)
    vector = plain_vector(joined, n)
    count_work(&judge.meter, n)
    return is_frequent(judge, &vector, column, min_count, want)
