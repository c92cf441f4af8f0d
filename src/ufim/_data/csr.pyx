"""The passes that make CSR arrays: they add rows, group entries by row, check and merge them.

CSR arrays are `indices` and `data`, with an item's code and its probability for each entry, and
`indptr`, which says where each row's entries start and where the last row's end.
"""

from libc.stdint cimport int32_t, int64_t

from ufim._base.runtime cimport WorkMeter, count_work, count_work_with_gil, new_meter
from ufim._base.runtime cimport extend, hand_over, release

import numpy as np

from ufim._data.limits import check_size

cdef int CYCLES_PER_ENTRY = 10
cdef int64_t MOST_AHEAD = 1 << 28  # rows or entries for which room is made before they come

# A scaler's rounding can leave a value this far outside [0, 1]: four steps of a float32 above 1.
# Such a value is read as 0 or 1.
ROUNDING = 5e-7


cdef class Builder:
    """Growing CSR arrays. Writers reserve room, then write through the pointers."""

    def __cinit__(self, int64_t n_rows=0, int64_t n_entries=0):
        """Make room for about so many. Room that is never written costs no memory."""
        self.row_capacity = self.entry_capacity = -1
        self.reserve(min(n_rows, MOST_AHEAD), min(n_entries, MOST_AHEAD))
        self.indptr[0] = 0

    def __dealloc__(self):
        release(&self.indptr_memory)
        release(&self.indices_memory)
        release(&self.data_memory)

    cdef int reserve(self, int64_t n_rows, int64_t n_entries) except -1:
        """Make room for this many more rows and entries."""
        n_rows += self.n_rows
        n_entries += self.n_entries
        if n_rows <= self.row_capacity and n_entries <= self.entry_capacity:
            return 0
        check_size(self.n_rows, 0, self.n_entries)
        self.indptr = <int64_t*>extend(&self.indptr_memory, (n_rows + 1) * sizeof(int64_t))
        self.indices = <int32_t*>extend(&self.indices_memory, n_entries * sizeof(int32_t))
        self.data = <double*>extend(&self.data_memory, n_entries * sizeof(double))
        self.row_capacity = self.indptr_memory.capacity // sizeof(int64_t) - 1
        n_codes = self.indices_memory.capacity // sizeof(int32_t)
        self.entry_capacity = min(n_codes, self.data_memory.capacity // sizeof(double))
        return 0

    def add_matrix(self, const double[:, :] matrix):
        """Append the cells that are not zero, unchecked."""
        cdef Py_ssize_t row, column, n_columns = matrix.shape[1]
        cdef int64_t end = self.n_entries
        cdef double p
        self.reserve(matrix.shape[0], matrix.shape[0] * n_columns)
        cdef int32_t* indices = self.indices
        cdef double* data = self.data
        with nogil:
            for row in range(matrix.shape[0]):
                for column in range(n_columns):
                    # Zeros are written and then overwritten, which saves an unpredictable branch.
                    p = matrix[row, column]
                    indices[end] = <int32_t>column
                    data[end] = p
                    end += p != 0
                self.indptr[self.n_rows + row + 1] = end
        self.n_rows += matrix.shape[0]
        self.n_entries = end

    def finish(self):
        """Hand over indptr, indices and data, cut to size. This ends the builder's use."""
        self.row_capacity = self.entry_capacity = -1
        indptr = hand_over(&self.indptr_memory, (self.n_rows + 1) * sizeof(int64_t))
        indices = hand_over(&self.indices_memory, self.n_entries * sizeof(int32_t))
        data = hand_over(&self.data_memory, self.n_entries * sizeof(double))
        return tuple(map(np.frombuffer, (indptr, indices, data), (np.int64, np.int32, np.float64)))


def group_by_row(
    const int32_t[::1] rows, const int32_t[::1] codes, const double[:] values, Py_ssize_t n_rows
):
    """Sort (row, code, value) triples into new CSR arrays, keeping their order within a row."""
    cdef Py_ssize_t i, n_entries = rows.shape[0]
    if codes.shape[0] != n_entries or values.shape[0] != n_entries:
        raise ValueError("rows, items and probabilities differ in length")
    arrays = np.zeros(n_rows + 2, np.int64), np.empty(n_entries, np.int32), np.empty(n_entries)
    cdef int64_t[::1] cursor = arrays[0]
    cdef int32_t[::1] indices = arrays[1]
    cdef double[::1] data = arrays[2]
    cdef int64_t at
    cdef WorkMeter meter = new_meter()
    with nogil:
        for i in range(n_entries):
            if not 0 <= rows[i] < n_rows:
                raise ValueError("an entry's row is out of range")
            cursor[<int64_t>rows[i] + 2] += 1
            count_work(&meter, CYCLES_PER_ENTRY)
        for i in range(n_rows):
            cursor[i + 2] += cursor[i + 1]
        # cursor[row + 1] moves from the row's start to its end, which leaves indptr.
        for i in range(n_entries):
            at = cursor[rows[i] + 1]
            cursor[rows[i] + 1] = at + 1
            indices[at], data[at] = codes[i], values[i]
            count_work(&meter, CYCLES_PER_ENTRY)
    return arrays[0][:n_rows + 1], arrays[1], arrays[2]


def tidy(csr, const int32_t[::1] recode, Py_ssize_t n_items, bint skip_missing, str duplicates):
    """Recode items, drop zeros and merge repeats, in place; indptr[-1] is the new length.

    `indptr` must ascend from 0 to the number of entries, and `recode` map into range(n_items),
    or to -1 for a missing label. Returns None, or the first fault as (row, position in the
    row, code before recoding, value).
    """
    cdef int64_t[::1] indptr = csr[0], written_at = np.full(n_items, -1, np.int64)
    cdef int32_t[::1] indices = csr[1]
    cdef double[::1] data = csr[2]
    cdef bint take_max = duplicates == "max", noisy_or = duplicates == "noisy_or"
    cdef int64_t row, at = 0, start, stop, row_start, end = 0
    cdef WorkMeter meter = new_meter()
    cdef int32_t given, code
    cdef double p, earlier, rounding = ROUNDING
    with nogil:
        for row in range(indptr.shape[0] - 1):
            row_start, start, stop = end, at, indptr[row + 1]
            while at < stop:
                given, p = indices[at], data[at]
                at += 1
                if not 0 <= given < recode.shape[0]:
                    raise ValueError("an entry's item is out of range")
                code = recode[given]
                if code < 0 or not 0 < p <= 1:
                    if -rounding <= p <= 0 or (skip_missing and (code < 0 or p != p)):
                        continue
                    if code < 0 or not 1 < p <= 1 + rounding:
                        with gil:
                            return row, at - 1 - start, given, p
                    p = 1
                if written_at[code] < row_start:
                    written_at[code] = end
                    indices[end], data[end] = code, p
                    end += 1
                    continue
                earlier = data[written_at[code]]
                if min(p, earlier) < 1 and not (take_max or noisy_or):
                    with gil:
                        return row, at - 1 - start, given, p
                data[written_at[code]] = either(p, earlier, False) if noisy_or else max(p, earlier)
            indptr[row + 1] = end
            count_work(&meter, CYCLES_PER_ENTRY * (stop - start + 1))
    return None


def merge_items(csr, targets_of, Py_ssize_t n_targets, bint adds):
    """Return CSR arrays with the probability that each row holds any of each target's items.

    Item i goes into targets[offsets[i]:offsets[i + 1]], where `targets_of` is (offsets, targets).
    With `adds` the items are exclusive, and otherwise independent.
    """
    cdef const int64_t[::1] indptr = csr[0], offsets = targets_of[0]
    cdef const int32_t[::1] indices = csr[1], targets = targets_of[1]
    cdef const double[::1] data = csr[2]
    cdef int64_t[::1] written_at = np.full(n_targets, -1, np.int64)
    cdef Builder merged = Builder(len(indptr), 4 * len(data))
    cdef int64_t row, e, t, at
    cdef WorkMeter meter = new_meter()
    for row in range(len(indptr) - 1):
        merged.reserve(1, n_targets)
        for e in range(indptr[row], indptr[row + 1]):
            for t in range(offsets[indices[e]], offsets[indices[e] + 1]):
                at = written_at[targets[t]]
                if at >= merged.indptr[row]:
                    merged.data[at] = either(merged.data[at], data[e], adds)
                else:
                    at = written_at[targets[t]] = merged.n_entries
                    merged.indices[at], merged.data[at] = targets[t], data[e]
                    merged.n_entries += 1
        merged.n_rows += 1
        merged.indptr[row + 1] = merged.n_entries
        count_work_with_gil(&meter, CYCLES_PER_ENTRY * (indptr[row + 1] - indptr[row] + 1))
    return merged.finish()


cdef inline double either(double p, double q, bint adds) noexcept nogil:
    """Return p + q, or 1 - (1 - p)(1 - q) in a form that keeps a 1 and a tiny value exact."""
    return p + q if adds else min(max(p, q) + min(p, q) * (1 - max(p, q)), 1.0)
