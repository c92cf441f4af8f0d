# Find the supports of all subsets of a certain node's commonest columns at once, from one table.
#
# A subset is a bit pattern, and has a cell in the table, the lattice. Each row adds 1 to the cell
# of the columns that it holds, and each cell then takes in its supersets' cells. Where many of the
# subsets are frequent, that is far quicker than a node for each.
#
# It serves counts and maximal sets. Where frequent or closed sets must be written out, that takes
# most of the time, and the walk was measured to be as quick or quicker.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ufim._base.runtime cimport Buffer, WorkMeter, count_work, reserve
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport Stats
from ufim._search cimport native_tuning as tuning
from ufim._search.bits cimport is_beaten
from ufim._search.native_tuning cimport WIDEST_LATTICE
from ufim._search.node cimport Node, has_rival
from ufim._search.reporter cimport Reporter, insert_item
from ufim._search.workspace cimport CLOSED, FREQUENT, MAXIMAL, Target, Workspace

cdef enum:
    NARROWEST_LATTICE = 4  # columns: the least that the kernel takes

# All subsets of the first `width` columns of a node, each as the bit pattern of its columns.
cdef struct Lattice:
    int width
    uint32_t* supports  # by pattern; that of an infrequent one is only known to be too small
    uint32_t* frequent  # ascending: the frequent patterns that are not empty
    Py_ssize_t n_frequent


cdef inline int columns_of(uint32_t pattern, int* columns) noexcept nogil:
    """List a pattern's columns, and return how many there are. The list needs room for one more."""
    cdef int c = 0, n = 0
    while pattern >> c:
        columns[n] = c
        n += pattern >> c & 1
        c += 1
    return n


cdef inline int size_of(uint32_t pattern) noexcept nogil:
    """Count a pattern's columns, by adding its bits in pairs, then in fours, and so on."""
    pattern -= pattern >> 1 & 0x5555
    pattern = (pattern & 0x3333) + (pattern >> 2 & 0x3333)
    pattern = (pattern + (pattern >> 4)) & 0x0F0F
    return (pattern + (pattern >> 8)) & 0x1F


