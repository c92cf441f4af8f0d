"""How items depend on each other: exclusive groups, and a hierarchy."""

from typing import Any, NamedTuple, Self

import numpy as np

from ufim._base.ragged import NO_CODES, Codes
from ufim._data.labels import shown

Groups = tuple[tuple[int, ...], ...]


class Relations(NamedTuple):
    """The items that are not independent of all others, by their codes."""

    groups: Groups = ()  # a transaction holds at most one item of each
    parents: Codes = NO_CODES  # each item's parent or -1; empty without a hierarchy
    are_declared: bool = False  # the groups are the caller's word, and not found in the data

    def recoded(self, new_codes: Codes, n_items: int) -> Self:
        """The same among `n_items` items, of which the i-th is now ``new_codes[i]``."""
        groups = tuple(tuple(new_codes[list(group)].tolist()) for group in self.groups)
        if not len(self.parents):
            return self._replace(groups=groups)
        parents = np.full(n_items, -1, np.int32)
        parents[new_codes] = np.where(self.parents < 0, -1, new_codes[self.parents])
        return self._replace(groups=groups, parents=parents)

    def exclusive(self, items: tuple[Any, ...]) -> tuple[tuple[Any, ...], ...]:
        """The groups, as labels."""
        return tuple(tuple(items[code] for code in group) for group in self.groups)

    def hierarchy(self, items: tuple[Any, ...]) -> dict[Any, Any]:
        """The parent of each item that has one, as labels."""
        links = enumerate(self.parents.tolist())
        return {items[child]: items[parent] for child, parent in links if parent >= 0}

    def refuse_lineages(self, rows: Codes, items: tuple[Any, ...]) -> None:
        """Raise if any of these itemsets holds an item with its own ancestor."""
        if not len(self.parents):
            return
        starts = np.arange(len(rows))[:, np.newaxis] * len(items)
        held, ancestors = starts + rows, self.parents[rows]
        while (ancestors >= 0).any():
            if (is_held := (ancestors >= 0) & np.isin(starts + ancestors, held)).any():
                child, ancestor = items[rows[is_held][0]], items[ancestors[is_held][0]]
                raise ValueError(
                    f"no itemset holds {shown(child)} with its own ancestor {shown(ancestor)}, "
                    "which it implies; leave one of them out"
                )
            ancestors = np.where(ancestors >= 0, self.parents[ancestors], -1)
