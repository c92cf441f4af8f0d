"""From a sparse node to its child, in whichever layout is cheapest."""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, EntryList, Occurrence
from ufim._base.runtime cimport Buffer, count_work, prefetch, reserve
from ufim._search.node cimport (
    BITS, SPARSE, allocate_layout, are_rivals,
    cheapest_layout, clear_rows, place_entries, set_weights,
)
from ufim._search.workspace cimport is_wanted

cdef enum:
    MOST_WORDS = 8  # of rows, for which a certain child is written in bits straight away
    ROWS_AHEAD = 4


cdef int gather(
    const Node* parent, const Column* pivot, bint whole, Workspace* workspace, EntryList* entries
) except -1 nogil:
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


cdef inline void* zeros(Buffer* buffer, Py_ssize_t n_bytes) except NULL nogil:
    """Room for n_bytes in a buffer whose users leave it all zeros."""
    if n_bytes >= buffer.size:
        buffer.size = 0
        memset(reserve(buffer, n_bytes + 1), 0, n_bytes + 1)
        buffer.size = n_bytes + 1
    return buffer.data


cdef int prepare_slots(Workspace* workspace, Py_ssize_t n_slots) except -1 nogil:
    if n_slots > workspace.n_slots:
        workspace.n_slots = 0
        zeros(&workspace.tally, (n_slots + PAD) * sizeof(double))
        reserve(&workspace.renumbering, n_slots * sizeof(int32_t))
        memset(workspace.renumbering.data, -1, n_slots * sizeof(int32_t))
        workspace.n_slots = n_slots
    return 0


cdef int ascending(const void* a, const void* b) noexcept nogil:
    return <int>((<const double*>a)[0] - (<const double*>b)[0])


cdef inline bint few_slots(Py_ssize_t n_slots, EntryList entries) noexcept nogil:
    """Whether going through all slots is quicker than going through the entries."""
    return n_slots <= 2 * kernels.lanes * entries.n


cdef Py_ssize_t find_heavy_slots(
    EntryList entries, Py_ssize_t n_slots, double floor, Workspace* workspace, double* heavy
) noexcept nogil:
    """List in order the slots whose tally is above the floor."""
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
    """Whether the child for column a may have column c, which is -1 if it was removed."""
    return (
        c >= 0 and c != a and is_wanted(request, parent.columns[c].item)
        and not are_rivals(parent, parent.columns[a].item, parent.columns[c].item)
    )


cdef int choose_columns(
    const Node* parent, Py_ssize_t a, EntryList entries, const Request* request,
    Workspace* workspace, Node* child,
) except -1 nogil:
    """One scan sums the expected support of every extension at once."""
    cdef Py_ssize_t n_slots = parent.n_slots if request.witnesses else parent.columns[a].slot
    cdef const double* weights = <const double*>workspace.weights.data
    cdef double* tally = <double*>workspace.tally.data
    cdef double* heavy = <double*>reserve(&workspace.indices, (n_slots + PAD) * sizeof(double))
    cdef Py_ssize_t i, c, n_heavy
    cdef int32_t slot
    cdef Column* column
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
    if few_slots(n_slots, entries):
        memset(tally, 0, n_slots * sizeof(double))
    else:
        for i in range(entries.n):
            tally[entries.slots[i]] = 0
    return 0


cdef Py_ssize_t keep_chosen_entries(
    const Node* child, EntryList* entries, Workspace* workspace
) except -1 nogil:
    """Renumber slots and rows without gaps, and return how many rows are left."""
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
        found.slots[i] = renumbering[found.slots[chosen[i]]]
        found.values[i] = found.values[chosen[i]]
        found.rows[i] = row
        weights[row] = weights[old_row]
    for i in range(child.n_columns):
        renumbering[child.columns[i].slot] = -1
    entries.n = n_chosen
    return row + 1


