# Build the child of a dense node, or of a node of bits.
#
# The child's weights are the parent's times the pivot's column. It borrows the parent's columns,
# and copies them only where dropping its rows of weight 0 pays. A column must pass three tests, the
# cheapest first: the pair screen (pairs.pxd), the siblings' bound (siblings.pxd), and its measured
# mean.
#
# Where supports are plain counts, the walker uses the quicker bits.pxd instead.

from libc.math cimport ceil
from libc.stdint cimport int32_t, uint64_t

from ufim._base.runtime cimport WorkMeter, count_work, reserve
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    PAD, Column, Screen, Values, Vector, forget_moments, padded, plain_vector,
)
from ufim._search cimport native_tuning as tuning
from ufim._search.node cimport BITS, Node, are_rivals, values_of
from ufim._search.pairs cimport find_bounds
from ufim._search.siblings cimport bound_by_siblings, start_record
from ufim._search.workspace cimport Request, Workspace, is_wanted


cdef inline double multiply(
    const Node* node, const void* weights, Py_ssize_t c, void* product
) noexcept nogil:
    """Write `weights` times the node's column c to `product`, and return its sum."""
    if node.layout == BITS:
        return kernels.intersect(
            <const uint64_t*>weights, <const uint64_t*>node.columns[c].data, node.n,
            <uint64_t*>product,
        )
    return kernels.multiply(<const double*>weights, values_of(node, c), node.n, <double*>product)


cdef inline int start_child(const Node* parent, double mass, Node* child) except -1 nogil:
    """Give the child the parent's rows, and room for its weights and columns."""
    child.layout, child.n, child.mass, child.complete = parent.layout, parent.n, mass, True
    child.n_columns, child.n_tail, child.is_certain = 0, 0, parent.is_certain
    child.spans, child.single_precision = parent.spans, parent.single_precision
    child.columns = <Column*>reserve(&child.memory.columns, parent.n_columns * sizeof(Column))
    child.weights = reserve(&child.memory.weights, padded(child.n) * sizeof(double))
    return 0


cdef inline void inherit(
    const Node* parent, Py_ssize_t a, Py_ssize_t start, Py_ssize_t stop, const Request* request,
    const double* bounds, double* record, Node* child,
) noexcept nogil:
    """Append to the child those of the columns from start to stop that no bound rules out.

    `bounds`, unless NULL, are the pair screen's for pivot a. `record`, unless NULL, gets the
    siblings' bounds that ruled a column out. A column keeps the parent's mean, as an upper bound,
    and its slot is its place in the parent.
    """
    cdef double bound, floor = request.floor
    cdef Py_ssize_t c, n = child.n_columns
    cdef int32_t item, pivot = parent.columns[a].item
    for c in range(start, stop):
        if bounds != NULL and bounds[c] < floor:
            continue
        if c < a:
            bound = bound_by_siblings(parent, a, c)
            if bound < floor:
                if record != NULL:
                    record[c] = bound
                continue
        child.columns[n] = parent.columns[c]
        child.columns[n].slot = <int32_t>c
        forget_moments(&child.columns[n])
        item = parent.columns[c].item
        n += is_wanted(request, item) and not are_rivals(parent, pivot, item)
    child.n_columns = n


cdef inline int screen_from(
    const Node* parent, Py_ssize_t a, Py_ssize_t first, double floor, WorkMeter* meter, Node* child
) except -1 nogil:
    """Measure the child's columns from `first` on, and keep those that reach the floor.

    It also writes the child's weights, unless no column is kept.
    """
    cdef Column* columns = child.columns + first
    cdef Py_ssize_t n = child.n_columns - first
    cdef double per_column = child.n // tuning.ROWS_MEASURED_PER_CYCLE
    count_work(meter, (n + 1) * (per_column + tuning.CYCLES_PER_DENSE_COLUMN))
    if child.layout == BITS:
        child.mass = multiply(parent, parent.weights, a, child.weights)
        child.n_columns = first + kernels.count_columns(
            <const uint64_t*>child.weights, child.n, <Py_ssize_t>child.mass,
            <Py_ssize_t>ceil(floor), columns, n, columns,
        )
        return 0
    cdef Screen job = Screen(
        weights=<const double*>parent.weights, pivot=values_of(parent, a), n=child.n, floor=floor,
        product=<double*>child.weights, mass=child.mass, columns=columns, n_columns=n,
    )
    kernels.screen(&job)
    child.n_columns = first + job.n_columns
    return 0


