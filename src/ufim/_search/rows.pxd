# Build the child of a sparse node, in whichever layout is cheapest.
#
# `project_rows`, at the end, takes these steps:
#
# 1. `gather` copies the rows that hold the pivot into a list of entries.
# 2. `choose_columns` adds up every column's mean in one scan, and keeps those above the floor.
# 3. `keep_chosen_entries` drops the other columns' entries, and the rows that this leaves empty.
# 4. The functions of layouts.pxd lay the rest out.
#
# A small certain child skips the last two: `write_bits` lays it out at once.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from ufim._base.runtime cimport WorkMeter, count_work, reserve
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, EntryList, Occurrence
from ufim._search cimport native_tuning as tuning
from ufim._search.layouts cimport (
    allocate_layout, cheapest_layout, clear_rows, place_entries, set_weights, sort_rows,
)
from ufim._search.node cimport BITS, SPARSE, Node, are_rivals
from ufim._search.tail cimport sort_tail
from ufim._search.workspace cimport Request, Workspace, is_wanted

cdef enum:
    SPARE_WORDS = tuning.MOST_WORDS_WRITTEN_DIRECTLY + 8  # see write_bits


cdef inline int gather(
    const Node* parent, const Column* pivot, bint whole, Workspace* workspace, EntryList* entries
) except -1 nogil:
    """Copy the rows that hold the pivot to `entries`, whole or only up to the pivot.

    Their new weights go to workspace.weights.
    """
    cdef const Occurrence* occurrences = <const Occurrence*>pivot.data
    cdef Py_ssize_t j, n = pivot.n_occurrences, capacity = PAD
    if whole:
        for j in range(n):
            capacity += parent.slots[occurrences[j].header]
    else:
        for j in range(n):
            capacity += occurrences[j].entry - occurrences[j].header
    entries.values = <double*>reserve(
        &workspace.entries, capacity * (sizeof(double) + 2 * sizeof(int32_t))
    )
    entries.slots = <int32_t*>(entries.values + capacity)
    entries.rows = entries.slots + capacity
    kernels.gather_rows(
        occurrences, n, parent.slots, parent.values, whole, entries,
        <double*>reserve(&workspace.weights, n * sizeof(double)),
    )
    return 0


cdef inline int prepare_slots(Workspace* workspace, Py_ssize_t n_slots) except -1 nogil:
    """Give the workspace's tally and renumbering room for n_slots."""
    if n_slots > workspace.n_slots:
        workspace.n_slots = 0
        reserve(&workspace.tally, (n_slots + PAD) * sizeof(double))
        memset(workspace.tally.data, 0, (n_slots + PAD) * sizeof(double))
        reserve(&workspace.renumbering, n_slots * sizeof(int32_t))
        memset(workspace.renumbering.data, -1, n_slots * sizeof(int32_t))
        workspace.n_slots = n_slots
    return 0


cdef inline int ascending(const void* a, const void* b) noexcept nogil:
    return <int>((<const double*>a)[0] - (<const double*>b)[0])


cdef inline bint few_slots(Py_ssize_t n_slots, EntryList entries) noexcept nogil:
    """Return whether going through all slots is quicker than going through the entries.

    Choosing keeps a rare pivot among a million items from costing a million steps.
    """
    return n_slots <= 2 * kernels.lanes * entries.n


cdef inline Py_ssize_t find_heavy_slots(
    EntryList entries, Py_ssize_t n_slots, double floor, Workspace* workspace, double* heavy
) noexcept nogil:
    """List in `heavy`, in order, the slots whose tally is above the floor. Return how many."""
    cdef const double* tally = <const double*>workspace.tally.data
    cdef int32_t* listed = <int32_t*>workspace.renumbering.data
    cdef Py_ssize_t i, n_heavy = 0
    cdef int32_t slot
    if few_slots(n_slots, entries):
        return kernels.list_heavy(tally, n_slots, floor, heavy)
    for i in range(entries.n):
        slot = entries.slots[i]
        if tally[slot] > floor and listed[slot] < 0:
            listed[slot] = 0
            heavy[n_heavy] = slot
            n_heavy += 1
    for i in range(n_heavy):
        listed[<Py_ssize_t>heavy[i]] = -1
    qsort(heavy, n_heavy, sizeof(double), ascending)
    return n_heavy


