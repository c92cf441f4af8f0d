# Build the child of a sparse node, in whichever layout is cheapest.
#
# `project_rows`, at the end, takes these steps:
#
# 1. `gather` copies the rows that hold the pivot into a list of entries.
# 2. `choose_columns` adds up every column's mean in one scan, and keeps those above the floor.
# 3. `keep_chosen_entries` drops the other columns' entries, and the rows that this leaves empty.
# 4. The functions of layouts.pxd lay the rest out.

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from ufim._base.runtime cimport WorkMeter, count_work, lengthen, reserve
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, EntryList, Occurrence
from ufim._search cimport native_tuning as tuning
from ufim._search.layouts cimport (
    allocate_layout, cheapest_layout, clear_rows, place_entries, reserve_entries, sort_rows,
)
from ufim._search.node cimport SPARSE, Node, are_rivals
from ufim._search.tail cimport sort_doubles, sort_tail
from ufim._search.workspace cimport Request, Workspace, is_wanted


cdef inline int gather(
    const Node* parent, const Column* pivot, bint whole, Workspace* workspace, EntryList* entries
) except -1 nogil:
    """Copy the rows that hold the pivot to `entries`, whole or only up to the pivot.

    Their new weights go to workspace.weights.
    """
    cdef const Occurrence* occurrences = <const Occurrence*>pivot.data
    cdef Py_ssize_t j, n = pivot.n_occurrences, capacity = 0
    if whole:
        for j in range(n):
            capacity += parent.slots[occurrences[j].header]
    else:
        for j in range(n):
            capacity += occurrences[j].entry - occurrences[j].header
    reserve_entries(&workspace.entries, capacity, entries)
    kernels.gather_rows(
        occurrences, n, parent.slots, parent.values, whole, entries,
        <double*>reserve(&workspace.weights, n * sizeof(double)),
    )
    return 0


cdef inline Py_ssize_t list_heavy_entries(
    EntryList entries, double* tally, double floor, double* heavy
) noexcept nogil:
    """Do as `kernels.list_heavy`, but by going through the entries and not through all slots.

    So a rare pivot among a million items does not cost a million steps. The listed slots' tallies
    are left negated.
    """
    cdef Py_ssize_t i, n_heavy = 0
    for i in range(entries.n):
        if tally[entries.slots[i]] > floor:
            tally[entries.slots[i]] *= -1  # so that it is listed only once
            heavy[n_heavy] = entries.slots[i]
            n_heavy += 1
    sort_doubles(heavy, n_heavy)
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
    """Give the child the columns whose mean, a plain sum over the entries, is above the floor."""
    cdef Py_ssize_t n_slots = parent.n_slots if request.witnesses else parent.columns[a].slot
    cdef const double* weights = <const double*>workspace.weights.data
    cdef double* tally = <double*>lengthen(&workspace.tally, (n_slots + PAD) * sizeof(double))
    cdef double* heavy = <double*>reserve(&workspace.indices, (n_slots + PAD) * sizeof(double))
    cdef bint has_few_slots = n_slots <= 2 * kernels.lanes * entries.n
    cdef double mean, floor = max(request.floor, 0.0)
    cdef Py_ssize_t i, c, n_heavy
    cdef int32_t slot
    cdef Column* column
    if parent.is_certain:
        for i in range(entries.n):
            tally[entries.slots[i]] += 1
    else:
        for i in range(entries.n):
            tally[entries.slots[i]] += weights[entries.rows[i]] * entries.values[i]
    if has_few_slots:
        n_heavy = kernels.list_heavy(tally, n_slots, floor, heavy)
    else:
        n_heavy = list_heavy_entries(entries, tally, floor, heavy)
    child.columns = <Column*>reserve(&child.memory.columns, n_heavy * sizeof(Column))
    child.n_columns = child.n_tail = 0
    for i in range(n_heavy):
        slot = <int32_t>heavy[i]
        c, mean = parent.column_of_slot[slot], fabs(tally[slot])
        if not is_passed_on(parent, a, c, request):
            continue
        if request.extends and c < a:
            child.n_tail += 1
        elif child.n_tail == 0 and mean < request.witness_floor:
            continue  # the child has no children, so it needs only the witnesses against itself
        column = &child.columns[child.n_columns]
        column.item, column.slot, column.stats.mean = parent.columns[c].item, slot, mean
        child.n_columns += 1
    if has_few_slots:  # leave the tally all zeros again
        memset(tally, 0, n_slots * sizeof(double))
    else:
        for i in range(entries.n):
            tally[entries.slots[i]] = 0
    return 0