cdef inline int drop_zero_rows(Node* node, WorkMeter* meter) except -1 nogil:
    """Copy the node's columns without its rows of weight 0, if that pays.

    It must save more passes over the columns than it costs, to judge by a sample of the rows.
    """
    cdef const double* weights = <const double*>node.weights
    cdef Py_ssize_t i, n_zeros = 0, n_sampled = min(node.n, tuning.ROWS_SAMPLED_FOR_ZEROS)
    for i in range(n_sampled):
        n_zeros += weights[i * (node.n // n_sampled)] == 0
    cdef double passes = node.n_tail * (node.n_tail / 2.0 + tuning.PASSES_BESIDE_PAIRS)
    if passes * n_zeros <= tuning.PASSES_TO_COMPACT * (node.n_columns + 1) * n_sampled:
        return 0
    cdef Py_ssize_t n_nonzero = kernels.count_positive(weights, node.n)
    cdef bint is_large = n_nonzero * node.n_columns * sizeof(double) > tuning.LARGE_COPY
    if is_large and node.n - n_nonzero < tuning.LEAST_SAVED_BY_A_LARGE_COPY * node.n:
        return 0
    cdef Py_ssize_t c, stride = padded(n_nonzero)
    cdef double* kept = <double*>reserve(
        &node.memory.data, (stride * (node.n_columns + 1) + PAD) * sizeof(double)
    )
    for c in range(node.n_columns):
        kernels.compact(values_of(node, c), weights, node.n, kept)
        node.columns[c].data = kept
        kept += stride
        count_work(meter, node.n // 2)
    node.n = kernels.compact(Values(weights, False), weights, node.n, kept)
    node.weights, node.single_precision = kept, False
    return 0


cdef inline int project_columns(
    const Node* parent, Py_ssize_t a, double mass, const Request* request, Workspace* workspace,
    WorkMeter* meter, Node* child,
) except -1 nogil:
    """Build the child of column a, whose mean is `mass`. That is not read if nothing is measured.

    The parent is only read, and may be shared. The child gets its own weights, and borrows those of
    the parent's columns that the request keeps; all that it held before is lost. It keeps witnesses
    only for its own children. Those against itself come from `shortlist_witnesses`.
    """
    cdef const double* bounds = NULL
    cdef double* record = NULL
    cdef Py_ssize_t c
    start_child(parent, mass, child)
    if request.measures and request.stamps == NULL:
        find_bounds(parent, a, request, workspace, meter, child, &bounds)
        start_record(parent, a, request.floor, child, &record)
    inherit(parent, a, 0, a, request, bounds, record, child)
    if request.measures:
        screen_from(parent, a, 0, request.floor, meter, child)
    else:
        child.mass = multiply(parent, parent.weights, a, child.weights)
    if record != NULL:
        for c in range(child.n_columns):
            record[child.columns[c].slot] = child.columns[c].stats.mean
    child.n_tail = child.n_columns
    if request.witnesses and child.n_tail:
        inherit(parent, a, a + 1, parent.n_columns, request, bounds, NULL, child)
        # Measure the witnesses, and so drop the infrequent ones, if many descendants will try them.
        if child.n_tail * child.n_tail * tuning.ROWS_PER_WITNESS_TRIAL >= child.n or (
            request.witness_floor == request.floor and child.n_tail >= tuning.SHORTEST_TAIL_TO_WEED
        ):
            screen_from(parent, a, child.n_tail, request.floor, meter, child)
    cdef bint has_pairs = child.n_tail > 1 and not request.is_last
    if has_pairs and child.layout != BITS and child.n >= tuning.FEWEST_ROWS_TO_COMPACT:
        drop_zero_rows(child, meter)
    return 0


cdef inline int shortlist_witnesses(
    const Node* parent, Py_ssize_t a, double mass, Py_ssize_t first, Py_ssize_t stop, double floor,
    WorkMeter* meter, Node* shortlist,
) except -1 nogil:
    """Make `shortlist` a child of column a that has only the witnesses that reach the floor.

    They are taken from the parent's columns from first to stop, and are measured.
    """
    cdef Py_ssize_t c
    start_child(parent, mass, shortlist)
    for c in range(first, stop):
        shortlist.columns[shortlist.n_columns] = parent.columns[c]
        shortlist.n_columns += (parent.columns[c].stats.mean >= floor) & (c != a) & (
            not are_rivals(parent, parent.columns[a].item, parent.columns[c].item)
        )
    return screen_from(parent, a, 0, floor, meter, shortlist)


cdef inline int read_whole_tail(
    const Node* node, double floor, Workspace* workspace, Column* column, Vector* vector
) except -1 nogil:
    """Do as `read_column` for the node's itemset with its whole tail.

    Return False as soon as the mean falls under the floor. The rarest columns are taken first.
    """
    cdef void* product = reserve(&workspace.vector, padded(node.n) * sizeof(double))
    cdef const void* so_far = node.weights
    cdef Py_ssize_t c
    for c in range(node.n_tail - 1, -1, -1):
        column.stats.mean = multiply(node, so_far, c, product)
        if column.stats.mean < floor:
            return False
        so_far = product
    column.stats.variance = column.third = 0
    vector[0] = plain_vector(<const double*>product, node.n)
    if node.layout != BITS:
        kernels.measure(vector, column)
    return True
