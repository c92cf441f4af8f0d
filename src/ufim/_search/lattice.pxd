# Find the supports of all subsets of a certain node's commonest columns at once, from one table.
#
# The table, or lattice, has a cell for each subset, and _kernels/lattice.pxi searches it. Where
# many of the subsets are frequent, that is far quicker than a node for each. This file decides
# when to use it, and reports what it finds.
#
# It serves counts and maximal sets. Where frequent or closed sets must be written out, that takes
# most of the time, and the walk was measured to be as quick or quicker.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ufim._base.runtime cimport WorkMeter, count_work, reserve
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    CLOSED, FREQUENT, MAXIMAL, NARROWEST_LATTICE, PATTERN_BITS, Lattice, Stats, Target,
)
from ufim._search cimport native_tuning as tuning
from ufim._search.bits cimport is_beaten
from ufim._search.node cimport Node, has_rival
from ufim._search.reporter cimport Reporter, insert_item
from ufim._search.workspace cimport Workspace

# In rough cycles: what a lattice saves on each frequent subset, and what it costs.
cdef struct Costs:
    double per_subset, fixed, per_cell


cdef inline int columns_of(uint32_t pattern, int* columns) noexcept nogil:
    """List a pattern's columns, and return how many there are. The list needs room for one more."""
    cdef int c = 0, n = 0
    while pattern >> c:
        columns[n] = c
        n += pattern >> c & 1
        c += 1
    return n


cdef inline double likely_frequent(
    const Node* node, int width, double least, Py_ssize_t most_added
) noexcept nogil:
    """Estimate how many subsets of the first `width` columns, of up to most_added, are frequent.

    It takes the columns to be independent, and all as common as their median.
    """
    cdef double share = node.columns[width // 2].stats.mean / node.mass
    cdef double support = node.mass * share * share, ways = width, n_subsets = width
    cdef int size = 1
    while support >= least and size < min(width, most_added):
        ways = ways * (width - size) / (size + 1)
        n_subsets += ways
        support *= share
        size += 1
    return n_subsets


cdef inline int best_width(
    const Node* node, int width, double least, Py_ssize_t most_added, Costs costs
) noexcept nogil:
    """Return how many of the first `width` columns to put in a lattice, or 0 if none pays."""
    cdef double gain, best_gain = 0
    cdef int best = 0
    while width >= NARROWEST_LATTICE:
        gain = costs.per_subset * likely_frequent(node, width, least, most_added)
        gain -= costs.fixed + costs.per_cell * (1 << width)
        if gain > best_gain:
            best, best_gain = width, gain
        elif best:
            break
        width -= 2
    return best


cdef inline int count_families(
    const Node* node, const Lattice* lattice, Reporter reporter
) except -1 nogil:
    """Count the lattice's frequent sets, but for the node's own family, which has been counted."""
    cdef int n_folded, size
    for n_folded in range(lattice.width - NARROWEST_LATTICE + 1):
        for size in range(lattice.width - n_folded + 1):
            if lattice.n_families[n_folded][size]:
                reporter.count(
                    node.n_items + size, node.n_folded + n_folded,
                    lattice.n_families[n_folded][size],
                )
    return reporter.count(node.n_items, node.n_folded, -1)


cdef inline int report_unbeaten(
    const Node* node, const Lattice* lattice, Reporter reporter, Workspace* workspace,
    WorkMeter* meter,
) except -1 nogil:
    """Report the lattice's listed patterns that none of the node's other columns beats."""
    cdef int[PATTERN_BITS + 1] chosen
    cdef int32_t* items = <int32_t*>reserve(
        &workspace.entries, (node.n_items + PATTERN_BITS) * sizeof(int32_t)
    )
    cdef Py_ssize_t i, k, count, size, to_beat
    cdef Stats stats
    for i in range(lattice.n_listed):
        count, size = lattice.cells[lattice.listed[i]], columns_of(lattice.listed[i], chosen)
        to_beat = count if lattice.target == CLOSED else lattice.least
        if size == 0 or is_beaten(
            node, chosen, size, count, lattice.width, to_beat, workspace, meter
        ):
            continue
        if reporter.stores:
            memcpy(items, node.items, node.n_items * sizeof(int32_t))
            for k in range(size):
                insert_item(items, node.n_items + k, node.columns[chosen[k]].item, items)
        stats = Stats(mean=count, variance=0, support=count, frequentness=1)
        reporter.report(items, node.n_items + size, NULL, 0, &stats)
    return count_work(meter, tuning.CYCLES_TO_READ_A_CELL * lattice.n_listed)


cdef inline int report_lattice(
    const Node* node, Target target, Py_ssize_t least, Reporter reporter, Workspace* workspace,
    WorkMeter* meter,
) except -1 nogil:
    """Report or count all that lies below the node's first few columns. Return how many those are.

    The walker visits the rest of the tail. `least` is the smallest count that is frequent.
    """
    if reporter.stores and target != MAXIMAL:
        return 0
    cdef Costs costs = Costs(
        per_subset=tuning.CYCLES_TO_VISIT_A_NODE + tuning.CYCLES_TO_VISIT_A_WORD * node.n,
        fixed=tuning.CYCLES_TO_OPEN_A_LATTICE + tuning.CYCLES_TO_TABULATE_A_WORD * node.n,
        per_cell=tuning.CYCLES_TO_TABULATE_A_CELL,
    )
    cdef int widest = <int>min(node.n_tail, tuning.WIDEST_LATTICE)
    cdef int width = widest if node.spans == NULL else 0
    while width < widest and not has_rival(node, node.columns[width].item, 0, width, meter):
        width += 1  # no two of its columns may be rivals
    width = best_width(node, width, least, reporter.max_len - node.n_items, costs)
    if width == 0:
        return 0
    cdef Lattice lattice
    memset(&lattice, 0, sizeof(lattice))
    lattice.target, lattice.width, lattice.least = target, width, <uint32_t>least
    lattice.cells = <uint32_t*>reserve(&workspace.lattice, 2 * sizeof(uint32_t) << width)
    lattice.listed = lattice.cells + (1 << width)
    kernels.search_lattice(
        &lattice, <const uint64_t*>node.weights, node.n, <uint32_t>node.mass, node.columns
    )
    count_work(meter, costs.fixed + costs.per_cell * (1 << width))
    if target == FREQUENT:
        count_families(node, &lattice, reporter)
    else:
        report_unbeaten(node, &lattice, reporter, workspace, meter)
    return width
