"""Parents as items of their own: Peterson & Tang's generalised itemsets.

`links_of` reads a hierarchy as (child, parent) pairs. A `Forest` checks those against the items
and their exclusive groups, numbers the parents after the items, and works out each parent's
probabilities from its children's.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ufim._base.ragged import offsets_of
from ufim._data.entries import DenseEntries, Entries, SparseEntries
from ufim._data.labels import arrange, listed, shown, whole
from ufim._data.merging import merge_items
from ufim._data.objects import is_null
from ufim._data.relations import Groups, Relations
from ufim._data.transactions import Transactions

_NO_PARENT = -1


def with_hierarchy(transactions: Transactions, hierarchy: Any) -> Transactions:
    """Add the parents that `hierarchy` gives the items, to any that they have already."""
    leaves, known = without_hierarchy(transactions)
    forest = Forest(leaves.items, leaves.relations, chain(known.items(), links_of(hierarchy)))
    return forest.grown(leaves)


def without_hierarchy(transactions: Transactions) -> tuple[Transactions, dict[Any, Any]]:
    """Return the transactions less their parents, and the parent of each item that had one."""
    items, relations = transactions.items, transactions.relations
    if not len(relations.parents):
        return transactions, {}
    is_leaf = ~np.isin(np.arange(len(items)), relations.parents)
    new_codes = np.cumsum(is_leaf, dtype=np.int32) - 1
    n_leaves = int(is_leaf.sum())
    targets = [
        [code] * leaf for code, leaf in zip(new_codes.tolist(), is_leaf.tolist(), strict=True)
    ]
    groups = (tuple(new_codes[[c for c in g if is_leaf[c]]].tolist()) for g in relations.groups)
    leaves = transactions._replace(
        entries=_merged(transactions.entries, targets, n_leaves, are_independent=False),
        items=tuple(items[code] for code in np.flatnonzero(is_leaf).tolist()),
        relations=Relations(tuple(groups), are_declared=relations.are_declared),
    )
    return leaves, relations.hierarchy(items)


def joined_links(
    leaves: Sequence[tuple[Any, ...]], hierarchies: Sequence[dict[Any, Any]]
) -> list[tuple[Any, Any]]:
    """Return the links of several databases, given each one's leaves and hierarchy.

    A database keeps only the links above its own items, so it cannot place anyone else's.
    """
    links = [link for hierarchy in hierarchies for link in hierarchy.items()]
    placed = {
        label for own, known in zip(leaves, hierarchies, strict=True) if known for label in own
    }
    for number, own in enumerate(leaves if links else ()):
        if unplaced := [label for label in own if label not in placed]:
            raise ValueError(
                f"database {number} has no hierarchy, and those that have one lack its items "
                f"{listed(unplaced)}, whose parents are therefore unknown; join the databases "
                "first, and then call with_hierarchy"
            )
    return links


def links_of(hierarchy: Any) -> list[tuple[Any, Any]]:
    """Return the (child, parent) pairs of a mapping, a Series, a table or a list of rows.

    A parent that has the name of something on a lower level gets a star: ``sausage*``.
    """
    if len(getattr(hierarchy, "shape", ())) == 2:
        hierarchy = np.asarray(hierarchy, object).tolist()
    elif hasattr(hierarchy, "items"):
        hierarchy = hierarchy.items()
    if isinstance(hierarchy, str | bytes) or not isinstance(hierarchy, Iterable):
        raise TypeError(f"a hierarchy is a {{child: parent}} dict, not {shown(hierarchy)}")
    rows = list(map(_names_in, hierarchy))
    if any(len(row) > 2 for row in rows):
        return _links_of_levels(rows)
    links = [(row[0], row[1]) for row in rows if len(row) == 2]
    # A name that is its own parent means the item in that link, and the parent in all others.
    starred = {child: f"{child}*" for child, parent in links if child == parent}
    return [
        (child if child == parent else starred.get(child, child), starred.get(parent, parent))
        for child, parent in links
    ]


def _names_in(row: Any) -> tuple[Any, ...]:
    """Return a child and its ancestors, less the empty cells that a table has above a root."""
    if not isinstance(row, tuple | list) or len(row) < 2:
        raise TypeError(f"a hierarchy holds (child, parent) pairs, not {shown(row)}")
    for parent in row[1:]:
        if isinstance(parent, list | set):
            raise ValueError(
                f"{shown(row[0])} must have one parent, not {listed(list(parent))}; "
                "a hierarchy is written {child: parent}"
            )
    return whole(row[0]), *(whole(parent) for parent in row[1:] if not is_null(parent))


def _links_of_levels(rows: list[tuple[Any, ...]]) -> list[tuple[Any, Any]]:
    """Return the links of rows that each go from an item up to its root.

    A node is known by its path to the root, so that one name can serve on several levels.
    """
    level_of: dict[tuple[Any, ...], int] = {}
    for row in rows:
        for level in range(len(row)):
            level_of[row[level:]] = min(level, level_of.get(row[level:], level))
    levels_of_name = defaultdict(set)
    for path, level in level_of.items():
        levels_of_name[path[0]].add(level)

    def label(path: tuple[Any, ...]) -> Any:
        n_below = sum(level < level_of[path] for level in levels_of_name[path[0]])
        return f"{path[0]}{'*' * n_below}" if n_below else path[0]

    return [(label(path), label(path[1:])) for path in level_of if len(path) > 1]


class Forest:
    """Some items with their ancestors. A child that is above none of the items is left out.

    It depends on no transaction, so one serves all the partitions of the same data.
    """

    def __init__(
        self, leaves: tuple[Any, ...], relations: Relations, links: Iterable[tuple[Any, Any]]
    ) -> None:
        parent_of = _checked(links, leaves)
        ancestors: dict[Any, None] = {}
        for label in leaves:
            while label in parent_of and parent_of[label] not in ancestors:
                label = parent_of[label]
                ancestors[label] = None
        self.items = leaves + arrange(list(ancestors))[0]
        code_of = {label: code for code, label in enumerate(self.items)}
        self._parents = [code_of.get(parent_of.get(label), _NO_PARENT) for label in self.items]
        self._n_leaves = len(leaves)
        groups = self._with_pure_parents(relations.groups)
        parents = np.array(self._parents if ancestors else [], np.int32)
        self.relations = relations._replace(groups=groups, parents=parents)
        self._group_of = {code: number for number, group in enumerate(groups) for code in group}
        self._parents_of_groups = list(map(self._parent_of_group, groups))

    def grown(self, leaves: Transactions) -> Transactions:
        """Add the parents' probabilities to transactions that have this forest's leaves."""
        entries, n_items, groups = leaves.entries, len(self.items), self.relations.groups
        if n_items == self._n_leaves:
            return leaves
        # Exclusive items add. A group's own sum, numbered after the items, then stands in for its
        # members among the independent children of the parents above it.
        if groups:
            sums = list(map(self._sums_with, range(self._n_leaves)))
            entries = _merged(entries, sums, n_items + len(groups), are_independent=False)
        unions = [
            [code] if code in self._group_of or code >= self._n_leaves else self._lineage(code)
            for code in range(n_items)
        ]
        unions += map(self._lineage, self._parents_of_groups)
        entries = _merged(entries, unions, n_items, are_independent=True)
        return leaves._replace(entries=entries, items=self.items, relations=self.relations)

    def _lineage(self, code: int) -> list[int]:
        """Return the item and its ancestors."""
        lineage = []
        while code != _NO_PARENT:
            lineage.append(code)
            code = self._parents[code]
        return lineage

    def _sums_with(self, leaf: int) -> list[int]:
        """Return what a leaf adds to: itself, its ancestors in its group, and that group's sum."""
        if leaf not in self._group_of:
            return [leaf]
        members = [code for code in self._lineage(leaf) if code in self._group_of]
        return [*members, len(self.items) + self._group_of[leaf]]

    def _with_pure_parents(self, groups: Groups) -> Groups:
        """Return the groups, each with the parents that are made only of its members."""
        group_of = {code: number for number, group in enumerate(groups) for code in group}
        groups_below: dict[int, set[int | None]] = {}
        for leaf in range(self._n_leaves if groups else 0):
            for ancestor in self._lineage(leaf)[1:]:
                groups_below.setdefault(ancestor, set()).add(group_of.get(leaf))
        grown = list(map(list, groups))
        for parent, (number, *others) in sorted(groups_below.items()):
            if number is not None and not others:
                grown[number].append(parent)
        return tuple(map(tuple, grown))

    def _parent_of_group(self, group: tuple[int, ...]) -> int:
        """Return the lowest parent outside the group, which all its members must share."""
        child_of = {self._parents[code]: code for code in group}
        outside = sorted(child_of.keys() - set(group), reverse=True)
        if len(outside) > 1:
            parent, member, other = (
                shown(self.items[code])
                for code in (outside[0], child_of[outside[0]], child_of[outside[1]])
            )
            raise ValueError(
                f"{parent} is the parent of {member} and of items outside its exclusive group, but "
                f"not of {other}, which {member} excludes; so {parent} and {other} would be "
                "neither independent nor exclusive. Give a parent only members of the group, or "
                "all of them"
            )
        return outside[0]


