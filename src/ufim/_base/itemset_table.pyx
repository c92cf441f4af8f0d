"""The hash table of itemsets. It numbers them, so that arrays of itemsets are arrays of integers.

The table uses open addressing. A slot is 0 when empty. Otherwise its low half is an itemset's
number plus one, and its high half is that of the itemset's hash. The hash's top bits choose the
slot, so the table grows without hashing anything again; the others spare most comparisons.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_Resize
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ufim._base.native_tuning cimport CYCLES_PER_CODE, CYCLES_PER_SLOT, LOOKUP_BATCH
from ufim._base.runtime cimport WorkMeter, count_work, new_meter, prefetch

import numpy as np

cdef enum:
    FEWEST_SLOT_BITS = 3
    UNEVEN = -1  # the width of a table whose itemsets differ in length


# An itemset to look up: `length` codes from `codes` on, skipping the one at position `gap`.
cdef struct Key:
    const int32_t* codes
    Py_ssize_t length
    Py_ssize_t gap  # equal to length if nothing is skipped
    uint64_t digest


@cython.final
cdef class ItemsetTable:
    """Distinct itemsets, each of ascending codes, numbered from 0 in order of arrival.

    ``ItemsetTable(rows)`` numbers the rows of a matrix by their positions; of equal rows it finds
    the first. It does not copy the matrix, which must not change, and takes no other itemsets.

    Any number of threads may find at once; the other methods need the table to themselves.
    """

    cdef const int32_t[:, ::1] matrix
    cdef Py_ssize_t width  # of the matrix, or UNEVEN if the itemsets are in the two stores
    cdef bytearray offset_store, code_store
    cdef int64_t* offsets
    cdef int32_t* codes
    cdef Py_ssize_t n_sets
    cdef uint64_t[::1] slots
    cdef int shift  # from a hash to its slot

    def __cinit__(self, const int32_t[:, ::1] rows=None):
        self.slots, self.shift = np.zeros(1 << FEWEST_SLOT_BITS, np.uint64), 64 - FEWEST_SLOT_BITS
        if rows is None:
            self.width = UNEVEN
            self.offset_store, self.code_store = bytearray(8), bytearray(8)
            self.offsets = <int64_t*>PyByteArray_AsString(self.offset_store)
            return
        self.matrix, self.width, self.codes = rows, rows.shape[1], <int32_t*>first_cell(rows)
        self.reserve_slots(rows.shape[0])
        self.n_sets = rows.shape[0]
        self.look_up_rows(rows, self.width, NULL)

    def __len__(self):
        return self.n_sets

    def arrays(self):
        """Return views of the offsets and codes that were added. Adding fails while they live."""
        self.refuse_matrix()
        return (
            np.frombuffer(self.offset_store, np.int64, self.n_sets + 1),
            np.frombuffer(self.code_store, np.int32, self.offsets[self.n_sets]),
        )

    def find(self, const int32_t[::1] codes not None):
        """Return the number of one itemset, or -1."""
        cdef Py_ssize_t length = codes.shape[0]
        cdef Key key = self.key_of(&codes[0] if length else NULL, length, length)
        return number_in(self.slot_of(&key)[0])

    def find_rows(self, const int32_t[:, ::1] rows not None, without=None):
        """Return the number of each row, or -1; if given, the column `without` is left out."""
        if without is not None and not 0 <= without < rows.shape[1]:
            raise ValueError(f"the rows have no column {without}")
        found = np.empty(rows.shape[0], np.int64)
        cdef int64_t[::1] numbers = found
        if rows.shape[0]:
            self.look_up_rows(rows, rows.shape[1] if without is None else without, &numbers[0])
        return found

    def beat_subsets(
        self, const int32_t[:, ::1] rows not None, const double[:] supports not None,
        double[::1] bars not None,
    ):
        """Mark the table's itemsets that are beaten by one of these rows, of one item more.

        A row beats its subset i if its support is at least bars[i], which is then made infinite.
        """
        if (rows.shape[1], len(rows), len(bars)) != (self.width + 1, len(supports), self.n_sets):
            raise ValueError("the rows, their supports and the bars do not fit the table")
        cdef Py_ssize_t n = len(rows), width = rows.shape[1], batch, start, size, gap, number, i
        cdef const int32_t* codes
        cdef uint64_t digest
        cdef uint64_t wholes[LOOKUP_BATCH]
        cdef Key keys[LOOKUP_BATCH]
        cdef WorkMeter meter = new_meter()
        with nogil:
            for batch in range(n_batches(n)):
                start = batch * LOOKUP_BATCH
                size = min(LOOKUP_BATCH, n - start)
                for i in range(size):
                    wholes[i] = hash_of(&rows[start + i, 0], width)
                for gap in range(width):  # one gap for many rows keeps the branches predictable
                    for i in range(size):
                        codes = &rows[start + i, 0]
                        digest = wholes[i] - mixed(codes[gap])
                        keys[i] = self.hashed_key(codes, width - 1, gap, digest)
                    for i in range(size):
                        number = number_in(self.slot_of(&keys[i])[0])
                        if number >= 0 and supports[start + i] >= bars[number]:
                            bars[number] = INFINITY
                count_work(&meter, CYCLES_PER_SLOT * width * size)

    def add(self, const int64_t[::1] offsets not None, const int32_t[::1] codes not None):
        """Return the number of each itemset ``codes[offsets[i]:offsets[i + 1]]``, new or not."""
        cdef Py_ssize_t n = offsets.shape[0] - 1, batch, start, size, length, i
        cdef const int32_t* first = &codes[0] if codes.shape[0] else NULL
        if n < 0 or offsets[0] < 0 or offsets[n] > codes.shape[0]:
            raise ValueError("the offsets lie outside the codes")
        for i in range(n):
            if offsets[i] > offsets[i + 1]:
                raise ValueError("the offsets must not decrease")
        self.reserve(n, offsets[n] - offsets[0])
        found = np.empty(n, np.int32)
        cdef int32_t[::1] numbers = found
        cdef Key keys[LOOKUP_BATCH]
        cdef WorkMeter meter = new_meter()
        with nogil:
            for batch in range(n_batches(n)):
                start = batch * LOOKUP_BATCH
                size = min(LOOKUP_BATCH, n - start)
                for i in range(size):
                    length = offsets[start + i + 1] - offsets[start + i]
                    keys[i] = self.key_of(first + offsets[start + i], length, length)
                for i in range(size):
                    numbers[start + i] = self.add_one(&keys[i])
                    count_work(&meter, CYCLES_PER_SLOT + CYCLES_PER_CODE * keys[i].length)
        return found

    def toggle(self, const int32_t[::1] sets not None, const int32_t[::1] codes not None):
        """Add each ``sets[i]`` with ``codes[i]`` taken out, or else put in; return the numbers."""
        cdef Py_ssize_t n = sets.shape[0], n_codes = 0, i
        self.refuse_matrix()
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

    cdef inline int32_t add_one(self, const Key* key) noexcept nogil:
        """Return the itemset's number, new or not. There must be room for it."""
        cdef uint64_t* slot = self.slot_of(key)
        cdef int64_t end = self.offsets[self.n_sets]
        if not slot[0]:
            if key.length:
                memcpy(self.codes + end, key.codes, key.length * sizeof(int32_t))
            slot[0] = filled_slot(key.digest, self.n_sets)
            self.n_sets += 1
            self.offsets[self.n_sets] = end + key.length
        return <int32_t>number_in(slot[0])

    cdef int look_up_rows(
        self, const int32_t[:, ::1] rows, Py_ssize_t gap, int64_t* numbers
    ) except -1:
        """Write each row's number; or, if `numbers` is NULL, enter each row under its position."""
        cdef Py_ssize_t n = rows.shape[0], width = rows.shape[1], batch, start, size, i
        cdef Py_ssize_t length = width - (gap < width)
        cdef const int32_t* first = first_cell(rows)
        cdef Key keys[LOOKUP_BATCH]
        cdef uint64_t* slot
        cdef WorkMeter meter = new_meter()
        with nogil:
            for batch in range(n_batches(n)):
                start = batch * LOOKUP_BATCH
                size = min(LOOKUP_BATCH, n - start)
                for i in range(size):
                    keys[i] = self.key_of(first + (start + i) * width, length, gap)
                for i in range(size):
                    slot = self.slot_of(&keys[i])
                    if numbers != NULL:
                        numbers[start + i] = number_in(slot[0])
                    elif not slot[0]:
                        slot[0] = filled_slot(keys[i].digest, start + i)
                count_work(&meter, (CYCLES_PER_SLOT + CYCLES_PER_CODE * width) * size)
        return 0

    cdef inline Key key_of(
        self, const int32_t* codes, Py_ssize_t length, Py_ssize_t gap
    ) noexcept nogil:
        """Hash an itemset, and make its key."""
        if gap == length:
            return self.hashed_key(codes, length, gap, hash_of(codes, length))
        return self.hashed_key(codes, length, gap, hash_of(codes, length + 1) - mixed(codes[gap]))

    cdef inline Key hashed_key(
        self, const int32_t* codes, Py_ssize_t length, Py_ssize_t gap, uint64_t digest
    ) noexcept nogil:
        """Make the key of an itemset whose hash is known, and ask memory for its slot."""
        prefetch(&self.slots[digest >> self.shift])
        return Key(codes, length, gap, digest)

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
        cdef Py_ssize_t number = number_in(slot), length = self.width, i
        cdef int64_t start = number * length
        if length == UNEVEN:
            start = self.offsets[number]
            length = self.offsets[number + 1] - start
        if length != key.length:
            return False
        cdef const int32_t* codes = self.codes + start
        for i in range(key.gap):
            if codes[i] != key.codes[i]:
                return False
        for i in range(key.gap, length):
            if codes[i] != key.codes[i + 1]:
                return False
        return True

    cdef int refuse_matrix(self) except -1:
        if self.width != UNEVEN:
            raise TypeError("a table over the rows of a matrix can only find itemsets")
        return 0

    cdef int reserve(self, Py_ssize_t n_sets, Py_ssize_t n_codes) except -1:
        """Make room for this many more itemsets and codes."""
        self.refuse_matrix()
        n_codes += self.offsets[self.n_sets]
        n_sets += self.n_sets
        self.reserve_slots(n_sets)
        self.offsets = <int64_t*>with_room(self.offset_store, (n_sets + 1) * sizeof(int64_t))
        self.codes = <int32_t*>with_room(self.code_store, n_codes * sizeof(int32_t))
        return 0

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


