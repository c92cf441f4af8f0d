# Bounds that cost no pass over the data, from the itemsets that the walk has already measured.
#
# Let a node be G with the item x, and a and b two more items. Every row has
# weight * (1 - x) * (1 - a) * (1 - b) >= 0. Summed and multiplied out, with m for a mean under G,
#
#     m(xab) <= m(ab) + m(xa) + m(xb) - m(x) - m(a) - m(b) + m()
#
# (Calders and Goethals 2002). Where items are likely, that is nearly an equality. The children of G
# that come before x gave m(ab). One thread builds them all in one Node, so it is kept there.

from libc.math cimport INFINITY

from ufim._base.runtime cimport reserve
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._search cimport native_tuning as tuning
from ufim._search.node cimport DENSE, Node, PairMeans


cdef inline double bound_by_siblings(const Node* node, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """Return an upper bound on the node's mean with columns a and b, or infinity.

    Their slots are their places in G.
    """
    cdef const PairMeans* known = &node.sibling_means
    if node.layout != DENSE or known.n == 0:
        return INFINITY
    cdef Py_ssize_t i = node.columns[a].slot, j = node.columns[b].slot
    cdef double both = known.means[max(i, j) * known.n + min(i, j)]
    cdef double bound = both + node.columns[a].stats.mean + node.columns[b].stats.mean - node.mass
    bound += known.mass - known.means[i * known.n + i] - known.means[j * known.n + j]
    return min(bound, both) + known.mass * SCREENING_SLACK


cdef inline int start_record(
    const Node* parent, Py_ssize_t a, double floor, Node* child, double** row
) except -1 nogil:
    """Point row at the place for the means with pivot a; or leave it, where none are kept.

    Each starts as the floor. The caller must write the mean of every column that reaches that.
    """
    cdef PairMeans* known = &child.sibling_means
    cdef Py_ssize_t c, n = parent.n_tail
    # A root, whose mass is left at 0, has only rough means.
    if parent.layout != DENSE or parent.mass == 0 or not (
        tuning.SHORTEST_RECORDED_TAIL <= n <= tuning.LONGEST_RECORDED_TAIL
    ):
        known.n = 0
        return 0
    if known.n == 0:
        known.means = <double*>reserve(&child.memory.pair_means, n * n * sizeof(double))
        known.n, known.mass = n, parent.mass
        for c in range(n * n):
            known.means[c] = INFINITY
        for c in range(n):
            known.means[c * n + c] = parent.columns[c].stats.mean
    row[0] = known.means + a * n
    for c in range(a):
        row[0][c] = floor
    return 0