cdef bint all_ones(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if values[i] != 1:
            return False
    return True


cdef inline Py_ssize_t mark_rows(
    const Node* parent, const Column* pivot, bint whole, Py_ssize_t n_words, int32_t* counts,
    uint64_t* row_sets, int32_t* met,
) noexcept nogil:
    """Count the pivot's rows that hold each slot, and set their bits. List the slots met."""
    cdef const Occurrence* occurrences = <const Occurrence*>pivot.data
    cdef const int32_t* slots = parent.slots
    cdef Py_ssize_t row, e, header, slot, n_met = 0, n_rows = pivot.n_occurrences
    cdef uint64_t bit
    cdef uint64_t* words
    for row in range(n_rows):
        prefetch(slots + occurrences[min(row + ROWS_AHEAD, n_rows - 1)].header)
        header, words, bit = occurrences[row].header, row_sets + row // 64, 1ULL << row % 64
        for e in range(header + 1, header + 1 + slots[header] if whole else occurrences[row].entry):
            slot = slots[e]
            met[n_met] = <int32_t>slot
            n_met += counts[slot] == 0
            counts[slot] += 1
            words[slot * n_words] |= bit
    return n_met


cdef int project_to_bits(
    const Node* parent, Py_ssize_t a, const Request* request, Workspace* workspace,
    WorkMeter* meter, Node* child,
) except -1 nogil:
    """One scan of a few certain rows. False if the child should have sparse rows after all."""
    cdef const Column* pivot = &parent.columns[a]
    cdef Py_ssize_t i, c, slot, n_met, n_heavy = 0, n_entries = 0, n_rows = pivot.n_occurrences
    cdef Py_ssize_t n_words = (n_rows + 63) // 64, n_bytes = 8 * n_words
    cdef int32_t* counts = <int32_t*>workspace.tally.data
    cdef int32_t* met = <int32_t*>reserve(&workspace.indices, (2 * parent.n_slots + 2) * 4)
    cdef int32_t* heavy = met + parent.n_slots + 1
    cdef uint64_t* row_sets = <uint64_t*>zeros(&workspace.row_sets, parent.n_slots * n_bytes)
    n_met = mark_rows(parent, pivot, request.witnesses, n_words, counts, row_sets, met)
    for i in range(n_met):
        heavy[n_heavy] = met[i]
        n_heavy += counts[met[i]] > request.floor

    cdef Column* column
    cdef uint64_t* words = <uint64_t*>reserve(&child.data_memory, n_heavy * n_bytes)
    child.columns = <Column*>reserve(&child.column_memory, n_heavy * sizeof(Column))
    child.n_columns = child.n_tail = 0
    cdef bint is_tail
    for is_tail in (True, False):
        for i in range(n_heavy if is_tail or request.witnesses else 0):
            slot, c = heavy[i], parent.column_of_slot[heavy[i]]
            if is_tail != (request.extends and c < a) or not is_passed_on(parent, a, c, request):
                continue
            if is_tail or child.n_tail or counts[slot] >= request.witness_floor:
                column = &child.columns[child.n_columns]
                column.item, column.stats.mean = parent.columns[c].item, counts[slot]
                column.stats.variance = column.third = 0
                column.data = words + child.n_columns * n_words
                memcpy(column.data, row_sets + slot * n_words, n_bytes)
                child.n_columns += 1
                child.n_tail += is_tail
                n_entries += counts[slot]
    for i in range(n_met):
        counts[met[i]] = 0
    for c in range(n_words):
        for i in range(n_met):
            row_sets[met[i] * n_words + c] = 0
    count_work(meter, 10 * n_met + 40 * n_rows + 100)

    child.layout = cheapest_layout(n_rows, n_entries, child.n_columns, child.n_tail, True)
    child.n, child.complete = n_words, True
    child.weights = memset(reserve(&child.weight_memory, n_bytes), 0xFF, n_bytes)
    if n_words:
        (<uint64_t*>child.weights)[n_words - 1] >>= -n_rows & 63
    return child.layout == BITS


cdef int project_rows(
    const Node* parent, Py_ssize_t a, double mass, const Request* request, Workspace* workspace,
    WorkMeter* meter, Node* child,
) except -1 nogil:
    """Build the child for column a, whose mean is mass."""
    cdef const Column* pivot = &parent.columns[a]
    cdef EntryList entries
    cdef Py_ssize_t i
    child.mass, child.spans = mass, parent.spans
    prepare_slots(workspace, parent.n_slots)
    # Given candidates are looked up among columns in the root's order, which this would lose.
    if parent.is_certain and pivot.n_occurrences <= 64 * MOST_WORDS and request.stamps == NULL:
        if project_to_bits(parent, a, request, workspace, meter, child):
            return 0
    gather(parent, pivot, request.witnesses, workspace, &entries)
    choose_columns(parent, a, entries, request, workspace, child)
    count_work(meter, 10 * entries.n + 20 * pivot.n_occurrences + 200)
    if child.n_columns == 0:
        return 0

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
