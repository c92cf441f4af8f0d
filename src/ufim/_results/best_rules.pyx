"""Find each row's best predictions, as a reducer of the walk in _data/vectors.pyx.

The walk takes one predicted item at a time: first the antecedents of its rules, and then the item
itself. So only one vector of scores is open at a time, however many rules and items there are.
"""

import numpy as np

from ufim._base.ragged import expand
from ufim._base.runtime import empty_block

cimport cython
from libc.stdint cimport int32_t, int64_t

from ufim._data.vectors cimport Reducer, RowVector, row_at
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport Vector, padded


@cython.final
cdef class BestRules(Reducer):
    """Keeps the k highest scores above 0 of each row, best first, with the rules that gave them.

    The walk's itemsets below ``len(confidences)`` are the rules' antecedents, and the others are
    the predicted items.
    """

    # Row r has counts[r] predictions, in scores[r] and rules[r].
    cdef double[:, ::1] scores
    cdef int32_t[:, ::1] rules
    cdef int64_t[::1] counts
    cdef const double[::1] confidences
    # For the current item: each row's highest score so far, and its rule. That is a double too,
    # which lets the kernel take several rows at once.
    cdef double[::1] best, best_rule
    cdef int32_t[::1] met  # of sparse data: the rows that have such a score
    cdef Py_ssize_t n_met

    def __init__(self, confidences, Py_ssize_t n_rows, Py_ssize_t k):
        self.confidences, self.counts = confidences, np.zeros(n_rows, np.int64)
        self.scores, self.rules = np.empty((n_rows, k)), np.empty((n_rows, k), np.int32)
        # The kernel is a fifth quicker on a block that starts at a cache line, as NumPy's may not.
        both = np.frombuffer(empty_block(2 * padded(n_rows + 1) * sizeof(double))).reshape(2, -1)
        both[:] = 0
        self.best, self.best_rule = both
        self.met, self.takes_factors = np.empty(n_rows + 1, np.int32), True

    def predictions(self, Py_ssize_t start):
        """Return the row, counted from `start`, the rule and the score of each prediction."""
        rows, counts = start + np.arange(len(self.counts)), self.counts.base
        _, places = expand((rows - start) * self.scores.shape[1], counts)
        return rows.repeat(counts), self.rules.base.take(places), self.scores.base.take(places)

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        if itemset >= self.confidences.shape[0]:
            self.finish_item(vector)
        elif vector.rows == NULL:
            best, best_rule = &self.best[vector.first], &self.best_rule[vector.first]
            kernels.raise_scores(vector.p, self.confidences[itemset], itemset, best, best_rule)
        else:
            self.raise_sparse(itemset, vector)
        return 0

    cdef void raise_sparse(self, Py_ssize_t rule, const RowVector* vector) noexcept nogil:
        """Raise the scores of the rows that a sparse vector lists to those of this rule."""
        cdef Py_ssize_t i, row
        cdef double score
        for i in range(vector.p.n):
            row, score = vector.rows[i], vector.p.x[i] * self.confidences[rule]
            if score > self.best[row]:
                self.met[self.n_met] = <int32_t>row
                self.n_met += self.best[row] == 0
                self.best[row], self.best_rule[row] = score, rule

    cdef void finish_item(self, const RowVector* item) noexcept nogil:
        """Scale the scores by the probability that the item is absent, and rank them."""
        cdef Py_ssize_t i
        for i in range(item.p.n):
            self.best[row_at(item, i)] *= 1 - value_at(item.p, i)
            if item.rows == NULL:
                self.rank(item.first + i)
        for i in range(self.n_met):
            self.rank(self.met[i])
        self.n_met = 0

    cdef inline void rank(self, Py_ssize_t row) noexcept nogil:
        """Move a row's score into its list, after any that are as high."""
        cdef double score = self.best[row]
        cdef Py_ssize_t at = self.counts[row], k = self.scores.shape[1]
        cdef double* scores = &self.scores[row, 0]
        cdef int32_t* rules = &self.rules[row, 0]
        self.best[row] = 0
        if score == 0 or (at == k and score <= scores[k - 1]):
            return
        at = min(at, k - 1)
        self.counts[row] = at + 1
        while at and scores[at - 1] < score:
            scores[at], rules[at] = scores[at - 1], rules[at - 1]
            at -= 1
        scores[at], rules[at] = score, <int32_t>self.best_rule[row]


cdef inline double value_at(Vector p, Py_ssize_t i) noexcept nogil:
    """Return a value of a vector that may still be two factors, which spares storing it."""
    if p.y.single_precision:
        return p.x[i] * (<const float*>p.y.data)[i]
    return p.x[i] if p.y.data == NULL else p.x[i] * (<const double*>p.y.data)[i]
