"""The hash table of itemsets. It numbers them, so that arrays of itemsets are arrays of integers.

The table uses open addressing. A slot is 0 when empty. Otherwise its low half is an itemset's
number plus one, and its high half is that of the itemset's hash. The hash's top bits choose the
slot, so the table grows without hashing anything again; the others spare most comparisons.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_Resize
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ufim._base.native_tuning cimport CYCLES_PER_CODE, CYCLES_PER_SLOT, LOOKUP_BATCH
from ufim._base.runtime cimport WorkMeter, count_work, new_meter, prefetch

import numpy as np

cdef enum:
    FEWEST_SLOT_BITS = 3
    NO_GAP = 0x7FFFFFFF  # a position past the end of any itemset

# An itemset to look up: `length` codes from `codes` on, skipping the one at position `gap`.
cdef struct Key:
    const int32_t* codes
    Py_ssize_t length
    Py_ssize_t gap
    uint64_t digest


@cython.final
cdef class ItemsetTable:
    """Distinct itemsets, each of ascending codes, numbered from 0 in order of arrival.

    ``ItemsetTable(rows)`` starts with the rows of a matrix. Any number of threads may find at once;
    the other methods need the table to themselves.
    """

    cdef bytearray offset_store, code_store
    cdef int64_t* offsets
    cdef int32_t* codes
    cdef Py_ssize_t n_sets
    cdef uint64_t[::1] slots
    cdef int shift  # from a hash to its slot

    def __cinit__(self, rows=None):
        self.slots, self.shift = np.zeros(1 << FEWEST_SLOT_BITS, np.uint64), 64 - FEWEST_SLOT_BITS
        self.offset_store, self.code_store = bytearray(8), bytearray(8)
        self.offsets = <int64_t*>PyByteArray_AsString(self.offset_store)
        if rows is not None:
            self.add(offsets_of_rows(rows), rows.ravel())

    def __len__(self):
        return self.n_sets

    def arrays(self):
        """Return views of the offsets and codes that were added. Adding fails while they live."""
        return (
            np.frombuffer(self.offset_store, np.int64, self.n_sets + 1),
            np.frombuffer(self.code_store, np.int32, self.offsets[self.n_sets]),
        )

    def find_rows(self, rows, without=None):
        """Return the number of each row, or -1; if given, the column `without` is left out."""
        if without is not None and not 0 <= without < rows.shape[1]:
            raise ValueError(f"the rows have no column {without}")
        gap = NO_GAP if without is None else without
        return self.look_up(offsets_of_rows(rows), rows.ravel(), gap, 1, False)[0]

    def find_subsets(self, rows):
        """Return `find_rows` without each column in turn, as a matrix with a row for each."""
        return self.look_up(offsets_of_rows(rows), rows.ravel(), 0, rows.shape[1], False)

    def add(self, const int64_t[::1] offsets not None, const int32_t[::1] codes not None):
        """Return the number of each itemset ``codes[offsets[i]:offsets[i + 1]]``, new or not."""
        cdef Py_ssize_t i, n = offsets.shape[0] - 1
        if n < 0 or offsets[0] < 0 or offsets[n] > codes.shape[0]:
            raise ValueError("the offsets lie outside the codes")
        for i in range(n):
            if offsets[i] > offsets[i + 1]:
                raise ValueError("the offsets must not decrease")
        cdef Py_ssize_t n_codes = self.offsets[self.n_sets] + offsets[n] - offsets[0]
        n += self.n_sets
        self.reserve_slots(n)
        self.offsets = <int64_t*>with_room(self.offset_store, (n + 1) * sizeof(int64_t))
        self.codes = <int32_t*>with_room(self.code_store, n_codes * sizeof(int32_t))
        return self.look_up(offsets, codes, NO_GAP, 1, True)[0]

    def toggle(self, const int32_t[::1] sets not None, const int32_t[::1] codes not None):
        """Add each ``sets[i]`` with ``codes[i]`` taken out, or else put in; return the numbers."""
        cdef Py_ssize_t n = sets.shape[0], n_codes = 0, i
        if codes.shape[0] != n:
            raise ValueError("there must be one code for each itemset")
        for i in range(n):
            if not 0 <= sets[i] < self.n_sets:
                raise IndexError(f"there is no itemset {sets[i]}")
            n_codes += self.offsets[sets[i] + 1] - self.offsets[sets[i]] + 1
        cdef int64_t[::1] ends = np.zeros(n + 1, np.int64)
        cdef int32_t[::1] toggled = np.empty(n_codes, np.int32)
        with nogil:
            for i in range(n):
                ends[i + 1] = ends[i] + self.write_toggled(sets[i], codes[i], &toggled[ends[i]])
        return self.add(ends, toggled)

    cdef inline Py_ssize_t write_toggled(
        self, int32_t number, int32_t code, int32_t* out
    ) noexcept nogil:
        """Write an itemset with `code` taken out or put in, and return its new length."""
        cdef const int32_t* old = self.codes + self.offsets[number]
        cdef Py_ssize_t length = self.offsets[number + 1] - self.offsets[number], n = 0, i
        for i in range(length):
            out[n] = old[i]
            n += old[i] != code
        if n < length:
            return n
        while n and out[n - 1] > code:
            out[n] = out[n - 1]
            n -= 1
        out[n] = code
        return length + 1

    cdef look_up(
        self, const int64_t[::1] offsets, const int32_t[::1] codes, Py_ssize_t first_gap,
        Py_ssize_t n_gaps, bint adds,
    ):
        """Return numbers[g, i]: that of itemset i without its item at position first_gap + g.

        If it `adds` the new ones, there must be room for them, and no gap. It goes in batches,
        so that the slots of a whole batch are fetched from memory at once.
        """
        cdef Py_ssize_t g, i, size, start = 0, n = offsets.shape[0] - 1
        cdef const int32_t* first = &codes[0] if codes.shape[0] else NULL
        cdef int32_t[:, ::1] numbers = np.empty((n_gaps, n), np.int32)
        cdef Key[LOOKUP_BATCH] wholes, keys
        cdef uint64_t* slot
        cdef WorkMeter meter = new_meter()
        with nogil:
            while start < n:
                size = min(LOOKUP_BATCH, n - start)
                for i in range(start, start + size):
                    wholes[i - start] = key_of(first + offsets[i], offsets[i + 1] - offsets[i])
                for g in range(n_gaps):
                    for i in range(size):
                        keys[i] = with_gap(wholes[i], first_gap + g)
                        prefetch(&self.slots[keys[i].digest >> self.shift])
                    for i in range(size):
                        slot = self.slot_of(&keys[i])
                        if adds and not slot[0]:
                            slot[0] = self.store(&keys[i])
                        numbers[g, start + i] = number_in(slot[0])
                    count_work(&meter, size * (CYCLES_PER_SLOT + CYCLES_PER_CODE * keys[0].length))
                start += size
        return numbers.base

    cdef inline uint64_t store(self, const Key* key) noexcept nogil:
        """Append a new itemset, and return what its slot must hold."""
        cdef int64_t end = self.offsets[self.n_sets]
        if key.length:
            memcpy(self.codes + end, key.codes, key.length * sizeof(int32_t))
        self.n_sets += 1
        self.offsets[self.n_sets] = end + key.length
        return key.digest >> 32 << 32 | <uint64_t>self.n_sets

    cdef inline uint64_t* slot_of(self, const Key* key) noexcept nogil:
        """Return the slot that holds the itemset, or the empty one that it would take."""
        cdef Py_ssize_t at = key.digest >> self.shift
        while self.slots[at]:
            if (self.slots[at] ^ key.digest) >> 32 == 0 and self.is_at(key, self.slots[at]):
                break
            at = (at + 1) & (self.slots.shape[0] - 1)
        return &self.slots[at]

    cdef inline bint is_at(self, const Key* key, uint64_t slot) noexcept nogil:
        """Return whether the itemset in this filled slot is the key's."""
        cdef const int64_t* ends = self.offsets + number_in(slot)
        cdef Py_ssize_t i, differences = 0
        if ends[1] - ends[0] != key.length:
            return False
        for i in range(key.length):
            differences |= self.codes[ends[0] + i] ^ key.codes[i + (i >= key.gap)]
        return differences == 0

    cdef int reserve_slots(self, Py_ssize_t n_sets) except -1:
        """Have at least two slots for each of `n_sets` itemsets."""
        if n_sets > INT32_MAX:
            raise MemoryError("more than 2**31 - 1 distinct itemsets")
        cdef int shift = self.shift
        while <int64_t>1 << (63 - shift) < n_sets:
            shift -= 1
        if shift == self.shift:
            return 0
        cdef uint64_t[::1] slots = np.zeros(<int64_t>1 << (64 - shift), np.uint64)
        cdef Py_ssize_t old, at
        cdef WorkMeter meter = new_meter()
        with nogil:
            for old in range(self.slots.shape[0]):
                if self.slots[old]:
                    at = self.slots[old] >> shift
                    while slots[at]:
                        at = (at + 1) & (slots.shape[0] - 1)
                    slots[at] = self.slots[old]
                    count_work(&meter, CYCLES_PER_SLOT)
        self.slots, self.shift = slots, shift
        return 0


