# A node: the database as one itemset sees it, which the papers call a projected database. Both
# searches walk nodes. layouts.pxd fills them, and rows.pxd, columns.pxd and bits.pxd make a child
# from its parent.
#
# A node has one of four layouts. A sparse node's child may have any of the first three, and a dense
# one's may be in a lattice. All other children have their parent's layout.
#
# An item is perfect in a node if it is certain wherever the node's itemset is possible, so that
# adding it changes no probability. The pivot is the column by which a node is being extended.

from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport calloc, free

from ufim._base.runtime cimport Buffer, WorkMeter, count_work, release_all, reserve
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, Occurrence, Values, Vector, pad, padded, plain_vector
from ufim._search cimport native_tuning as tuning

cdef enum NodeLayout:
    SPARSE  # rows: a header (length, weight), then entries (slot, value) in order of slot
    DENSE  # a column of probabilities for each item, and one of weights
    BITS  # the same in bits, where everything is certain
    LATTICE  # no rows, but the cells of an ancestor's weighted lattice

cdef enum:
    CELL_ORDER = 4  # of a cell's sketch. That proves most verdicts where the variance is over 50

# What adds up over the rows that hold a pattern of columns: see weighted_lattice.pxd.
cdef struct Sums:
    double n_rows, mean, variance, third
    double higher_W[CELL_ORDER - 1]
    double higher_U[CELL_ORDER - 1]

cdef struct WeightedLattice:
    int width  # in columns; 0 if there is no lattice
    Sums* cells  # by pattern
    double* weights  # in the order of their rows' patterns, each pattern's padded
    Py_ssize_t* stops  # by pattern: where its weights end

# Items whose spans overlap are rivals: no itemset holds both. See constraints.py.
cdef struct RivalSpan:
    int32_t start
    int32_t stop

# The pair screen's bounds for the pivots from first to stop. For pivot a and a column c before it,
# means[(a - first) * n_columns + c] is an upper bound on the mean with both items. It may also be
# 0, if that mean is proven to be under the floor.
cdef struct PairBounds:
    double* means
    Py_ssize_t first
    Py_ssize_t stop
    Py_ssize_t n_columns
    double floor
    bint witnesses  # the same holds of the columns after the pivot

# What one thread has learnt of the pairs of a node's tail. With c <= a, means[a * n + c] is at
# least the mean with the items of both columns, and for c = a it is that mean.
cdef struct PairMeans:
    double* means
    Py_ssize_t n  # 0 if nothing is known
    double mass  # that node's own mean

# The memory that a node owns. A dense child's columns usually point into an ancestor's.
cdef struct NodeMemory:
    Buffer items
    Buffer columns
    Buffer weights
    Buffer data
    Buffer pair_bounds
    Buffer pair_means
    Buffer lattice

# A row's weight is the itemset's probability in it: the papers' cached prefix vector. The columns
# before n_tail are the tail, and may extend the itemset. The others are witnesses, kept only to
# show that an itemset is not closed or not maximal.
cdef struct Node:
    NodeLayout layout
    Py_ssize_t n  # rows, or words of rows
    bint single_precision  # a dense node's columns are floats; its weights are always doubles
    void* weights
    double mass  # the itemset's expected support
    bint is_certain  # every weight and value is 1, so that even a sparse node stores none
    bint complete  # no row with a weight has been left out
    Column* columns
    Py_ssize_t n_columns
    Py_ssize_t n_tail
    # The sparse layout's rows, end to end. They name a column by its slot, which stays the same
    # when other columns are removed. A removed column's column_of_slot is -1.
    int32_t* slots
    double* values
    int32_t* column_of_slot
    Py_ssize_t n_slots
    # The itemset.
    int32_t* items  # ascending
    Py_ssize_t n_items
    int32_t* folded  # items that change no probability: any subset of them may be added
    Py_ssize_t n_folded
    const RivalSpan* spans  # by item; NULL where no item has a rival
    # For the pair screen: see pairs.pxd.
    const double* norms  # by column, at least sqrt(sum of weight * x * x); or NULL
    const int32_t* by_norm  # the columns, largest norm first
    PairBounds own_bounds  # of a root's pivots, if they were screened before the search
    # One thread builds all the children of a parent in one Node, which keeps what they share.
    Py_ssize_t stop_pivot  # where this thread's share of the parent's pivots ends
    PairBounds sibling_bounds  # of a block of the parent's pivots
    PairMeans sibling_means  # see siblings.pxd
    WeightedLattice lattice  # of the first columns
    NodeMemory memory


