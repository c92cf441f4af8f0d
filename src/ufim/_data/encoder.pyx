"""Number the distinct values of a column, in order of first appearance."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp

from ufim._data.key_table cimport Slot, fill_slot, find_slot, resize_table
from ufim._data.text_table cimport (
    Span, TextTable, code_of_text, free_table, stored, text, trimmed,
)

import numpy as np

ctypedef fused integer:
    int32_t
    int64_t


@cython.final
cdef inline int check_offsets(int64_t start, int64_t stop, int64_t size) except -1 nogil:
    if not 0 <= start <= stop <= size:
        with gil:
            raise ValueError("an Arrow string array has invalid offsets")
    return 0


cdef class Encoder:
    """Takes a column piece by piece: either integers or texts, never both."""

    cdef TextTable table

    def __cinit__(self):
        resize_table(&self.table.keys, 256)

    def __dealloc__(self):
        free_table(&self.table)

    def __len__(self):
        return self.table.keys.n_keys

    def add_integers(self, const integer[::1] labels, int32_t[::1] codes):
        """Write each label's code."""
        cdef Slot* slot
        cdef Py_ssize_t i
        with nogil:
            for i in range(min(labels.shape[0], codes.shape[0])):
                if i and labels[i] == labels[i - 1]:  # a transaction's rows mostly stand together
                    codes[i] = codes[i - 1]
                    continue
                slot = find_slot(&self.table.keys, <uint64_t>labels[i])
                if slot.number:
                    codes[i] = slot.number - 1
                else:
                    codes[i] = <int32_t>self.table.keys.n_keys
                    fill_slot(&self.table.keys, slot, <uint64_t>labels[i], codes[i])

    def add_texts(
        self,
        const integer[::1] offsets,
        const unsigned char[::1] content,
        bint trim,
        int32_t[::1] codes,
    ):
        """Write the code of each text of an Arrow string array."""
        cdef text base = &content[0] if content.shape[0] else <text>b""
        cdef Span label
        cdef Py_ssize_t i, size, last_size = -1
        with nogil:
            for i in range(min(offsets.shape[0] - 1, codes.shape[0])):
                check_offsets(offsets[i], offsets[i + 1], content.shape[0])
                label = Span(base + offsets[i], base + offsets[i + 1])
                size = label.stop - label.start
                # A transaction's rows mostly stand together.
                if size == last_size and memcmp(label.start - size, label.start, size) == 0:
                    codes[i] = codes[i - 1]
                    continue
                last_size = size
                codes[i] = self.code_of(label, trim)

    def add_indexed_texts(
        self,
        const integer[::1] offsets,
        const unsigned char[::1] content,
        bint trim,
        const int32_t[::1] indices,
        int32_t[::1] codes,
    ):
        """The same for a dictionary array, each of whose entries is looked up once, if used."""
        cdef int32_t[::1] known = np.full(offsets.shape[0] - 1, -1, np.int32)
        cdef text base = &content[0] if content.shape[0] else <text>b""
        cdef Py_ssize_t i, at
        with nogil:
            for i in range(min(indices.shape[0], codes.shape[0])):
                at = indices[i]
                if not 0 <= at < known.shape[0]:
                    with gil:
                        raise ValueError("an Arrow dictionary array has invalid indices")
                if known[at] < 0:
                    check_offsets(offsets[at], offsets[at + 1], content.shape[0])
                    known[at] = self.code_of(Span(base + offsets[at], base + offsets[at + 1]), trim)
                codes[i] = known[at]

    cdef inline int32_t code_of(self, Span label, bint trim) except -1 nogil:
        return code_of_text(&self.table, trimmed(label.start, label.stop) if trim else label)

    def integers(self):
        """Return the distinct integers, in order of their codes."""
        result = np.empty(self.table.keys.n_keys, np.int64)
        cdef int64_t[::1] distinct = result
        cdef const Slot* slots = self.table.keys.slots
        cdef size_t at
        with nogil:
            for at in range(self.table.keys.mask + 1):
                if slots[at].number:
                    distinct[slots[at].number - 1] = <int64_t>slots[at].key
        return result

    def texts(self):
        """Return the distinct texts, in order of their codes, packed."""
        return stored(&self.table.texts)
