# Choose which of a node's children can lead to a closed or a maximal set.
#
# An item is harmless in a node if it beats every itemset below that it can join. A perfect item is,
# and so is one that costs little while few more items may be added. Each wanted itemset below the
# node must then block it, by holding the item itself or a rival of it. Two things follow:
#
# 1. Only the blockers of one harmless item need a visit, as in Bron and Kerbosch's search for
#    cliques. They are moved to the end of the tail, so that all the others can extend them.
# 2. If several harmless items have no blocker in common, each takes an item. Where max_len has no
#    room for them all, nothing below the node is wanted.

from libc.math cimport INFINITY, log
from libc.string cimport memset

from ufim._base.runtime cimport count_work, reserve
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._kernels.types cimport Column, Stats, Vector
from ufim._search cimport native_tuning as tuning
from ufim._search.node cimport SPARSE, Node, are_rivals, is_perfect, read_column
from ufim._search.workspace cimport Workspace
from ufim._stats.criterion cimport EXPECTED, NORMAL, PROBABILISTIC, Threshold
from ufim._stats.judge cimport Judge


cdef inline bint survives_loss(
    const Threshold* threshold, const Stats* stats, double loss, double support
) noexcept nogil:
    """Return whether every superset that loses at most so much of the mean has this support.

    The loss adds at most as much to the variance, which is also never above the mean. The bounds
    are the median's, Cantelli's and Bernstein's.
    """
    cdef double mean = stats.mean - loss, variance = mean, surplus = mean - (support - 1)
    if threshold.measure == EXPECTED:
        return mean >= support
    if threshold.measure == NORMAL or surplus <= 0:
        return False
    if threshold.measure == PROBABILISTIC:
        variance = min(mean, stats.variance + loss)
    return (
        (threshold.tau <= 0.5 and surplus >= 1)
        or variance < threshold.most_lower_tail * (variance + surplus * surplus)
        or surplus * surplus / (2 * (variance + surplus / 3)) > -log(threshold.most_lower_tail)
    )


cdef inline double least_harmless_mean(
    const Node* node, const Stats* stats, Py_ssize_t room, double support, const Judge* judge
) noexcept nogil:
    """Return a mean with which a column keeps `support` beside any `room` items of the tail.

    Items together lose no more than the sum of what each loses alone. The tail must be sorted.
    """
    cdef double slack = stats.mean * SCREENING_SLACK, loss = slack, least = INFINITY, mean
    cdef Py_ssize_t c
    if node.layout == SPARSE:
        return INFINITY
    for c in range(max(node.n_tail - room, 0), node.n_tail):
        loss += stats.mean - node.columns[c].stats.mean + slack
    if not survives_loss(&judge.threshold, stats, loss, support):
        return INFINITY
    for c in range(node.n_columns):
        mean = node.columns[c].stats.mean
        if mean < least and node.columns[c].stats.variance >= 0:
            if survives_loss(&judge.threshold, stats, loss + stats.mean - mean, support):
                least = mean
    return least


cdef inline bint blocks(const Node* node, Py_ssize_t c, int harmless) noexcept nogil:
    """Return whether an itemset with column c's item cannot be joined by the harmless item."""
    return node.columns[c].item == harmless or are_rivals(node, node.columns[c].item, harmless)


cdef inline int is_harmless(
    const Node* node, Py_ssize_t c, double least_mean, Workspace* workspace
) except -1 nogil:
    """Return whether column c is perfect, or has been measured and has at least this mean."""
    cdef Column column = node.columns[c]
    cdef Vector vector
    if column.stats.variance >= 0 and column.stats.mean >= least_mean:
        return True
    if node.spans == NULL or column.stats.mean < node.mass * (1 - SCREENING_SLACK):
        return False  # without rivals, perfect items have been dealt with already
    read_column(node, &column, &workspace.vector, &vector)
    return is_perfect(node, &column, vector)


cdef inline Py_ssize_t first_to_visit(
    Node* node, const Stats* stats, Py_ssize_t room, double support, bint tail_is_harmless,
    Judge* judge, Workspace* workspace,
) except -1 nogil:
    """Reorder the tail, and return the first of its columns that needs a visit.

    `stats` are the node's, `room` is how many items max_len still allows, and a superset with
    `support` beats any itemset below.
    """
    cdef double least_mean = least_harmless_mean(node, stats, room, support, judge)
    if least_mean == INFINITY and node.spans == NULL:
        return 0
    cdef Py_ssize_t c, h, n_blockers, n = node.n_tail, best = -1, fewest = n, n_needed = 0
    cdef char* is_taken = <char*>memset(reserve(&workspace.indices, n), 0, n)
    cdef bint shares_a_blocker
    for h in range(node.n_columns):
        if not ((tail_is_harmless and h < n) or is_harmless(node, h, least_mean, workspace)):
            continue
        n_blockers, shares_a_blocker = 0, False
        for c in range(n):
            if blocks(node, c, node.columns[h].item):
                n_blockers += 1
                shares_a_blocker |= is_taken[c]
                is_taken[c] = True
        count_work(&judge.meter, tuning.CYCLES_PER_RIVAL_TEST * n)
        n_needed += not shares_a_blocker
        if n_blockers == 0 or n_needed > room:
            return n
        if n_blockers < fewest:
            best, fewest = h, n_blockers
    return 0 if best < 0 else move_blockers_last(node, node.columns[best].item)


cdef inline Py_ssize_t move_blockers_last(Node* node, int harmless) noexcept nogil:
    """Move the tail's blockers of an item to its end, and return where the first now stands.

    A sparse node's columns must keep their order, so there the first is only found.
    """
    cdef Py_ssize_t c, n_others = 0
    for c in range(node.n_tail):
        if not blocks(node, c, harmless):
            node.columns[n_others], node.columns[c] = node.columns[c], node.columns[n_others]
            n_others += 1
        elif node.layout == SPARSE:
            break
    return n_others