cdef inline uint64_t hash_of(const int32_t* codes, Py_ssize_t length) noexcept nogil:
    """Hash an itemset by a sum over its items, so that a subset's hash is one subtraction away."""
    cdef uint64_t digest = 0
    cdef Py_ssize_t i
    for i in range(length):
        digest += mixed(codes[i])
    return digest


cdef inline uint64_t filled_slot(uint64_t digest, Py_ssize_t number) noexcept nogil:
    return digest >> 32 << 32 | <uint64_t>(number + 1)


cdef inline Py_ssize_t number_in(uint64_t slot) noexcept nogil:
    return <Py_ssize_t><uint32_t>slot - 1


cdef inline Py_ssize_t n_batches(Py_ssize_t n) noexcept nogil:
    return (n + LOOKUP_BATCH - 1) // LOOKUP_BATCH


cdef inline const int32_t* first_cell(const int32_t[:, ::1] rows) noexcept:
    return &rows[0, 0] if rows.shape[0] and rows.shape[1] else NULL


cdef char* with_room(bytearray store, Py_ssize_t size) except NULL:
    # NumPy views these stores. Unlike a Buffer, a bytearray refuses to move while it is viewed.
    if size > len(store) and PyByteArray_Resize(store, size + size // 4) < 0:
        raise MemoryError
    return PyByteArray_AsString(store)