cdef inline Py_ssize_t keep_chosen_entries(
    const Node* child, Py_ssize_t n_slots, EntryList* entries, Workspace* workspace
) except -1 nogil:
    """Keep only the entries of the child's columns, and return how many rows are left.

    Slots and rows are renumbered without gaps, and the weights in the workspace move with the rows.
    """
    cdef int32_t* places = <int32_t*>lengthen(&workspace.renumbering, n_slots * sizeof(int32_t))
    cdef double* weights = <double*>workspace.weights.data
    cdef EntryList found = entries[0]
    cdef uint32_t* chosen = <uint32_t*>reserve(&workspace.indices, found.n * sizeof(uint32_t))
    cdef Py_ssize_t i, n_chosen = 0
    cdef int32_t row = -1, old_row = -1
    for i in range(child.n_columns):
        places[child.columns[i].slot] = <int32_t>i + 1
    for i in range(found.n):
        chosen[n_chosen] = <uint32_t>i
        n_chosen += places[found.slots[i]] > 0
    for i in range(n_chosen):
        row += found.rows[chosen[i]] != old_row
        old_row = found.rows[chosen[i]]
        found.slots[i], found.rows[i] = places[found.slots[chosen[i]]] - 1, row
        if not child.is_certain:
            found.values[i], weights[row] = found.values[chosen[i]], weights[old_row]
    for i in range(child.n_columns):
        places[child.columns[i].slot] = 0
    entries.n = n_chosen
    return row + 1


cdef inline bint all_ones(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if values[i] != 1:
            return False
    return True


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
    gather(parent, pivot, request.witnesses, workspace, &entries)
    choose_columns(parent, a, entries, request, workspace, child)
    count_work(meter, tuning.CYCLES_PER_ENTRY * (entries.n + 2 * pivot.n_occurrences))
    if child.n_columns == 0:
        return 0

    # A sparse node's columns cannot be sorted later. Sorting them now costs a sort of each row,
    # which pays only in a search for closed or maximal sets: far fewer beaten ones are then met.
    if request.witnesses:
        sort_tail(child)
    cdef Py_ssize_t n_rows = keep_chosen_entries(child, parent.n_slots, &entries, workspace)
    cdef const double* weights = <const double*>workspace.weights.data
    cdef Py_ssize_t* cursors = NULL
    child.is_certain = parent.is_certain or (
        all_ones(weights, n_rows) and all_ones(entries.values, entries.n)
    )
    child.complete = n_rows == pivot.n_occurrences
    child.layout = cheapest_layout(child, n_rows, entries.n)
    if child.layout == SPARSE:
        if request.witnesses:
            sort_rows(&entries, &workspace.vector)
        cursors = <Py_ssize_t*>reserve(&workspace.indices, child.n_columns * sizeof(Py_ssize_t))
        for i in range(child.n_columns):
            child.columns[i].n_occurrences = cursors[i] = 0
        for i in range(entries.n):
            child.columns[entries.slots[i]].n_occurrences += 1
    allocate_layout(child, weights, n_rows, entries.n)
    clear_rows(child, 0, n_rows)
    place_entries(child, entries, weights, 0, cursors)
    return 0
