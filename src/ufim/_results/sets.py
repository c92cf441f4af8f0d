"""The columns of a result: `Sets`, and arrays of numbers, bools or text.

`Sets` holds its items as codes, which are positions in a tuple of labels. So a million sets are two
flat arrays, and Python objects are made only for the rows that are read.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import chain, pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import expand, offsets_of, renumber
from ufim._results import tuning
from ufim._results.frozensets import frozensets
from ufim._results.output.escaping import short_repr

_SETS_IN_REPR = 5


class Sets:
    """The sets in a result: its itemsets, antecedents or consequents.

    Iterating and indexing give tuples of labels. A slice gives `Sets` again.
    """

    def __init__(self, items: tuple, offsets: NDArray, codes: NDArray, rows: Any = None) -> None:
        # Stored set i is codes[offsets[i]:offsets[i + 1]]. With `rows`, the column is those stored
        # sets, which lets many rules share one antecedent.
        self.items, self.offsets, self.codes, self.rows = items, offsets, codes, rows

    @classmethod
    def of_rows(cls, items: tuple[Any, ...], rows: NDArray) -> Sets:
        """Return the sets of one length whose codes are the rows of a matrix."""
        return cls(items, np.arange(len(rows) + 1, dtype=np.int64) * rows.shape[1], rows.ravel())

    @classmethod
    def joined(cls, *parts: Sets) -> Sets:
        """Return the sets of all the parts, which have the same `items` and no `rows`."""
        starts = np.cumsum([0, *(len(part.codes) for part in parts)])
        offsets = np.concatenate([[0], *(x.offsets[1:] + starts[i] for i, x in enumerate(parts))])
        return cls(parts[0].items, offsets, np.concatenate([part.codes for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1 if self.rows is None else len(self.rows)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for part in self._parts():
            labels = tuple(map(self.items.__getitem__, part.codes.tolist()))
            yield from [labels[start:stop] for start, stop in pairwise(part.offsets.tolist())]

    @overload
    def __getitem__(self, position: int) -> tuple[Any, ...]: ...
    @overload
    def __getitem__(self, position: slice) -> Sets: ...
    def __getitem__(self, position: int | slice) -> tuple[Any, ...] | Sets:
        if isinstance(position, slice):
            return self.take(position)
        row = range(len(self))[position] if self.rows is None else self.rows[position]
        return tuple(self.items[c] for c in self.codes[self.offsets[row] : self.offsets[row + 1]])

    def __repr__(self) -> str:
        shown = ", ".join(map(short_repr, self[:_SETS_IN_REPR]))
        return f"Sets([{shown}{', ...' if len(self) > _SETS_IN_REPR else ''}])"

    @property
    def lengths(self) -> NDArray:
        """The number of items in each set."""
        if self.rows is None:
            return np.diff(self.offsets)
        return self.offsets[1:].take(self.rows) - self.offsets.take(self.rows)

    def tolist(self) -> list[tuple[Any, ...]]:
        """Return the sets as tuples, as an array's method returns its numbers."""
        return list(self)

    def contains(self, *labels: Hashable) -> NDArray:
        """Return a mask of the sets that hold all of `labels`."""
        for label in labels:
            if label not in self.items:
                advice = "give each item as one argument"
                raise ValueError(f"the data has no item {short_repr(label)}; {advice}")
        wanted = np.isin(np.arange(len(self.items)), list(map(self.items.index, labels)))
        return self.restricted(wanted).lengths == wanted.sum()

    def take(self, selection: slice | NDArray) -> Sets:
        """Return the sets in a slice or at non-negative positions, in arrays of their own."""
        if self.rows is not None:
            selection = self.rows[selection]
        elif isinstance(selection, slice):
            chosen = range(len(self))[selection]
            if chosen.step == 1:
                offsets = self.offsets[chosen.start : chosen.start + len(chosen) + 1]
                return Sets(self.items, offsets - offsets[0], self.codes[offsets[0] : offsets[-1]])
        starts = self.offsets[:-1][selection]
        offsets, cells = expand(starts, self.offsets[1:][selection] - starts)
        return Sets(self.items, offsets, self.codes[cells])

    def at(self, rows: NDArray) -> Sets:
        """Return the stored sets at these positions, without copying them."""
        return Sets(self.items, self.offsets, self.codes, rows)

    def restricted(self, is_kept: NDArray) -> Sets:
        """Return each set with only the items whose codes are true in a mask."""
        return self if is_kept.all() else self.filtered(is_kept[self.codes])

    def filtered(self, stays: NDArray) -> Sets:
        """Return each set with only the items that are true in a mask as long as `codes`."""
        return Sets(self.items, offsets_of(stays)[self.offsets], self.codes[stays], self.rows)

    def by_length(self) -> Iterator[tuple[NDArray, NDArray]]:
        """For each length in turn, yield the positions of such sets and a matrix of their codes."""
        lengths = self.lengths
        starts = self.offsets if self.rows is None else self.offsets[self.rows]
        for length in np.bincount(lengths).nonzero()[0]:
            positions = (lengths == length).nonzero()[0]
            yield positions, self.codes.take(starts[positions, np.newaxis] + np.arange(length))

    def compacted(self) -> Sets:
        """Return the same sets, with no `items` but those that are in use."""
        used, codes = renumber(self.codes, len(self.items))
        items = tuple(map(self.items.__getitem__, used.tolist()))
        return Sets(items, self.offsets, codes, self.rows)

    def distinct(self) -> tuple[Sets, Any]:
        """Return the stored sets that this column uses, and what selects each row's among them."""
        if self.rows is None:
            return self, slice(None)
        used, places = renumber(self.rows, len(self.offsets) - 1)
        return self.at(used)[:], places

    def frozensets(self) -> NDArray:
        """Return an object array of frozensets, each stored set made once."""
        distinct, places = self.distinct()
        lists = (frozensets(part.items, part.offsets, part.codes) for part in distinct._parts())
        return np.fromiter(chain.from_iterable(lists), object, len(distinct))[places]

    def _parts(self) -> Iterator[Sets]:
        for start in range(0, len(self), tuning.RESULT_ROWS_AT_ONCE):
            yield self[start : start + tuning.RESULT_ROWS_AT_ONCE]


NamedColumns = dict[str, Sets | np.ndarray]
