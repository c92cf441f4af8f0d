"""Parents as items of their own: Peterson & Tang's generalised itemsets.

`links_of` reads a hierarchy as (child, parent) pairs. A `Forest` checks those against the items
and their exclusive groups, numbers the parents after the items, and works out each parent's
probabilities from its children's.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from ufim._base.ragged import NO_CODES, offsets_of
from ufim._data.csr import merge_items
from ufim._data.entries import DenseEntries, Entries, SparseEntries
from ufim._data.labels import arrange, listed, shown, whole
from ufim._data.objects import is_null
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions

Link = tuple[Any, Any]  # a child and its parent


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
    leaves = np.setdiff1d(np.arange(len(items)), relations.parents).tolist()
    new_code = {code: number for number, code in enumerate(leaves)}
    targets = [[new_code[code]] if code in new_code else [] for code in range(len(items))]
    groups = tuple(tuple(new_code[c] for c in group if c in new_code) for group in relations.groups)
    return transactions._replace(
        entries=_merged(transactions.entries, targets, len(leaves), adds=True),
        items=tuple(items[code] for code in leaves),
        relations=Relations(groups, are_declared=relations.are_declared),
    ), relations.hierarchy(items)


def links_of(hierarchy: Any) -> list[Link]:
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
    renamed = [(starred.get(a, a), starred.get(b, b)) for a, b in links if a != b]
    return [*starred.items(), *renamed]


def _names_in(row: Any) -> tuple[Any, ...]:
    """Return a child and its ancestors, less the empty cells that a table has above a root."""
    if not isinstance(row, tuple | list) or len(row) < 2:
        raise TypeError(f"a hierarchy holds (child, parent) pairs, not {shown(row)}")
    for parent in row[1:]:
        if isinstance(parent, list | set):
            child, parents = shown(row[0]), listed(list(parent))
            raise ValueError(
                f"{child} must have one parent, not {parents}; write {{child: parent}}"
            )
    return whole(row[0]), *(whole(parent) for parent in row[1:] if not is_null(parent))


def _links_of_levels(rows: list[tuple[Any, ...]]) -> list[Link]:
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

    def __init__(self, leaves: tuple[Any, ...], relations: Relations, links: Iterable[Link]):
        parent_of = _checked(links, leaves)
        above = [_ancestors(leaf, parent_of) for leaf in leaves]
        self.items = leaves + arrange(list(chain.from_iterable(above)))[0]
        code_of = {label: code for code, label in enumerate(self.items)}
        lineages = [[leaf, *map(code_of.__getitem__, labels)] for leaf, labels in enumerate(above)]
        n_leaves_under = Counter(chain.from_iterable(lineages))
        # The probabilities are merged twice. First exclusive items add up, to the parents that are
        # made only of them, and to their group's sum, which is numbered after the items. Then that
        # sum stands in for them among the independent children of the parents further up.
        self._sums = [[leaf] for leaf in range(len(leaves))]
        self._unions = lineages + [[parent] for parent in range(len(leaves), len(self.items))]
        groups = []
        for group in relations.groups:
            n_under = Counter(code for leaf in group for code in lineages[leaf])
            members = {code for code, n in n_under.items() if n == n_leaves_under[code]}
            outside = [code for code in n_under if code not in members]
            for leaf in group:
                if lacking := set(outside).difference(lineages[leaf]):
                    member = next(other for other in group if min(lacking) in lineages[other])
                    raise _split_group(self.items[min(lacking)], leaves[member], leaves[leaf])
                self._sums[leaf] = [*members.intersection(lineages[leaf]), len(self._unions)]
                self._unions[leaf] = [leaf]
            self._unions.append(outside)
            groups.append((*group, *sorted(members.difference(group))))
        parents = np.array([code_of.get(parent_of.get(item), -1) for item in self.items], np.int32)
        parents = parents if any(above) else NO_CODES
        self.relations = relations._replace(groups=tuple(groups), parents=parents)

    def grown(self, leaves: Transactions) -> Transactions:
        """Add the parents' probabilities to transactions that have this forest's leaves."""
        if len(self.items) == len(leaves.items):
            return leaves
        entries = leaves.entries
        if self.relations.groups:
            entries = _merged(entries, self._sums, len(self._unions), adds=True)
        entries = _merged(entries, self._unions, len(self.items), adds=False)
        return leaves._replace(entries=entries, items=self.items, relations=self.relations)


def _split_group(parent: Any, member: Any, other: Any) -> ValueError:
    return ValueError(
        f"{shown(parent)} is the parent of {shown(member)} and of items outside its exclusive "
        f"group, but not of {shown(other)}, with which it would be neither independent nor "
        "exclusive. Give a parent only members of the group, or all of them"
    )


def _ancestors(label: Any, parent_of: dict[Any, Any]) -> list[Any]:
    """Return a label's parent, that one's parent, and so on."""
    ancestors: dict[Any, None] = {}
    while label in parent_of:
        label = parent_of[label]
        if label in ancestors:
            raise ValueError(f"the hierarchy has a cycle: {shown(label)} is its own ancestor")
        ancestors[label] = None
    return list(ancestors)


def _checked(links: Iterable[Link], leaves: tuple[Any, ...]) -> dict[Any, Any]:
    """Return each child's parent, if it has only one, and the links stand on some of the leaves."""
    parent_of: dict[Any, Any] = {}
    for child, parent in links:
        if parent_of.setdefault(child, parent) != parent:
            both = f"{shown(parent_of[child])} and {shown(parent)}"
            raise ValueError(f"{shown(child)} has two parents, {both}; keep one")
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


def _merged(entries: Entries, targets: list[list[int]], n_targets: int, adds: bool) -> Entries:
    """Merge item i into each of ``targets[i]``. Exclusive items add, and their sum stops at 1."""
    if isinstance(entries, SparseEntries):
        flat = np.fromiter(chain.from_iterable(targets), np.int32)
        targets_of = offsets_of(np.array(list(map(len, targets)))), flat
        indptr, indices, data = merge_items(entries, targets_of, n_targets, adds)
        return SparseEntries(indptr, indices, np.minimum(data, 1, out=data))
    merged = DenseEntries(entries.n_rows, n_targets, np.float64)
    merged.columns[:] = 0
    for column, its_targets in zip(entries.matrix.T, targets, strict=False):
        for target in its_targets:
            total = merged.matrix[:, target]
            total += column if adds else column * (1 - total)
    np.minimum(merged.columns, 1, out=merged.columns)
    return merged
