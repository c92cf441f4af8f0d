"""What can be made of itemsets' row vectors: features, products and rules' probabilities.

Each class is a `Reducer` for the walk in vectors.pyx, and writes to arrays that it is given.
"""

import numpy as np

from libc.stdint cimport int16_t, int32_t, int64_t
from libc.string cimport memcpy, memset

from ufim._base.runtime cimport count_work
from ufim._data.vectors cimport Reducer, RowVector, row_at
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    COLUMNS_AT_ONCE, PAIR_TILE, PIVOTS_AT_ONCE, SCALE, SHORTS_PAD, Values,
)
from ufim._stats.rule_probability cimport RuleJudge

from ufim._base.runtime import empty_block
from ufim._data.vectors import columns_of, prefix_steps


cdef class DenseFeatures(Reducer):
    """Writes itemset i's value in row r to ``out[i, start + r]``. `out` must begin as zeros."""

    cdef double[:, ::1] out
    cdef Py_ssize_t start

    def __init__(self, out, Py_ssize_t start=0):
        self.out, self.start = out, start

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef Py_ssize_t i
        if vector.rows == NULL:
            i = self.start + vector.first
            memcpy(&self.out[itemset, i], vector.p.x, vector.p.n * sizeof(double))
        else:
            for i in range(vector.p.n):
                self.out[itemset, self.start + vector.rows[i]] = vector.p.x[i]
        return 0


def row_products(entries, codes, Py_ssize_t n_items):
    """Return each row's product of its probabilities of these distinct items, in this order."""
    if len(codes) == 0:
        return np.ones(entries.n_rows)
    steps = prefix_steps(np.arange(len(codes), dtype=np.int32)[np.newaxis], np.zeros(1, np.int64))
    out = np.zeros((1, entries.n_rows))
    columns_of(entries, np.array(codes, np.int32), n_items).walk(steps, DenseFeatures(out))
    return out[0]


cdef class SparseFeatures(Reducer):
    """Writes itemset i's values that are not 0 from ``cursors[i]`` on, and moves that cursor.

    Their rows, plus `start`, go to the same places in `rows`. Without arrays it only counts.
    """

    cdef int64_t[::1] cursors
    cdef int32_t[::1] rows
    cdef double[::1] values
    cdef Py_ssize_t start

    def __init__(self, cursors, rows=None, values=None, Py_ssize_t start=0):
        self.cursors, self.rows, self.values, self.start = cursors, rows, values, start

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef RowVector given = vector[0]
        cdef Py_ssize_t i, n = given.p.n, at = self.cursors[itemset], start = self.start
        if self.rows is None:
            self.cursors[itemset] += kernels.count_positive(given.p.x, n)
            return 0
        # A zero is written too, which spares a branch, and the next value then takes its place.
        while n and given.p.x[n - 1] == 0:
            n -= 1
        for i in range(n):
            self.rows[at], self.values[at] = <int32_t>(start + row_at(&given, i)), given.p.x[i]
            at += given.p.x[i] > 0
        self.cursors[itemset] = at
        return 0


cdef class RoughProducts(Reducer):
    """Multiplies some dense vectors, the heads, with the later ones, the tails, in short integers.

    Tail k meets the first ``n_heads[k]`` heads, and the first tail meets them all. Each value is
    rounded up, as _kernels/pairs.pxi says.
    """

    cdef const int64_t[::1] n_heads
    cdef int16_t[::1] rounded  # a tile of each tail in the current group, and then of each head
    cdef double[:, :, ::1] dots  # by group of tails, by head, and by tail within the group

    def __init__(self, n_heads):
        self.n_heads, self.tile, self.takes_factors = n_heads, PAIR_TILE, True
        room = n_heads[0] + PIVOTS_AT_ONCE
        self.rounded = np.frombuffer(empty_block(2 * (room + COLUMNS_AT_ONCE) * PAIR_TILE), "h")
        self.dots = np.zeros((len(n_heads) // COLUMNS_AT_ONCE + 1, room, COLUMNS_AT_ONCE))

    def sums(self):
        """Return the products, with a row for each head and a column for each tail."""
        by_head = np.divide(np.swapaxes(self.dots, 0, 1), SCALE * SCALE, order="C")
        return by_head.reshape(len(by_head), -1)[:self.n_heads[0], :len(self.n_heads)]

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef Py_ssize_t k, n_met = 0, tail = itemset - self.n_heads[0], n = vector.p.n
        cdef Py_ssize_t length = (n + SHORTS_PAD - 1) & -SHORTS_PAD
        cdef Py_ssize_t place = COLUMNS_AT_ONCE + itemset if tail < 0 else tail % COLUMNS_AT_ONCE
        cdef int16_t* tails = &self.rounded[0]
        if vector.p.y.data == NULL:
            kernels.round_up(NULL, Values(vector.p.x, False), n, tails, tails + place * length)
        else:
            kernels.round_up(vector.p.x, vector.p.y, n, vector.p.y.data, tails + place * length)
        if place == COLUMNS_AT_ONCE - 1 or tail == self.n_heads.shape[0] - 1:
            for k in range(tail - place, tail + 1):
                n_met = max(n_met, self.n_heads[k])
            kernels.add_dot_products(
                tails + COLUMNS_AT_ONCE * length, n_met, tails, length,
                &self.dots[tail // COLUMNS_AT_ONCE, 0, 0],
            )
        return count_work(&self.meter, n_met * length // 8)


cdef class RuleProbabilities(Reducer):
    """Writes the probability that each rule holds to `out`, which has a place for each rule.

    The itemsets below ``len(out)`` are the rules' whole itemsets, and the others are antecedents.
    The walk must visit a rule's antecedent before it, with no other antecedent in between.
    """

    cdef double[::1] out
    cdef RuleJudge judge
    # The rows in which the last antecedent is possible, and both probabilities in those rows.
    cdef int32_t[::1] rows
    cdef double[::1] antecedent, whole
    cdef Py_ssize_t n

    def __init__(self, out, RuleJudge judge not None, Py_ssize_t n_rows):
        self.out, self.judge, self.rows = out, judge, np.empty(n_rows + 1, np.int32)
        self.antecedent, self.whole = np.empty((2, n_rows + 1))
        self.tile = n_rows

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef const double* p = vector.p.x
        cdef Py_ssize_t i, at = 0
        if itemset >= self.out.shape[0]:
            for i in range(vector.p.n):
                self.rows[at], self.antecedent[at] = <int32_t>row_at(vector, i), p[i]
                at += p[i] > 0
            self.n = at
            return 0
        if vector.rows == NULL:
            for i in range(self.n):
                self.whole[i] = p[self.rows[i]]
        else:  # its rows are some of the antecedent's
            memset(&self.whole[0], 0, self.n * sizeof(double))
            for i in range(self.n):
                if at == vector.p.n:
                    break
                self.whole[i] = p[at] * (self.rows[i] == vector.rows[at])
                at += self.rows[i] == vector.rows[at]
        self.out[itemset] = self.judge.probability_of(&self.antecedent[0], &self.whole[0], self.n)
        return 0
