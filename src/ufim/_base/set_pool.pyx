"""Numbers for sets of item codes, so that whole arrays of sets can be handled as integers."""

cimport cython
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_Resize
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from ufim._base.hashing cimport (
    absorb, finish, make_slot, may_hold, position_in, prefetch_slot, same_codes
)

import numpy as np

cdef enum:
    BATCH = 32  # slots requested from memory before the first one is read
    STEPS_BETWEEN_SIGNAL_CHECKS = 1 << 20


cdef char* with_room(bytearray store, Py_ssize_t size) except NULL:
    # A bytearray grows by realloc, which moves no pages, and refuses to while it is viewed.
    if size > len(store) and PyByteArray_Resize(store, size + size // 4) < 0:
        raise MemoryError
    return PyByteArray_AsString(store)


@cython.final
cdef class SetPool:
    """Distinct sets of ascending codes, numbered from 0 in order of arrival.

    Any number of threads may `find` at once; the other methods need the pool to themselves.
    """

    cdef bytearray offset_store, code_store
    cdef int64_t* starts
    cdef int32_t* cells
    cdef Py_ssize_t n_sets
    cdef uint64_t[::1] slots
    cdef int shift  # a hash's top bits choose its slot, so the table grows without rehashing

    def __cinit__(self):
        self.offset_store = bytearray(8)
        self.code_store = bytearray(8)
        self.starts = <int64_t*>PyByteArray_AsString(self.offset_store)
        self.slots = np.zeros(8, np.uint64)
        self.shift = 61

    def __len__(self):
        return self.n_sets

    def arrays(self):
        """Return views of the offsets and codes. The pool cannot grow while they live."""
        return (
            np.frombuffer(self.offset_store, np.int64, self.n_sets + 1),
            np.frombuffer(self.code_store, np.int32, self.starts[self.n_sets]),
        )

    def add(self, const int64_t[::1] offsets not None, const int32_t[::1] codes not None):
        """Return the number of each set ``codes[offsets[i]:offsets[i + 1]]``."""
        cdef Py_ssize_t n = offsets.shape[0] - 1, i
        cdef const int32_t* first = &codes[0] if codes.shape[0] else NULL
        if n < 0 or offsets[0] < 0 or offsets[n] > codes.shape[0]:
            raise ValueError("the offsets lie outside the codes")
        for i in range(n):
            if offsets[i] > offsets[i + 1]:
                raise ValueError("the offsets must not decrease")
        self.reserve(n, offsets[n] - offsets[0])
        found = np.empty(n, np.int32)
        cdef int32_t[::1] numbers = found
        cdef Py_ssize_t start = 0, size, steps = 0
        with nogil:
            while start < n:
                size = min(BATCH, n - start)
                self.number_batch(first, &offsets[start], size, &numbers[start], &steps)
                start += size
        return found

    def find(self, const int32_t[::1] codes not None):
        """Return the number of one set, or -1."""
        cdef Py_ssize_t length = codes.shape[0]
        cdef const int32_t* first = &codes[0] if length else NULL
        return position_in(self.slots[self.probe(finish(absorb(0, first, length)), first, length)])

    def toggle(self, const int32_t[::1] sets not None, const int32_t[::1] codes not None):
        """Return the number of each ``sets[i]`` with ``codes[i]`` taken out, or else put in."""
        cdef Py_ssize_t n = sets.shape[0], n_cells = 0, longest = 0, length, i
        if codes.shape[0] != n:
            raise ValueError("there must be one code for each set")
        for i in range(n):
            if not 0 <= sets[i] < self.n_sets:
                raise IndexError(f"there is no set {sets[i]}")
            length = self.starts[sets[i] + 1] - self.starts[sets[i]] + 1
            n_cells += length
            longest = max(longest, length)
        self.reserve(n, n_cells)
        found = np.empty(n, np.int32)
        cdef int32_t[::1] numbers = found
        cdef int32_t[::1] scratch = np.empty(BATCH * longest + 1, np.int32)
        cdef int64_t offsets[BATCH + 1]
        cdef Py_ssize_t start = 0, size, steps = 0
        offsets[0] = 0
        with nogil:
            while start < n:
                size = min(BATCH, n - start)
                for i in range(size):
                    offsets[i + 1] = offsets[i] + self.write_toggled(
                        sets[start + i], codes[start + i], &scratch[offsets[i]]
                    )
                self.number_batch(&scratch[0], offsets, size, &numbers[start], &steps)
                start += size
        return found

    cdef inline Py_ssize_t write_toggled(
        self, int32_t number, int32_t code, int32_t* out
    ) noexcept nogil:
        cdef const int32_t* old = self.cells + self.starts[number]
        cdef Py_ssize_t length = self.starts[number + 1] - self.starts[number], n = 0, i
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

    cdef int number_batch(
        self,
        const int32_t* codes,
        const int64_t* offsets,
        Py_ssize_t size,
        int32_t* numbers,
        Py_ssize_t* steps,
    ) except -1 nogil:
        cdef uint64_t digests[BATCH]
        cdef Py_ssize_t i, length, at
        cdef int64_t end
        for i in range(size):
            digests[i] = finish(absorb(0, codes + offsets[i], offsets[i + 1] - offsets[i]))
            prefetch_slot(&self.slots[digests[i] >> self.shift])
        for i in range(size):
            length = offsets[i + 1] - offsets[i]
            at = self.probe(digests[i], codes + offsets[i], length)
            if not self.slots[at]:
                end = self.starts[self.n_sets]
                if length:
                    memcpy(self.cells + end, codes + offsets[i], length * sizeof(int32_t))
                self.slots[at] = make_slot(digests[i], self.n_sets)
                self.n_sets += 1
                self.starts[self.n_sets] = end + length
            numbers[i] = <int32_t>position_in(self.slots[at])
        steps[0] += size + offsets[size] - offsets[0]
        if steps[0] >= STEPS_BETWEEN_SIGNAL_CHECKS:
            steps[0] = 0
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef inline Py_ssize_t probe(
        self, uint64_t digest, const int32_t* codes, Py_ssize_t length
    ) noexcept nogil:
        """The slot that holds the set, or the empty one that it would take."""
        cdef Py_ssize_t at = digest >> self.shift, number
        while self.slots[at]:
            if may_hold(self.slots[at], digest):
                number = position_in(self.slots[at])
                if self.starts[number + 1] - self.starts[number] == length and same_codes(
                    self.cells + self.starts[number], codes, length
                ):
                    break
            at = (at + 1) & (self.slots.shape[0] - 1)
        return at

    cdef int reserve(self, Py_ssize_t n_sets, Py_ssize_t n_cells) except -1:
        """Make room for this many more sets and codes."""
        n_cells += self.starts[self.n_sets]
        n_sets += self.n_sets
        if n_sets > INT32_MAX:
            raise MemoryError("more than 2**31 - 1 distinct sets")
        self.starts = <int64_t*>with_room(self.offset_store, (n_sets + 1) * sizeof(int64_t))
        self.cells = <int32_t*>with_room(self.code_store, n_cells * sizeof(int32_t))
        cdef int shift = self.shift
        while <int64_t>1 << (63 - shift) < n_sets:
            shift -= 1
        if shift == self.shift:
            return 0
        cdef uint64_t[::1] slots = np.zeros(<int64_t>1 << (64 - shift), np.uint64)
        cdef Py_ssize_t old, at
        with nogil:
            for old in range(self.slots.shape[0]):
                if self.slots[old]:
                    at = self.slots[old] >> shift
                    while slots[at]:
                        at = (at + 1) & (slots.shape[0] - 1)
                    slots[at] = self.slots[old]
                if (old + 1) % STEPS_BETWEEN_SIGNAL_CHECKS == 0:
                    with gil:
                        PyErr_CheckSignals()
        self.slots = slots
        self.shift = shift
        return 0
