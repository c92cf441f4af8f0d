# Build the child of a node in which everything is certain.
#
# There a column is a set of rows, held as bits, and a support is the size of an intersection. So no
# bound or verdict is needed: every column is simply counted.

from libc.stdint cimport uint64_t

from ufim._base.runtime cimport WorkMeter, count_work, reserve
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport Column
from ufim._search cimport native_tuning as tuning
from ufim._search.columns cimport multiply, start_child
from ufim._search.layouts cimport set_first_bits
from ufim._search.node cimport Node, are_rivals
from ufim._search.workspace cimport Workspace


cdef inline int add_counted(
    const Node* parent, Py_ssize_t a, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t least,
    WorkMeter* meter, Node* child,
) except -1 nogil:
    """Count the parent's columns from start to stop in the child of column a.

    The child gets those that hold at least `least` of its rows, and are no rivals of the pivot.
    """
    cdef Column* added = child.columns + child.n_columns
    cdef Py_ssize_t c, n = kernels.count_columns(
        <const uint64_t*>child.weights, child.n, <Py_ssize_t>child.mass, least,
        parent.columns + start, stop - start, added,
    )
    if parent.spans == NULL:
        child.n_columns += n
    else:
        for c in range(n):
            child.columns[child.n_columns] = added[c]
            child.n_columns += not are_rivals(parent, parent.columns[a].item, added[c].item)
    return count_work(meter, (stop - start) * (child.n + tuning.CYCLES_PER_BIT_COLUMN))


cdef inline int project_bits(
    const Node* parent, Py_ssize_t a, Py_ssize_t count, Py_ssize_t least, bint witnesses,
    WorkMeter* meter, Node* child,
) except -1 nogil:
    """Build the child of column a, which has `count` rows. Keep the columns that have `least`.

    The child gets its own weights, and borrows the columns. Those after a are kept only as
    `witnesses`.
    """
    start_child(parent, count, child)
    multiply(parent, parent.weights, a, child.weights)
    add_counted(parent, a, 0, a, least, meter, child)
    child.n_tail = child.n_columns
    if witnesses and child.n_tail:
        add_counted(parent, a, a + 1, parent.n_columns, least, meter, child)
    return 0


cdef inline int drop_absent_rows(Node* node, WorkMeter* meter) except -1 nogil:
    """Pack the columns of a child from `project_bits` to just its own rows, if that pays."""
    cdef Py_ssize_t c, n_rows = <Py_ssize_t>node.mass, n_words = (n_rows + 63) // 64
    cdef Py_ssize_t n_pairs = node.n_tail * (2 * node.n_columns - node.n_tail) // 2
    cdef Py_ssize_t cost = tuning.CYCLES_TO_COMPACT_A_WORD * node.n * node.n_columns
    cdef Py_ssize_t saving = (node.n - n_words) * n_pairs
    # A copy must be a quarter smaller, which also bounds the total of the copies along a path.
    if 4 * n_words > 3 * node.n or saving < cost:
        return 0
    cdef uint64_t* rows = <uint64_t*>node.weights
    cdef uint64_t* packed = <uint64_t*>reserve(
        &node.memory.data, (n_words * node.n_columns + 1) * sizeof(uint64_t)
    )
    for c in range(node.n_columns):
        kernels.compact_bits(<const uint64_t*>node.columns[c].data, rows, node.n, packed)
        node.columns[c].data = packed
        packed += n_words
    node.n = n_words
    set_first_bits(rows, n_words, n_rows)
    return count_work(meter, cost)


cdef inline int is_beaten(
    const Node* node, const int* chosen, Py_ssize_t n_chosen, Py_ssize_t count, Py_ssize_t first,
    Py_ssize_t least, Workspace* workspace, WorkMeter* meter,
) except -1 nogil:
    """Return whether a witness holds at least `least` of an itemset's `count` rows.

    The itemset is the node's with the columns chosen[n_chosen]. The witnesses are the columns from
    `first` on, but for chosen[0] and for the rivals of any chosen.
    """
    cdef const uint64_t** factors = <const uint64_t**>reserve(
        &workspace.indices, (1 + n_chosen + node.n_columns) * sizeof(uint64_t*)
    )
    cdef const uint64_t** witnesses = factors + 1 + n_chosen
    cdef Py_ssize_t c, k, n_witnesses = 0
    cdef Py_ssize_t n_rivalled = n_chosen if node.spans != NULL else 0
    cdef const Column* columns = node.columns
    cdef double least_mean = least
    cdef bint is_witness
    for c in range(first, node.n_columns):
        is_witness = (columns[c].stats.mean >= least_mean) & (c != chosen[0])
        for k in range(n_rivalled):
            is_witness &= not are_rivals(node, columns[c].item, columns[chosen[k]].item)
        witnesses[n_witnesses] = <const uint64_t*>columns[c].data
        n_witnesses += is_witness
    if n_witnesses == 0:
        return False
    factors[0] = <const uint64_t*>node.weights
    for k in range(n_chosen):
        factors[1 + k] = <const uint64_t*>node.columns[chosen[k]].data
    count_work(meter, tuning.CYCLES_PER_BIT_COLUMN * n_witnesses + node.n * n_chosen)
    return kernels.any_witness_holds(
        factors, 1 + n_chosen, witnesses, n_witnesses, node.n, count - least,
        <uint64_t*>reserve(&workspace.vector, node.n * sizeof(uint64_t)),
    )
