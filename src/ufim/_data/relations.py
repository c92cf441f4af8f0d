"""How items depend on each other: exclusive groups, and a hierarchy."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ufim._base.ragged import NO_CODES, Codes


class Relations(NamedTuple):
    """The items that are not independent of all others, by their codes."""

    groups: tuple[tuple[int, ...], ...] = ()  # a transaction holds at most one item of each
    parents: Codes = NO_CODES  # each item's parent or -1; empty without a hierarchy

    def recoded(self, new_codes: Codes, n_items: int) -> Relations:
        """The same among `n_items` items, of which the i-th is now ``new_codes[i]``."""
        groups = tuple(tuple(new_codes[list(group)].tolist()) for group in self.groups)
        if not len(self.parents):
            return Relations(groups)
        parents = np.full(n_items, -1, np.int32)
        parents[new_codes] = np.where(self.parents < 0, -1, new_codes[self.parents])
        return Relations(groups, parents)
