"""Hold or count what a search finds.

The search reports families: an itemset with any subset of its folded items, all with the same
probabilities. A family may be vast, so it is written out in steps.

Top-k breaks ties by length and then by items. A family's itemsets of one length are written in that
order, so it can stop at the first that comes too late.
"""

import numpy as np

from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from ufim._base.runtime cimport extend, hand_over, release, reserve

cdef struct Family:
    Py_ssize_t length
    Py_ssize_t n_folded
    Py_ssize_t n_alike


cdef int compare_items(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef class Reporter:
    def __init__(self, bint stores, Py_ssize_t min_len):
        self.stores = stores
        self.min_len = min_len
        self.set_cut(0, 0, np.empty(0, np.int32))

    def set_cut(self, Py_ssize_t most_per_family, double highest_tie, const int32_t[::1] last):
        """Say which itemsets top-k has no use for. Some of them may still be reported.

        It wants only the first `most_per_family` of a family, unless that is 0. Of the itemsets
        that are as long as `last` and have a support up to `highest_tie`, it wants none after it.
        """
        self.most_per_family, self.highest_tie, self.last = most_per_family, highest_tie, last

    def __dealloc__(self):
        cdef Py_ssize_t length
        for length in range(self.n_shelves):
            release(&(<Shelf*>self.shelves.data)[length].items)
            release(&(<Shelf*>self.shelves.data)[length].stats)
        release(&self.shelves)
        release(&self.families)
        release(&self.stack)
        release(&self.next_folded)
        release(&self.sorted_folded)
        release(&self.completion)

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
        if not self.stores:
            return self.count(length, n_folded, max_len, 1)
        self.longest = max(self.longest, length + n_folded)
        if length > max_len or length + n_folded < self.min_len:
            return 0
        if length >= self.min_len:
            place = self.shelve(length, stats)
            for i in range(length):
                place[i] = items[i]
        if n_folded and length < max_len:
            self.stats = stats[0]
            self.folded, self.n_folded = folded, n_folded
            self.base_len, self.max_len, self.max_len_in_family = length, max_len, max_len
            self.depth, self.top = 1, 0
            memcpy(extend(&self.stack, length * sizeof(int32_t)), items, length * sizeof(int32_t))
            (<Py_ssize_t*>reserve(&self.next_folded, (n_folded + 1) * sizeof(Py_ssize_t)))[0] = 0
            if self.most_per_family:
                self.rank_family()
        return 0

    cdef int count(
        self, Py_ssize_t length, Py_ssize_t n_folded, Py_ssize_t max_len, Py_ssize_t n
    ) except -1 nogil:
        """Count n families of one shape."""
        cdef Py_ssize_t* at = &self.recent_families[(23 * length + n_folded) % RECENT_SHAPES]
        cdef Family* families = <Family*>self.families.data
        self.longest = max(self.longest, length + n_folded)
        if length > max_len or length + n_folded < self.min_len:
            return 0
        if n_folded == 0:
            self.n_held += n
        elif at[0] < self.n_families and (
            families[at[0]].length == length and families[at[0]].n_folded == n_folded
        ):
            families[at[0]].n_alike += n
        else:
            families = <Family*>extend(&self.families, (self.n_families + 1) * sizeof(Family))
            families[self.n_families], at[0] = Family(length, n_folded, n), self.n_families
            self.n_families += 1
        return 0

    cdef int rank_family(self) except -1 nogil:
        """Put the folded items in order, and find the length by which there are enough itemsets."""
        cdef Py_ssize_t i, n = self.n_folded, n_added = max(self.min_len - self.base_len, 0)
        cdef int32_t* folded = <int32_t*>reserve(&self.sorted_folded, n * sizeof(int32_t))
        memcpy(folded, self.folded, n * sizeof(int32_t))
        qsort(folded, n, sizeof(int32_t), compare_items)
        self.folded = folded
        cdef double ways = 1  # to choose n_added of the n
        for i in range(min(n_added, n - n_added)):
            ways = ways * (n - i) / (i + 1)
        cdef double n_itemsets = ways
        while n_itemsets < self.most_per_family and n_added < n:
            ways = ways * (n - n_added) / (n_added + 1)
            n_itemsets += ways
            n_added += 1
        self.max_len_in_family = self.base_len + n_added
        return 0

    cdef bint is_past_cut(
        self, const int32_t* items, Py_ssize_t length, const Stats* stats
    ) noexcept nogil:
        cdef Py_ssize_t i
        if length == self.last.shape[0] and stats.support <= self.highest_tie:
            for i in range(length):
                if items[i] != self.last[i]:
                    return items[i] > self.last[i]
        return False

    cdef int all_are_past_cut(
        self, const int32_t* items, Py_ssize_t length, const int32_t* folded, Py_ssize_t n_folded,
        const Column* tail, Py_ssize_t n_tail, const Stats* stats,
    ) except -1 nogil:
        """Whether top-k has no use for an itemset, with or without any folded or tail items."""
        cdef Py_ssize_t i, n_held = 0, full = self.last.shape[0], n_missing = full - length
        if full != max(length, self.min_len) or stats.support > self.highest_tie:
            return False
        # Only one length is wanted, and the first itemset of that length has the lowest items.
        cdef int32_t* first = <int32_t*>reserve(&self.completion, (full + 1) * sizeof(int32_t))
        cdef int32_t item
        for i in range(n_folded + n_tail if n_missing else 0):
            item = folded[i] if i < n_folded else tail[i - n_folded].item
            if n_held < n_missing or item < first[n_held - 1]:
                insert_item(first, n_held, item, first)
                n_held = min(n_held + 1, n_missing)
        for i in range(length):
            insert_item(first, n_held + i, items[i], first)
        return self.is_past_cut(first, n_held + length, stats)

    cdef int continue_family(self, Py_ssize_t n_steps) except -1 nogil:
        cdef Py_ssize_t* next_folded = <Py_ssize_t*>self.next_folded.data
        cdef Py_ssize_t i, length, n_left, max_len = min(self.max_len, self.max_len_in_family)
        cdef int32_t* itemset
        cdef int32_t* place
        while self.depth and n_steps:
            n_steps -= 1
            length, i = self.base_len + self.depth - 1, next_folded[self.depth - 1]
            n_left = self.n_folded - i
            if n_left == 0 or length >= max_len or min(length + n_left, max_len) < self.min_len:
                self.depth -= 1
                self.top -= length - 1
                continue
            next_folded[self.depth - 1] = i + 1
            extend(&self.stack, (self.top + 2 * length + 1) * sizeof(int32_t))
            itemset = <int32_t*>self.stack.data + self.top
            if length + 1 >= self.min_len:
                place = self.shelve(length + 1, &self.stats)
                insert_item(itemset, length, self.folded[i], place)
                if self.most_per_family and self.is_past_cut(place, length + 1, &self.stats):
                    max_len = self.max_len_in_family = length
            if n_left > 1 and length + 1 < max_len:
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
                taken.append((rows, np.frombuffer(stats).reshape(n, -1)))
        self.n_held = 0
        return taken

    def take_counts(self):
        """Hand over the number of lone itemsets, and families as (length, n_folded, n_alike)."""
        families = hand_over(&self.families, self.n_families * sizeof(Family))
        taken = self.n_held, np.ndarray((self.n_families, 3), np.intp, families)
        self.n_held = self.n_families = 0
        return taken