cdef inline double likely_frequent(
    const Node* node, int width, Py_ssize_t least, Py_ssize_t most_added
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


cdef inline double cycles_to_tabulate(const Node* node, int width) noexcept nogil:
    return tuning.CYCLES_TO_TABULATE_A_WORD * node.n + (tuning.CYCLES_TO_TABULATE_A_CELL << width)


cdef inline int best_width(
    const Node* node, Py_ssize_t least, Py_ssize_t most_added, WorkMeter* meter
) except -1 nogil:
    """Return how many of the tail's columns to put in a lattice, or 0 if walking is quicker.

    No two of them may be rivals.
    """
    cdef double gain, best_gain = 0
    cdef int best = 0, widest = <int>min(node.n_tail, WIDEST_LATTICE)
    cdef int width = widest if node.spans == NULL else 0
    while width < widest and not has_rival(node, node.columns[width].item, 0, width, meter):
        width += 1
    while width >= NARROWEST_LATTICE:
        gain = likely_frequent(node, width, least, most_added)
        gain *= tuning.CYCLES_TO_VISIT_A_NODE + tuning.CYCLES_TO_VISIT_A_WORD * node.n
        gain -= tuning.CYCLES_TO_OPEN_A_LATTICE + cycles_to_tabulate(node, width)
        if gain > best_gain:
            best, best_gain = width, gain
        elif best:
            break
        width -= 2
    return best


cdef inline int fill_lattice(
    Lattice* lattice, const Node* node, int width, Py_ssize_t least, Buffer* memory,
    WorkMeter* meter,
) except -1 nogil:
    """Find the supports, and list the frequent patterns. The lattice's arrays lie in `memory`."""
    cdef Py_ssize_t n_cells = 1 << width
    lattice.width = width
    lattice.supports = <uint32_t*>reserve(memory, (2 * n_cells + 1) * sizeof(uint32_t))
    lattice.frequent = lattice.supports + n_cells + 1  # the empty pattern is listed before this
    lattice.n_frequent = kernels.tabulate(
        <const uint64_t*>node.weights, node.n, node.columns, width, <uint32_t>least,
        lattice.supports, lattice.frequent - 1,
    )
    lattice.n_frequent = max(lattice.n_frequent - 1, 0)
    count_work(meter, cycles_to_tabulate(node, width))
    return count_work(meter, tuning.CYCLES_TO_READ_A_CELL * lattice.n_frequent)


cdef inline void keep_unbeaten(Lattice* lattice, Py_ssize_t least, bint closed) noexcept nogil:
    """Drop the patterns that are not closed, or not maximal, among the lattice's own columns."""
    cdef const uint32_t* supports = lattice.supports
    cdef Py_ssize_t i, n_kept = 0
    cdef uint32_t pattern, missing, to_beat, all_columns = (1 << lattice.width) - 1
    for i in range(lattice.n_frequent):
        pattern = lattice.frequent[i]
        to_beat = supports[pattern] if closed else <uint32_t>least
        missing = all_columns & ~pattern
        # Try adding each missing column, the lowest first.
        while missing and supports[pattern | (missing & ~(missing - 1))] < to_beat:
            missing &= missing - 1
        lattice.frequent[n_kept] = pattern
        n_kept += missing == 0
    lattice.n_frequent = n_kept


cdef inline int store(
    const Node* node, const int* chosen, int n_chosen, double count, Reporter reporter,
    Buffer* scratch,
) except -1 nogil:
    """Report the node's itemset with the chosen columns, which has `count` rows."""
    cdef int32_t* items = <int32_t*>reserve(scratch, (node.n_items + n_chosen) * sizeof(int32_t))
    cdef Stats stats = Stats(mean=count, variance=0, support=count, frequentness=1)
    cdef int k
    memcpy(items, node.items, node.n_items * sizeof(int32_t))
    for k in range(n_chosen):
        insert_item(items, node.n_items + k, node.columns[chosen[k]].item, items)
    return reporter.report(items, node.n_items + n_chosen, NULL, 0, &stats)


cdef inline int report_lattice(
    const Node* node, Target target, Py_ssize_t least, Reporter reporter, Workspace* workspace,
    WorkMeter* meter,
) except -1 nogil:
    """Report or count all that lies below the node's first few columns. Return how many those are.

    The walker visits the rest of the tail. `least` is the smallest count that is frequent.
    """
    if reporter.stores and target != MAXIMAL:
        return 0
    cdef int size, width = best_width(node, least, reporter.max_len - node.n_items, meter)
    if width == 0:
        return 0
    cdef Lattice lattice
    fill_lattice(&lattice, node, width, least, &workspace.lattice, meter)
    if target != FREQUENT:
        keep_unbeaten(&lattice, least, target == CLOSED)

    cdef int[WIDEST_LATTICE + 1] chosen
    cdef Py_ssize_t[WIDEST_LATTICE + 1] n_of_size
    cdef Py_ssize_t i, count, to_beat
    memset(n_of_size, 0, sizeof(n_of_size))
    for i in range(lattice.n_frequent):
        if target == FREQUENT:
            n_of_size[size_of(lattice.frequent[i])] += 1
            continue
        count, size = lattice.supports[lattice.frequent[i]], columns_of(lattice.frequent[i], chosen)
        to_beat = count if target == CLOSED else least
        if is_beaten(node, chosen, size, count, width, to_beat, workspace, meter):
            continue
        if reporter.stores:
            store(node, chosen, size, count, reporter, &workspace.entries)
        else:
            n_of_size[size] += 1
    for size in range(width + 1):
        if n_of_size[size]:
            reporter.count(node.n_items + size, node.n_folded, n_of_size[size])
    return width
