"""The confident rules of a complete result: one that has every subset of each of its itemsets.

The miners sort itemsets by length, and then by their items. So they form a tree without being
moved: an itemset's *children* have one more item at the end, and stand side by side. Each set is
known by its row, and the root, which is the empty set, comes after the last. Taking an item out of
a set is then one look in a table, and putting one in is a short search among its children. Nothing
is hashed or copied, and the data is never read.

The rules are found as in `rule_search`, which takes any result but is four times as slow, and come
in the same order.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t

from ufim._base.runtime cimport Buffer, WorkMeter, count_work, extend, hand_over, new_meter, release
from ufim._base.tolerances cimport least_tie

import numpy as np

cdef enum:
    MISSING = -1
    CYCLES_PER_CELL = 10  # for the meter, which paces the looks for Ctrl-C

cdef struct Tree:
    const int64_t* offsets  # set i has the items codes[offsets[i]:offsets[i + 1]]
    const int32_t* codes
    int32_t root
    int32_t* without  # for each cell of `codes`, the set less that item
    int32_t* last_item  # of each set
    int32_t* first_child
    int32_t* children_end

cdef struct Split:
    int32_t whole
    int32_t antecedent
    int32_t consequent


def complete_rules(itemsets, query):
    """Return an int32 array of shape (n, 3) with the rows of each rule's A ∪ C, A and C.

    The query may limit only the confidence and the consequents. The search stops soon after its
    `max_rules`. It finds none if the sets are out of order, or a subset is missing. There must be
    a set.
    """
    cdef const int64_t[::1] offsets = np.ascontiguousarray(itemsets.offsets)
    cdef const int32_t[::1] codes = np.ascontiguousarray(itemsets.codes)
    cdef const double[::1] supports = np.ascontiguousarray(itemsets.expected_support)
    cdef const uint8_t[::1] may_move = query.in_consequent.view(np.uint8)
    cdef double least_confidence = least_tie(query.min_confidence)
    cdef double longest = query.max_consequent_len, most = query.max_rules
    cdef int32_t[::1] without = np.empty(len(codes), np.int32)
    cdef int32_t[::1] singles = np.empty(len(may_move), np.int32)  # the row of each item
    cdef int32_t[:, ::1] links = np.zeros((3, len(offsets)), np.int32)
    cdef Tree tree = Tree(
        &offsets[0], &codes[0], len(supports), &without[0], &links[0, 0], &links[1, 0], &links[2, 0]
    )
    cdef Buffer found = Buffer(NULL, NULL, 0, 0)
    cdef Split* rules
    cdef WorkMeter meter = new_meter()
    cdef Py_ssize_t n = 0, i = 0, row, cell, length
    try:
        with nogil:
            # Room for a rule in each cell spares copies. Pages that stay unused cost nothing.
            extend(&found, <Py_ssize_t>min(codes.shape[0], most) * sizeof(Split))
            for row in range(tree.root if link(&tree, &meter) else 0):
                length = length_of(&tree, row)
                rules = <Split*>extend(&found, (n + length) * sizeof(Split))
                if length == 1:
                    singles[codes[offsets[row]]] = row
                elif supports[row] > 0 and n <= most:
                    # Every rule is written, but only one that passes is kept. That spares a branch.
                    for cell in range(offsets[row], offsets[row + 1]):
                        rules[n] = Split(row, without[cell], singles[codes[cell]])
                        n += may_move[codes[cell]] & (
                            supports[row] / supports[without[cell]] >= least_confidence
                        )
                count_work(&meter, CYCLES_PER_CELL * length)
            while i < n <= most and length_of(&tree, rules[i].consequent) < longest:
                length = length_of(&tree, rules[i].antecedent)
                rules = <Split*>extend(&found, (n + length) * sizeof(Split))
                if length > 1:
                    n = add_children(&tree, &supports[0], least_confidence, rules, i, n)
                count_work(&meter, CYCLES_PER_CELL * length)
                i += 1
        return np.frombuffer(hand_over(&found, n * sizeof(Split)), np.int32).reshape(-1, 3)
    finally:
        release(&found)


cdef inline Py_ssize_t add_children(
    const Tree* tree, const double* supports, double least_confidence, Split* rules, Py_ssize_t i,
    Py_ssize_t n,
) noexcept nogil:
    """Add to n rules the confident ones that move one more item than rule i. Return the new n.

    It tries the last item of each later sibling: a rule of the same itemset, whose consequent has
    the same parent.
    """
    cdef Split rule = rules[i], new = Split(rule.whole, 0, tree.first_child[rule.consequent] - 1)
    cdef int32_t item, parent = tree.without[tree.offsets[rule.consequent + 1] - 1]
    cdef Py_ssize_t later, cell = tree.offsets[rule.antecedent]
    for later in range(i + 1, n):
        if rules[later].whole != rule.whole or rules[later].consequent >= tree.children_end[parent]:
            break
        item = tree.last_item[rules[later].consequent]
        while tree.codes[cell] != item:
            cell += 1
        new.antecedent = tree.without[cell]
        if supports[new.whole] / supports[new.antecedent] >= least_confidence:
            new.consequent = child(tree, rule.consequent, item, new.consequent + 1)
            rules[n] = new
            n += 1
    return n


cdef int link(Tree* tree, WorkMeter* meter) except -1 nogil:
    """Fill the tree's tables. Return whether the sets are in order, and have all their subsets."""
    cdef Py_ssize_t row, start, length, i, parent = tree.root
    cdef int32_t item, smaller, earliest
    for row in range(tree.root):
        start, length = tree.offsets[row], length_of(tree, row)
        if length > 1 and parent == tree.root:
            parent = 0  # the single items are over
        while parent < row and not is_parent(tree, parent, row):
            parent += 1
        if parent == row or length == 0:
            return False
        item = tree.last_item[row] = tree.codes[start + length - 1]
        if tree.children_end[parent] == 0:
            tree.first_child[parent] = row
        elif item <= tree.last_item[row - 1]:
            return False
        tree.children_end[parent], tree.without[start + length - 1] = row + 1, parent
        # The set less another item is a child of its parent less that item. It comes after what was
        # found for the sibling before.
        for i in range(length - 1):
            smaller = tree.without[tree.offsets[parent] + i]
            if tree.first_child[parent] == row:
                earliest = tree.first_child[smaller]
            else:
                earliest = tree.without[start - length + i] + 1
            tree.without[start + i] = child(tree, smaller, item, earliest)
            if tree.without[start + i] == MISSING:
                return False
        count_work(meter, CYCLES_PER_CELL * length)
    return True


cdef inline int32_t child(const Tree* tree, int32_t parent, int item, int32_t low) noexcept nogil:
    """Return the child that adds `item`, or MISSING. It is often `low`, and never before."""
    cdef int32_t high = tree.children_end[parent], middle = low
    while low < high:
        if tree.last_item[middle] == item:
            return middle
        if tree.last_item[middle] < item:
            low = middle + 1
        else:
            high = middle
        middle = low + (high - low) // 2
    return MISSING


cdef inline bint is_parent(const Tree* tree, Py_ssize_t parent, Py_ssize_t row) noexcept nogil:
    """Return whether one set is the other less its last item."""
    cdef Py_ssize_t length = length_of(tree, parent), i
    if length + 1 != length_of(tree, row):
        return False
    for i in range(length - 1, -1, -1):  # neighbours differ at the end
        if tree.codes[tree.offsets[parent] + i] != tree.codes[tree.offsets[row] + i]:
            return False
    return True


cdef inline Py_ssize_t length_of(const Tree* tree, Py_ssize_t row) noexcept nogil:
    return tree.offsets[row + 1] - tree.offsets[row]