def _checked(links: Iterable[tuple[Any, Any]], leaves: tuple[Any, ...]) -> dict[Any, Any]:
    """Return each child's parent, if the links form trees that stand on some of the leaves."""
    parent_of: dict[Any, Any] = {}
    for child, parent in links:
        if parent_of.setdefault(child, parent) != parent:
            raise ValueError(
                f"{shown(child)} has two parents, {shown(parent_of[child])} and {shown(parent)}; "
                "keep one"
            )
    climbed_from: dict[Any, Any] = {}
    for first in parent_of:
        label = first
        while label in parent_of and label not in climbed_from:
            climbed_from[label], label = first, parent_of[label]
        if label in parent_of and climbed_from[label] is first:
            raise ValueError(f"the hierarchy has a cycle: {shown(label)} is its own ancestor")
    parents = set(parent_of.values())
    for label in leaves:
        if label in parents:
            raise ValueError(
                f"{shown(label)} is both an item of the data and a parent; if the item is one of "
                f"that parent's children, add the link ({shown(label)}, {shown(label)}). Otherwise "
                "rename the parent, or check that the hierarchy is written {child: parent}"
            )
    if parent_of and leaves and parent_of.keys().isdisjoint(leaves):
        raise ValueError(
            f"none of the hierarchy's children ({listed(list(parent_of))}) is one of the items "
            f"({listed(leaves)})"
        )
    return parent_of


def _merged(
    entries: Entries, targets: list[list[int]], n_targets: int, are_independent: bool
) -> Entries:
    """Merge item i into each of ``targets[i]``. A rounded group's sum is capped at 1."""
    if isinstance(entries, SparseEntries):
        flat = np.fromiter(chain.from_iterable(targets), np.int32)
        targets_of = offsets_of(np.array(list(map(len, targets)))), flat
        indptr, indices, data = merge_items(entries, targets_of, n_targets, are_independent)[0]
        return SparseEntries(indptr, indices, np.minimum(data, 1, out=data))
    merged = DenseEntries(entries.n_rows, n_targets, np.float64)
    merged.columns[:] = 0
    for column, its_targets in zip(entries.matrix.T, targets, strict=False):
        for target in its_targets:
            total = merged.matrix[:, target]
            total += column * (1 - total) if are_independent else column
    np.minimum(merged.columns, 1, out=merged.columns)
    return merged
