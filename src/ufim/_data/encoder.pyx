"""Number the distinct integers of a column, in order of first appearance.

A value above all earlier ones is new, so it is hashed only when a lower one comes. Ids that ascend,
as most tables' do, are therefore never hashed.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from ufim._data.key_table cimport FIRST_SLOTS, KeyTable, Slot, fill_slot, find_slot, resize_table

import numpy as np

ctypedef fused integer:
    int32_t
    int64_t


@cython.final
cdef class IntegerEncoder:
    """Takes a column piece by piece."""

    cdef int64_t[::1] values  # the distinct ones, in order of their codes
    cdef int32_t n_distinct
    cdef int64_t highest
    cdef KeyTable table  # which holds the first `table.n_keys` of them

    def __cinit__(self, Py_ssize_t n_labels):
        self.values = np.empty(n_labels, np.int64)  # room that is never written costs no memory
        resize_table(&self.table, FIRST_SLOTS)

    def __dealloc__(self):
        free(self.table.slots)

    def add(self, const integer[::1] labels, int32_t[::1] codes):
        """Write the code of labels[i] to codes[i]. All calls together bring at most `n_labels`."""
        cdef Py_ssize_t i
        cdef int32_t code = 0
        with nogil:
            for i in range(min(labels.shape[0], codes.shape[0])):
                if i == 0 or labels[i] != labels[i - 1]:  # a transaction's rows stand together
                    code = find_slot(&self.table, <uint64_t>labels[i]).number - 1
                    if code < 0:
                        code = self.code_of_unhashed(labels[i])
                codes[i] = code

    cdef int32_t code_of_unhashed(self, int64_t label) except -1 nogil:
        """Return the code of a label that the table lacks: a new one, or one not yet hashed."""
        cdef Slot* slot
        cdef uint64_t key
        if self.n_distinct == 0 or label > self.highest:
            self.highest = label
        elif label == self.values[self.n_distinct - 1]:  # a run that goes on in the next piece
            return self.n_distinct - 1
        else:
            while <int32_t>self.table.n_keys < self.n_distinct:
                key = <uint64_t>self.values[self.table.n_keys]
                fill_slot(&self.table, find_slot(&self.table, key), key, <int32_t>self.table.n_keys)
            slot = find_slot(&self.table, <uint64_t>label)
            if slot.number:
                return slot.number - 1
        self.values[self.n_distinct] = label
        self.n_distinct += 1
        return self.n_distinct - 1

    def distinct(self):
        """Return the distinct integers, in order of their codes."""
        return np.asarray(self.values)[: self.n_distinct].copy()
