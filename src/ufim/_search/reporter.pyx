"""Hold or count what a search finds.

The search reports families. A family is an itemset with any subset of its folded items, and all its
members have the same probabilities. To count a family takes a formula. To hold it, its members are
written to a shelf for each length; it may be vast, so that goes in steps, with a stack.

Top-k wants no itemset after its cut, the k-th best so far. It breaks ties by length and then by
items. A family's members of one length are written in that order, so writing can stop at the first
that comes too late.
"""

import math

import numpy as np

from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from ufim._base.runtime cimport append, extend, hand_over, lengthen, release, release_all, reserve


def family_size(length, n_free, min_len, max_len):
    """Return in how many ways any of n_free items can join `length` items, within the limits."""
    fewest, most = max(min_len - length, 0), min(max_len - length, n_free)
    size, ways = 0, math.comb(n_free, fewest)
    for n_added in range(fewest, most + 1):
        size += ways
        ways = ways * (n_free - n_added) // (n_added + 1)
    return size


cdef class Reporter:
    """Holds or counts the itemsets that a query wants. Under top-k it may hold some more."""

    def __init__(self, query, bint stores):
        self.stores, self.min_len, self.max_len = stores, query.min_len, query.max_len
        self.narrow(query)

    def narrow(self, query):
        """Take the query's threshold, and top-k's cut."""
        criterion = query.criterion
        self.least_support = criterion.least_support
        self.highest_tie = criterion.min_count / criterion.least_tie(1.0)
        self.max_len_at_threshold = min(self.max_len, query.max_len_at_threshold)
        self.most_per_family, self.last = query.most_per_family, query.last_at_threshold

    def __dealloc__(self):
        release_all(self.shelves.data, self.shelves.size)
        release(&self.shelves)
        release(&self.stack)
        release(&self.next_folded)
        release(&self.sorted_folded)
        release(&self.completion)

    cdef inline Shelf* shelf(self, Py_ssize_t length) except NULL nogil:
        """Return the shelf for itemsets of this length."""
        return <Shelf*>lengthen(&self.shelves, (length + 1) * sizeof(Shelf)) + length

    cdef int32_t* shelve(self, Py_ssize_t length, const Stats* stats) except NULL nogil:
        """Add an itemset with these stats, and return the place where its items must be written."""
        cdef Shelf* shelf = self.shelf(length)
        cdef Py_ssize_t n = shelf.stats.size // sizeof(Stats)
        cdef int32_t* items = <int32_t*>extend(&shelf.items, (n + 1) * length * sizeof(int32_t))
        append(&shelf.stats, stats, sizeof(Stats))
        self.n_held += 1
        return items + n * length

    cdef int report(
        self, const int32_t* items, Py_ssize_t length, const int32_t* folded, Py_ssize_t n_folded,
        const Stats* stats,
    ) except -1 nogil:
        """Count a family, or hold its first itemset and get ready for `continue_family`.

        `folded` must stay in place until `depth` is back at 0.
        """
        cdef Py_ssize_t i, max_len = self.length_limit(stats.support)
        cdef int32_t* place
        if not self.stores:
            return self.count(length, n_folded, 1)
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
            self.base_len, self.max_len_in_family = length, max_len
            self.depth, self.top = 1, 0
            memcpy(extend(&self.stack, length * sizeof(int32_t)), items, length * sizeof(int32_t))
            (<Py_ssize_t*>reserve(&self.next_folded, (n_folded + 1) * sizeof(Py_ssize_t)))[0] = 0
            if self.most_per_family:
                self.order_family()
        return 0

    def report_each(
        self, const int32_t[:, ::1] rows, const double[:, ::1] stats, const int64_t[::1] offsets,
        const int32_t[::1] folded, Py_ssize_t row, Py_ssize_t most_held,
    ):
        """Report a level's families from `row` on, until most_held itemsets are held.

        Return the next row. Row i has the folded items folded[offsets[i]:offsets[i + 1]].
        """
        while self.n_held < most_held and (self.depth or row < rows.shape[0]):
            if self.depth:
                self.continue_family(most_held - self.n_held)
                continue
            self.report(
                &rows[row, 0], rows.shape[1], &folded[0] + offsets[row] if len(folded) else NULL,
                offsets[row + 1] - offsets[row], <const Stats*>&stats[row, 0],
            )
            row += 1
        return row

    cdef int count(self, Py_ssize_t length, Py_ssize_t n_folded, Py_ssize_t n) except -1 nogil:
        """Count n families of one shape."""
        self.longest = max(self.longest, length + n_folded)
        cdef Buffer* counts = &self.shelf(length).n_families
        (<Py_ssize_t*>lengthen(counts, (n_folded + 1) * sizeof(Py_ssize_t)))[n_folded] += n
        return 0

    cdef int order_family(self) except -1 nogil:
        """Sort the folded items for top-k, and end the family at the length that gives it enough.
        """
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

    cdef bint is_past_cut(self, const int32_t* items, Py_ssize_t length) noexcept nogil:
        """Return whether an itemset that ties with the cut is as long as it, and comes after it."""
        cdef Py_ssize_t i
        if length != self.last.shape[0]:
            return False
        for i in range(length):
            if items[i] != self.last[i]:
                return items[i] > self.last[i]
        return False

    cdef int all_are_past_cut(
        self, const int32_t* items, Py_ssize_t length, const int32_t* others, Py_ssize_t n_others
    ) except -1 nogil:
        """Return whether the itemset is past the cut, whichever of `others` bring it to that
        length.
        """
        cdef Py_ssize_t i, n_held = 0, full = self.last.shape[0], n_missing = full - length
        cdef int32_t* first = <int32_t*>reserve(&self.completion, (full + 1) * sizeof(int32_t))
        for i in range(n_others):  # the first way in order takes the lowest of them
            if n_held < n_missing or (n_held and others[i] < first[n_held - 1]):
                insert_item(first, n_held, others[i], first)
                n_held = min(n_held + 1, n_missing)
        for i in range(length):
            insert_item(first, n_held + i, items[i], first)
        return self.is_past_cut(first, n_held + length)

    def have_no_use(
        self, const int32_t[:, ::1] rows, const double[:, ::1] stats, const int32_t[::1] others,
        const int64_t[::1] starts, const int64_t[::1] stops,
    ):
        """Return, for each row, whether neither it nor any extension of it is wanted.

        Row i may be extended by others[starts[i]:stops[i]].
        """
        cdef Py_ssize_t row, n_others, length = rows.shape[1]
        cdef double support
        result = np.empty(len(rows), bool)
        cdef unsigned char[::1] is_useless = result.view(np.uint8)
        for row in range(len(rows)):
            support, n_others = (<const Stats*>&stats[row, 0]).support, stops[row] - starts[row]
            is_useless[row] = (
                length > self.length_limit(support) or length + n_others < self.min_len
                or (
                    self.has_only_ties(length, support)
                    and self.all_are_past_cut(&rows[row, 0], length, &others[starts[row]], n_others)
                )
            )
        return result

    cdef int continue_family(self, Py_ssize_t n_steps) except -1 nogil:
        """Take up to n_steps in writing out the current family.

        A step adds the next folded item to the itemset on top of the stack, or else pops that.
        """
        cdef Py_ssize_t* next_folded = <Py_ssize_t*>self.next_folded.data
        cdef Py_ssize_t i, length, n_left, max_len = self.length_limit(self.stats.support)
        cdef bint ties = self.stats.support <= self.highest_tie
        max_len = min(max_len, self.max_len_in_family)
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
                if ties and self.is_past_cut(place, length + 1):
                    max_len = self.max_len_in_family = length
            if n_left > 1 and length + 1 < max_len:
                insert_item(itemset, length, self.folded[i], itemset + length)
                next_folded[self.depth] = i + 1
                self.depth += 1
                self.top += length
        return 0

    def unwritten(self):
        """Return the rest of the current family, as (items, folded) whose items are already held.
        """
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
        """Hand over (items[n, length], stats[n, 4]) for each length, and empty the shelves."""
        cdef Py_ssize_t length, n
        cdef Shelf* shelf
        taken = []
        for length in range(self.shelves.size // <Py_ssize_t>sizeof(Shelf)):
            shelf = self.shelf(length)
            n = shelf.stats.size // sizeof(Stats)
            if n:
                items = hand_over(&shelf.items, n * length * sizeof(int32_t))
                stats = hand_over(&shelf.stats, n * sizeof(Stats))
                rows = np.ndarray((n, length), np.int32, items)
                taken.append((rows, np.frombuffer(stats).reshape(n, -1)))
        self.n_held = 0
        return taken

    def take_count(self):
        """Return how many itemsets have been counted since this was last called."""
        cdef Py_ssize_t length, n_folded, n
        cdef Buffer* counts
        cdef object total = 0  # which may be vast
        for length in range(self.shelves.size // <Py_ssize_t>sizeof(Shelf)):
            counts = &self.shelf(length).n_families
            for n_folded in range(counts.size // <Py_ssize_t>sizeof(Py_ssize_t)):
                n = (<Py_ssize_t*>counts.data)[n_folded]
                if n:
                    total += n * family_size(length, n_folded, self.min_len, self.max_len)
            counts.size = 0
        return total
