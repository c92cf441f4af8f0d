"""The confident rules of a complete result: one that has every subset of each of its itemsets.

The miners sort itemsets by length, and then by their items. So they form a tree without being
moved: an itemset's *children* have one more item at the end, and stand side by side. Each set is
known by its row. Taking an item out of a set is then one look in a table, and putting one in is a
short search among its children. Nothing is hashed or copied, and the data is never read.

The rules are found as in `rule_search`, which takes any result, and come in the same order.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ufim._base.runtime cimport (
    Buffer,
    WorkMeter,
    append,
    count_work,
    extend,
    hand_over,
    new_meter,
    release,
)

import numpy as np

cdef enum:
    MISSING = -1
    CYCLES_PER_CELL = 10  # for the meter, which paces the looks for Ctrl-C

# Each field is a set's row.
cdef struct Split:
    int32_t whole
    int32_t antecedent
    int32_t consequent


@cython.final
cdef class ItemsetTree:
    """Itemset i has the items ``codes[offsets[i]:offsets[i + 1]]``, and ``supports[i]``."""

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] codes
    cdef const double[::1] supports
    cdef Py_ssize_t n_sets  # which is also the number of the empty set, the tree's root
    cdef int32_t[::1] last_item  # of each set
    cdef int32_t[::1] first_child, children_end  # of each set, and of the root
    cdef int32_t[::1] without  # for each cell of `codes`, the set less that item
    cdef Buffer found  # of Split
    cdef WorkMeter meter

    def __init__(self, offsets, codes, supports):
        self.offsets, self.codes, self.supports = offsets, codes, supports
        self.n_sets = len(supports)
        self.last_item = np.empty(self.n_sets, np.int32)
        self.first_child, self.children_end = np.zeros((2, self.n_sets + 1), np.int32)
        self.without = np.empty(len(codes), np.int32)

    def __dealloc__(self):
        release(&self.found)

    def rules(
        self, double least_confidence, const uint8_t[::1] may_move, double longest, double most
    ):
        """Return an int32 array of shape (n, 3) with the rows of each rule's A ∪ C, A and C.

        C has at most `longest` items, which are true in `may_move`. The search stops soon after
        `most` rules. Return None if the sets are out of order, or a subset is missing.
        """
        cdef int32_t[::1] singles = np.empty(len(may_move), np.int32)  # the row of each item
        cdef Py_ssize_t level_start = 0, level_end, length = 1, i
        self.meter = new_meter()
        with nogil:
            if not self.link():
                with gil:
                    return None
            # Room for a rule in each cell spares copies. Pages that stay unused cost nothing.
            extend(&self.found, <Py_ssize_t>min(self.codes.shape[0], most) * sizeof(Split))
            for i in range(self.n_sets):
                if self.length(i) == 1:
                    singles[self.last_item[i]] = i
                elif self.supports[i] > 0 and self.n_found() <= most:
                    self.split_itemset(i, least_confidence, &may_move[0], &singles[0])
            while length < longest and level_start < self.n_found():
                level_end = self.n_found()
                for i in range(level_start, level_end):
                    if self.n_found() <= most:
                        self.extend_rule(i, level_end, least_confidence)
                level_start, length = level_end, length + 1
        return np.frombuffer(hand_over(&self.found, self.found.size), np.int32).reshape(-1, 3)

    cdef int split_itemset(
        self, int32_t row, double least_confidence, const uint8_t* may_move, const int32_t* singles
    ) except -1 nogil:
        """Add the confident rules of one itemset that have one item in C."""
        cdef Py_ssize_t length = self.length(row), n = 0, i
        cdef const int32_t* items = &self.codes[self.offsets[row]]
        cdef const int32_t* antecedents = &self.without[self.offsets[row]]
        extend(&self.found, self.found.size + length * sizeof(Split))
        cdef Split* rules = <Split*>self.found.data + self.n_found()
        for i in range(length):
            # Every rule is written, but only one that passes is kept. That spares a branch.
            rules[n] = Split(row, antecedents[i], singles[items[i]])
            n += may_move[items[i]] & (self.confidence(row, antecedents[i]) >= least_confidence)
        self.found.size += n * sizeof(Split)
        return count_work(&self.meter, CYCLES_PER_CELL * length)

    cdef int extend_rule(
        self, Py_ssize_t i, Py_ssize_t level_end, double least_confidence
    ) except -1 nogil:
        """Add the confident rules that move one more item than rule i.

        It tries the last item of each later sibling: a rule of the same itemset, whose consequent
        has the same parent.
        """
        cdef Split rule = (<Split*>self.found.data)[i], sibling, new = rule
        cdef int32_t parent = self.without[self.offsets[rule.consequent + 1] - 1], item
        cdef Py_ssize_t cell = self.offsets[rule.antecedent], later
        if self.length(rule.antecedent) == 1:
            return 0
        new.consequent = self.first_child[rule.consequent] - 1
        for later in range(i + 1, level_end):
            sibling = (<Split*>self.found.data)[later]
            if sibling.whole != rule.whole or sibling.consequent >= self.children_end[parent]:
                break
            item = self.last_item[sibling.consequent]
            while self.codes[cell] != item:
                cell += 1
            new.antecedent = self.without[cell]
            if self.confidence(new.whole, new.antecedent) >= least_confidence:
                new.consequent = self.child(rule.consequent, item, new.consequent + 1)
                append(&self.found, &new, sizeof(Split))
        return count_work(&self.meter, CYCLES_PER_CELL * self.length(rule.antecedent))

    cdef int link(self) except -1 nogil:
        """Fill the tables. Return whether the sets are in order, and have all their subsets."""
        cdef Py_ssize_t row, parent = self.n_sets, length
        for row in range(self.n_sets):
            length = self.length(row)
            if length > 1 and parent == self.n_sets:
                parent = 0  # the single items are over
            while parent < row and not self.is_parent(parent, row):
                parent += 1
            if parent == row or length == 0 or not self.adopt(parent, row):
                return False
            count_work(&self.meter, CYCLES_PER_CELL * length)
        return True

    cdef inline bint adopt(self, Py_ssize_t parent, Py_ssize_t row) noexcept nogil:
        """Make a set its parent's next child, and fill its cells of `without`.

        The set less an item is a child of its parent less that item. Return whether all exist.
        """
        cdef Py_ssize_t start = self.offsets[row], length = self.length(row), i
        cdef int32_t item = self.codes[start + length - 1], smaller, earliest
        cdef bint is_first = self.children_end[parent] != row or row == 0
        if is_first:
            self.first_child[parent] = row
        elif item <= self.last_item[row - 1]:
            return False
        self.children_end[parent], self.last_item[row] = row + 1, item
        for i in range(length - 1):
            smaller = self.without[self.offsets[parent] + i]
            # What was found for the set before this one lies before what is sought now.
            if is_first:
                earliest = self.first_child[smaller]
            else:
                earliest = self.without[start - length + i] + 1
            self.without[start + i] = self.child(smaller, item, earliest)
            if self.without[start + i] == MISSING:
                return False
        self.without[start + length - 1] = parent
        return True

    cdef inline int32_t child(self, Py_ssize_t parent, int32_t item, int32_t low) noexcept nogil:
        """Return the child that adds `item`, or MISSING. It is often `low`, and never before."""
        cdef int32_t end = self.children_end[parent], high = end, middle
        if low < end and self.last_item[low] == item:
            return low
        while low < high:
            middle = low + (high - low) // 2
            if self.last_item[middle] < item:
                low = middle + 1
            else:
                high = middle
        return low if low < end and self.last_item[low] == item else MISSING

    cdef inline bint is_parent(self, Py_ssize_t parent, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t length = self.length(parent), i
        if length + 1 != self.length(row):
            return False
        for i in range(length - 1, -1, -1):  # neighbours differ at the end
            if self.codes[self.offsets[parent] + i] != self.codes[self.offsets[row] + i]:
                return False
        return True

    cdef inline double confidence(self, int32_t whole, int32_t antecedent) noexcept nogil:
        return self.supports[whole] / self.supports[antecedent]

    cdef inline Py_ssize_t n_found(self) noexcept nogil:
        return self.found.size // sizeof(Split)

    cdef inline Py_ssize_t length(self, Py_ssize_t row) noexcept nogil:
        return self.offsets[row + 1] - self.offsets[row]