cdef inline Node* new_node() except NULL nogil:
    cdef Node* node = <Node*>calloc(1, sizeof(Node))
    if node == NULL:
        with gil:
            raise MemoryError
    return node


cdef inline void free_node(Node* node) noexcept nogil:
    if node != NULL:
        release_all(&node.memory, sizeof(NodeMemory))
        free(node)


cdef inline Values values_of(const Node* node, Py_ssize_t c) noexcept nogil:
    return Values(node.columns[c].data, node.single_precision)


cdef inline double value_at(const Node* node, Py_ssize_t c, Py_ssize_t row) noexcept nogil:
    cdef const void* data = node.columns[c].data
    return (<const float*>data)[row] if node.single_precision else (<const double*>data)[row]


cdef inline bint are_rivals(const Node* node, int32_t a, int32_t b) noexcept nogil:
    return (
        node.spans != NULL
        and node.spans[a].start < node.spans[b].stop and node.spans[b].start < node.spans[a].stop
    )


cdef inline int has_rival(
    const Node* node, int32_t item, Py_ssize_t start, Py_ssize_t stop, WorkMeter* meter
) except -1 nogil:
    """Return whether any other item in the columns from start to stop is the item's rival."""
    cdef Py_ssize_t c
    if node.spans == NULL:
        return False
    count_work(meter, tuning.CYCLES_PER_RIVAL_TEST * (stop - start))
    for c in range(start, stop):
        if node.columns[c].item != item and are_rivals(node, item, node.columns[c].item):
            return True
    return False


cdef inline int read_column(
    const Node* node, Column* column, Buffer* scratch, Vector* vector
) except -1 nogil:
    """Set `vector` to the probabilities of the node's itemset with the column's item.

    Their moments go into the column, unless it has them already. A sparse node's vector lies in
    `scratch`, and a dense one's in the node. A certain node's is left empty, since its count says
    all.
    """
    cdef const Occurrence* occurrences = <const Occurrence*>column.data
    cdef Py_ssize_t j, n = column.n_occurrences
    cdef double* x
    cdef double* y
    if node.is_certain:
        vector[0] = plain_vector(NULL, 0)
        if column.stats.variance < 0:  # which only a borrowed column of bits can be
            column.stats.variance = column.third = 0
            column.stats.mean = kernels.intersect(
                <const uint64_t*>node.weights, <const uint64_t*>column.data, node.n, NULL
            )
        return 0
    if node.layout == DENSE:
        vector[0] = Vector(
            <const double*>node.weights, Values(column.data, node.single_precision), node.n
        )
    else:
        x = <double*>reserve(scratch, 2 * (padded(n) + PAD) * sizeof(double))
        y = x + padded(n) + PAD
        for j in range(n):
            x[j] = node.values[occurrences[j].header]
            y[j] = node.values[occurrences[j].entry]
        pad(x, n)
        pad(y, n)
        vector[0] = Vector(x, Values(y, False), n)
    if column.stats.variance < 0:
        kernels.measure(vector, column)
    return 0


cdef inline bint is_perfect(const Node* node, const Column* column, Vector vector) noexcept nogil:
    """Return whether the column's item is perfect. The column and vector are from `read_column`."""
    if column.stats.mean < node.mass * (1 - SCREENING_SLACK) or not node.complete:
        return False
    if node.is_certain:
        return column.stats.mean == node.mass
    if node.layout == LATTICE:
        return column.n_occurrences == node.n
    return vector.n == node.n and kernels.is_certain_where_possible(vector)