cdef inline bint is_passed_on(
    const Node* parent, Py_ssize_t a, Py_ssize_t c, const Request* request
) noexcept nogil:
    """Return whether the child of column a may have column c, which is -1 if it was removed."""
    return (
        c >= 0 and c != a and is_wanted(request, parent.columns[c].item)
        and not are_rivals(parent, parent.columns[a].item, parent.columns[c].item)
    )


cdef inline int choose_columns(
    const Node* parent, Py_ssize_t a, EntryList entries, const Request* request,
    Workspace* workspace, Node* child,
) except -1 nogil:
    """Give the child the columns whose mean, as a plain sum over the entries, is above the floor.
    """
    cdef Py_ssize_t n_slots = parent.n_slots if request.witnesses else parent.columns[a].slot
    cdef const double* weights = <const double*>workspace.weights.data
    cdef double* tally = <double*>workspace.tally.data
    cdef double* heavy = <double*>reserve(&workspace.indices, (n_slots + PAD) * sizeof(double))
    cdef Py_ssize_t i, c, n_heavy
    cdef int32_t slot
    cdef Column* column
    if parent.is_certain:
        for i in range(entries.n):
            tally[entries.slots[i]] += 1
    else:
        for i in range(entries.n):
            tally[entries.slots[i]] += weights[entries.rows[i]] * entries.values[i]
    n_heavy = find_heavy_slots(entries, n_slots, request.floor, workspace, heavy)
    child.columns = <Column*>reserve(&child.column_memory, n_heavy * sizeof(Column))
    child.n_columns = child.n_tail = 0
    for i in range(n_heavy):
        slot = <int32_t>heavy[i]
        c = parent.column_of_slot[slot]
        if not is_passed_on(parent, a, c, request):
            continue
        if request.extends and c < a:
            child.n_tail += 1
        elif child.n_tail == 0 and tally[slot] < request.witness_floor:
            continue  # the child has no children, so it needs only the witnesses against itself
        column = &child.columns[child.n_columns]
        column.item, column.slot, column.stats.mean = parent.columns[c].item, slot, tally[slot]
        child.n_columns += 1
    if few_slots(n_slots, entries):  # leave the tally all zeros again
        memset(tally, 0, n_slots * sizeof(double))
    else:
        for i in range(entries.n):
            tally[entries.slots[i]] = 0
    return 0


cdef inline Py_ssize_t keep_chosen_entries(
    const Node* child, EntryList* entries, Workspace* workspace
) except -1 nogil:
    """Keep only the entries of the child's columns, and return how many rows are left.

    Slots and rows are renumbered without gaps, and the weights in the workspace move with the rows.
    """
    cdef int32_t* renumbering = <int32_t*>workspace.renumbering.data
    cdef double* weights = <double*>workspace.weights.data
    cdef EntryList found = entries[0]
    cdef uint32_t* chosen = <uint32_t*>reserve(&workspace.indices, found.n * sizeof(uint32_t))
    cdef Py_ssize_t i, n_chosen = 0
    cdef int32_t row = -1, old_row = -1
    for i in range(child.n_columns):
        renumbering[child.columns[i].slot] = <int32_t>i
    for i in range(found.n):
        chosen[n_chosen] = <uint32_t>i
        n_chosen += renumbering[found.slots[i]] >= 0
    for i in range(n_chosen):
        row += found.rows[chosen[i]] != old_row
        old_row = found.rows[chosen[i]]
        found.slots[i], found.rows[i] = renumbering[found.slots[chosen[i]]], row
        if not child.is_certain:
            found.values[i], weights[row] = found.values[chosen[i]], weights[old_row]
    for i in range(child.n_columns):
        renumbering[child.columns[i].slot] = -1
    entries.n = n_chosen
    return row + 1


