# An open-addressing hash table from 64-bit keys to item codes.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free


cdef enum:
    FIRST_SLOTS = 256
    CACHED_SLOTS = 16384  # as many as stay in the processor's cache


cdef struct Slot:
    uint64_t key
    int32_t number  # the code plus one, so that zeroed memory is an empty table
    uint32_t note  # for the table's user


cdef struct KeyTable:
    Slot* slots
    size_t mask
    size_t n_keys


cdef inline Slot* find_slot(const KeyTable* table, uint64_t key) noexcept nogil:
    """Return the slot that holds the key, or the empty one where it belongs."""
    cdef uint64_t mixed = (key ^ (key >> 29)) * 0x9E3779B97F4A7C15ULL  # 2**64 / the golden ratio
    cdef size_t at = <size_t>(mixed >> 32) & table.mask
    while table.slots[at].key != key and table.slots[at].number:
        at = (at + 1) & table.mask
    return &table.slots[at]


cdef inline int resize_table(KeyTable* table, size_t n_slots) except -1 nogil:
    """Allocate or enlarge a table; n_slots is a power of two."""
    cdef KeyTable old = table[0]
    cdef size_t at
    cdef Slot* slots = <Slot*>calloc(n_slots, sizeof(Slot))
    if slots == NULL:
        raise MemoryError("no memory for the table of items")
    table.slots = slots
    table.mask = n_slots - 1
    if old.slots != NULL:
        for at in range(old.mask + 1):
            if old.slots[at].number:
                find_slot(table, old.slots[at].key)[0] = old.slots[at]
        free(old.slots)
    return 0


cdef inline int fill_slot(KeyTable* table, Slot* slot, uint64_t key, int32_t code) except -1 nogil:
    """Fill an empty slot, after which no pointer to a slot is valid."""
    slot.key = key
    slot.number = code + 1
    table.n_keys += 1
    # Collisions cost branch misses, so a table that fits in the cache is kept emptier.
    if table.n_keys * (8 if table.mask < CACHED_SLOTS else 2) > table.mask:
        resize_table(table, 2 * (table.mask + 1))
    return 0


cdef inline int32_t code_of_key(KeyTable* table, uint64_t key) except -1 nogil:
    """Return the key's code. A new key is added, and its code is the number of earlier keys."""
    cdef Slot* slot = find_slot(table, key)
    if slot.number:
        return slot.number - 1
    fill_slot(table, slot, key, <int32_t>table.n_keys)
    return <int32_t>table.n_keys - 1