cdef inline uint64_t mixed(int32_t code) noexcept nogil:
    """Hash one code: multiply by 2^64 over the golden ratio, fold the halves, multiply again."""
    cdef uint64_t bits = (<uint64_t><uint32_t>code + 1) * 0x9E3779B97F4A7C15ULL
    return (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL


cdef inline Key key_of(const int32_t* codes, Py_ssize_t length) noexcept nogil:
    """Make the key of codes[length]. Its hash is a sum over the items."""
    cdef uint64_t digest = 0
    cdef Py_ssize_t i
    for i in range(length):
        digest += mixed(codes[i])
    return Key(codes, length, NO_GAP, digest)


cdef inline Key with_gap(Key whole, Py_ssize_t gap) noexcept nogil:
    """Make the key of an itemset less its item at position `gap`, if it has one there."""
    if gap >= whole.length:
        return whole
    return Key(whole.codes, whole.length - 1, gap, whole.digest - mixed(whole.codes[gap]))


cdef inline int32_t number_in(uint64_t slot) noexcept nogil:
    return <int32_t><uint32_t>slot - 1


cdef offsets_of_rows(rows):
    return np.arange(len(rows) + 1, dtype=np.int64) * rows.shape[1]


cdef char* with_room(bytearray store, Py_ssize_t size) except NULL:
    # NumPy views these stores. Unlike a Buffer, a bytearray refuses to move while it is viewed.
    if size > len(store) and PyByteArray_Resize(store, size + size // 4) < 0:
        raise MemoryError
    return PyByteArray_AsString(store)
