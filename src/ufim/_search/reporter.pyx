"""Hold or count what a search finds.

The search reports families: an itemset with any subset of its folded items, all with the same
probabilities. A family may be vast, so it is written out in steps.
"""

import numpy as np

from libc.string cimport memcpy, memset

from ufim._base.runtime cimport extend, hand_over, release, reserve

cdef struct Family:
    Py_ssize_t length
    Py_ssize_t n_folded


cdef class Reporter:
    def __init__(self, bint stores, Py_ssize_t min_len):
        self.stores = stores
        self.min_len = min_len

    def __dealloc__(self):
        cdef Py_ssize_t length
        for length in range(self.n_shelves):
            release(&(<Shelf*>self.shelves.data)[length].items)
            release(&(<Shelf*>self.shelves.data)[length].stats)
        release(&self.shelves)
        release(&self.families)
        release(&self.stack)
        release(&self.next_folded)

    cdef int32_t* shelve(self, Py_ssize_t length, const Stats* stats) except NULL nogil:
        """Add an itemset, and return the place for its items."""
        if length >= self.n_shelves:
            extend(&self.shelves, (length + 1) * sizeof(Shelf))
            memset(
                <Shelf*>self.shelves.data + self.n_shelves, 0,
                (length + 1 - self.n_shelves) * sizeof(Shelf),
            )
            self.n_shelves = length + 1
        cdef Shelf* shelf = <Shelf*>self.shelves.data + length
        cdef Py_ssize_t n = shelf.n
        cdef int32_t* items = <int32_t*>extend(&shelf.items, (n + 1) * length * sizeof(int32_t))
        (<Stats*>extend(&shelf.stats, (n + 1) * sizeof(Stats)))[n] = stats[0]
        shelf.n += 1
        self.n_held += 1
        return items + n * length

    cdef int report(
        self, const int32_t* items, Py_ssize_t length, const int32_t* folded, Py_ssize_t n_folded,
        Py_ssize_t max_len, const Stats* stats,
    ) except -1 nogil:
        """Begin a family. folded must stay in place until its depth is back at 0."""
        cdef Py_ssize_t i
        cdef int32_t* place
        self.longest = max(self.longest, length + n_folded)
        if length > max_len or length + n_folded < self.min_len:
            return 0
        if not self.stores:
            if n_folded == 0:
                self.n_held += 1
            else:
                extend(&self.families, (self.n_families + 1) * sizeof(Family))
                (<Family*>self.families.data)[self.n_families] = Family(length, n_folded)
                self.n_families += 1
            return 0
        if length >= self.min_len:
            place = self.shelve(length, stats)
            for i in range(length):
                place[i] = items[i]
        if n_folded:
            self.stats = stats[0]
            self.folded, self.n_folded = folded, n_folded
            self.base_len, self.max_len = length, max_len
            self.depth, self.top = 1, 0
            memcpy(extend(&self.stack, length * sizeof(int32_t)), items, length * sizeof(int32_t))
            (<Py_ssize_t*>reserve(&self.next_folded, (n_folded + 1) * sizeof(Py_ssize_t)))[0] = 0
        return 0

    cdef int continue_family(self, Py_ssize_t n_steps) except -1 nogil:
        cdef Py_ssize_t* next_folded = <Py_ssize_t*>self.next_folded.data
        cdef Py_ssize_t i, length, n_left
        cdef int32_t* itemset
        while self.depth and n_steps:
            n_steps -= 1
            length, i = self.base_len + self.depth - 1, next_folded[self.depth - 1]
            n_left = self.n_folded - i
            if n_left == 0 or length >= self.max_len or length + n_left < self.min_len:
                self.depth -= 1
                self.top -= length - 1
                continue
            next_folded[self.depth - 1] = i + 1
            extend(&self.stack, (self.top + 2 * length + 1) * sizeof(int32_t))
            itemset = <int32_t*>self.stack.data + self.top
            if length + 1 >= self.min_len:
                insert_item(itemset, length, self.folded[i], self.shelve(length + 1, &self.stats))
            if n_left > 1 and length + 1 < self.max_len:
                insert_item(itemset, length, self.folded[i], itemset + length)
                next_folded[self.depth] = i + 1
                self.depth += 1
                self.top += length
        return 0

    def unwritten(self):
        """The rest of the current family, as (items, folded) whose items are already reported."""
        cdef const int32_t* itemset = <const int32_t*>self.stack.data
        cdef const Py_ssize_t* next_folded = <const Py_ssize_t*>self.next_folded.data
        cdef Py_ssize_t level, i
        rest = []
        for level in range(self.depth):
            rest.append((
                [itemset[i] for i in range(self.base_len + level)],
                [self.folded[i] for i in range(next_folded[level], self.n_folded)],
            ))
            itemset += self.base_len + level
        return rest

    def take(self):
        """Hand over (items, stats) for each length."""
        cdef Py_ssize_t length, n
        cdef Shelf* shelf
        taken = []
        for length in range(self.n_shelves):
            shelf = <Shelf*>self.shelves.data + length
            n, shelf.n = shelf.n, 0
            if n:
                items = hand_over(&shelf.items, n * length * sizeof(int32_t))
                stats = hand_over(&shelf.stats, n * sizeof(Stats))
                rows = np.ndarray((n, length), np.int32, items)
                taken.append((rows, np.ndarray((n, 4), np.float64, stats)))
        self.n_held = 0
        return taken

    def take_counts(self):
        """Hand over the number of lone itemsets, and (length, n_folded) for each family."""
        families = hand_over(&self.families, self.n_families * sizeof(Family))
        taken = self.n_held, np.ndarray((self.n_families, 2), np.intp, families)
        self.n_held = self.n_families = 0
        return taken
