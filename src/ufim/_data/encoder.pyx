"""Number the distinct integers of a column, in order of first appearance.

A value above all earlier ones is new, so it is hashed only when a lower one comes. Ids that ascend,
as most tables' do, are therefore never hashed.
"""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from ufim._data.key_table cimport FIRST_SLOTS, KeyTable, code_of_key, resize_table

import numpy as np


def number_integers(pieces, Py_ssize_t n_labels):
    """Return a code for each of the `n_labels` integers in these pieces, and the distinct ones."""
    cdef int32_t[::1] codes = np.empty(n_labels, np.int32)
    cdef int64_t[::1] distinct = np.empty(n_labels, np.int64)  # unwritten room costs no memory
    cdef const int64_t[::1] labels
    cdef int64_t i, n_done = 0, previous = 0, highest = 0
    cdef int32_t code = 0, n_distinct = 0
    cdef KeyTable table = KeyTable(NULL, 0, 0)  # of the first `table.n_keys` distinct values
    resize_table(&table, FIRST_SLOTS)
    try:
        for labels in pieces:
            with nogil:
                for i in range(labels.shape[0]):
                    if n_distinct == 0 or labels[i] > highest:
                        code, highest = n_distinct, labels[i]
                    elif labels[i] != previous:  # a transaction's rows often stand together
                        while <int32_t>table.n_keys < n_distinct:
                            code_of_key(&table, distinct[table.n_keys])
                        code = code_of_key(&table, labels[i])
                    if code == n_distinct:
                        distinct[code] = labels[i]
                        n_distinct += 1
                    codes[n_done + i], previous = code, labels[i]
            n_done += labels.shape[0]
    finally:
        free(table.slots)
    return codes.base, distinct.base[:n_distinct].copy()