cdef inline bint all_ones(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if values[i] != 1:
            return False
    return True


cdef inline int write_bits(
    Node* child, EntryList entries, Py_ssize_t n_rows, Workspace* workspace
) except -1 nogil:
    """Lay a certain child out in bits, with all its n_rows and no padding.

    It overwrites the entries' slots.
    """
    cdef int32_t* renumbering = <int32_t*>workspace.renumbering.data
    cdef Py_ssize_t i, n_words = (n_rows + 63) // 64, n_bytes = n_words * sizeof(uint64_t)
    cdef Py_ssize_t c, size = SPARE_WORDS * sizeof(uint64_t) + child.n_columns * n_bytes
    cdef uint64_t* words = <uint64_t*>memset(reserve(&child.data_memory, size), 0, size)
    # The bits are read only if the child has a pivot, and another column to meet it.
    cdef Py_ssize_t n = entries.n if child.n_tail and child.n_columns > 1 else 0
    words += SPARE_WORDS
    for i in range(child.n_columns):
        renumbering[child.columns[i].slot] = <int32_t>i
        child.columns[i].data = words + i * n_words
        child.columns[i].stats.variance = child.columns[i].third = 0
    # Each entry's slot is replaced by the place of its word. An entry of a dropped column (c = -1)
    # goes to a spare word before the columns, which avoids a branch. Such entries take turns among
    # eight spare words, so that one write need not wait for the last.
    for i in range(n):
        c = renumbering[entries.slots[i]]
        entries.slots[i] = <int32_t>(c * n_words + (entries.rows[i] >> 6) - (c >> 63 & i & 7))
    for i in range(n):
        words[entries.slots[i]] |= <uint64_t>1 << (entries.rows[i] & 63)
    for i in range(child.n_columns):
        renumbering[child.columns[i].slot] = -1
    child.layout, child.n, child.complete = BITS, n_words, True
    child.weights = memset(reserve(&child.weight_memory, n_bytes), 0xFF, n_bytes)
    (<uint64_t*>child.weights)[n_words - 1] >>= -n_rows & 63
    return 0


cdef inline bint suits_bits(const Node* child, Py_ssize_t n_rows) noexcept nogil:
    """Return whether a certain child, whose columns' means are counts, is cheapest in bits."""
    cdef Py_ssize_t c
    cdef double n_entries = 0
    for c in range(child.n_columns):
        n_entries += child.columns[c].stats.mean
    return cheapest_layout(n_rows, n_entries, child.n_columns, child.n_tail, True) == BITS


cdef inline int project_rows(
    const Node* parent, Py_ssize_t a, double mass, const Request* request, Workspace* workspace,
    WorkMeter* meter, Node* child,
) except -1 nogil:
    """Build the child of column a, whose mean is `mass`. The cost is linear in the pivot's rows'
    entries.
    """
    cdef const Column* pivot = &parent.columns[a]
    cdef EntryList entries
    cdef Py_ssize_t i
    child.mass, child.spans, child.is_certain = mass, parent.spans, parent.is_certain
    prepare_slots(workspace, parent.n_slots)
    gather(parent, pivot, request.witnesses, workspace, &entries)
    choose_columns(parent, a, entries, request, workspace, child)
    count_work(meter, tuning.CYCLES_TO_COPY_AN_ENTRY * entries.n)
    count_work(meter, tuning.CYCLES_PER_SPARSE_ROW * pivot.n_occurrences)
    if child.n_columns == 0:
        return 0
    if parent.is_certain and pivot.n_occurrences <= 64 * tuning.MOST_WORDS_WRITTEN_DIRECTLY:
        if suits_bits(child, pivot.n_occurrences):
            return write_bits(child, entries, pivot.n_occurrences, workspace)

    # A sparse node's columns cannot be sorted later. Sorting them now costs a sort of each row,
    # which pays only in a search for closed or maximal sets: far fewer beaten ones are then met.
    if request.witnesses:
        sort_tail(child)
    cdef Py_ssize_t n_rows = keep_chosen_entries(child, &entries, workspace)
    cdef const double* weights = <const double*>workspace.weights.data
    cdef Py_ssize_t* cursors = NULL
    child.is_certain = parent.is_certain or (
        all_ones(weights, n_rows) and all_ones(entries.values, entries.n)
    )
    child.complete = n_rows == pivot.n_occurrences
    child.layout = cheapest_layout(
        n_rows, entries.n, child.n_columns, child.n_tail, child.is_certain
    )
    if child.layout == SPARSE:
        if request.witnesses:
            sort_rows(&entries, &workspace.vector)
        cursors = <Py_ssize_t*>reserve(&workspace.indices, child.n_columns * sizeof(Py_ssize_t))
        for i in range(child.n_columns):
            child.columns[i].n_occurrences = cursors[i] = 0
        for i in range(entries.n):
            child.columns[entries.slots[i]].n_occurrences += 1
    allocate_layout(child, n_rows, entries.n)
    clear_rows(child, 0, n_rows)
    set_weights(child, weights, 0, n_rows)
    place_entries(child, entries, weights, 0, cursors)
    return 0
