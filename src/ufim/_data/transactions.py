"""The one record that holds all of a database, and the selection of its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._data.entries import Entries
from ufim._data.labels import arrange, declared
from ufim._data.layout import Layout
from ufim._data.relations import Relations

if TYPE_CHECKING:
    import pyarrow

MakeVector = Callable[[], NDArray[Any]]


class SharedIds:
    """Makes the ids of a database once, for itself and for all that is selected from it.

    Where they came from a frame's column, `make_index` gives the frame's index, by which its other
    columns are recognised later.
    """

    def __init__(self, make_ids: MakeVector, make_index: MakeVector | None = None) -> None:
        self.make_all = make_ids
        self.rows: NDArray[np.intp] | slice = slice(None)  # those selected
        self._all_ids, self._whole_index = cache(make_ids), make_index and cache(make_index)

    def __call__(self) -> NDArray[Any]:
        return self._all_ids()[self.rows]

    @property
    def make_index(self) -> MakeVector | None:
        """What makes the selected rows' labels in the frame's index, if that is known."""
        whole_index = self._whole_index
        return whole_index and (lambda: whole_index()[self.rows])

    def take(self, rows: NDArray[np.intp]) -> SharedIds:
        """Select some of the ids, without making any."""
        selected = copy(self)
        selected.rows = rows if isinstance(self.rows, slice) else self.rows[rows]
        return selected


def _shared(make_ids: MakeVector) -> SharedIds:
    return make_ids if isinstance(make_ids, SharedIds) else SharedIds(make_ids)


class Transactions(NamedTuple):
    """Checked probabilities, with what is known of each row and of the items.

    Derive one from another with `take`, `with_items` or `_replace`, which drop no field.
    """

    entries: Entries
    items: tuple[Any, ...]
    # Deferred, because making a Python string per transaction can cost more than the reading.
    make_ids: MakeVector | None = None
    metadata: pyarrow.Table | None = None  # the source's other columns, a row for each transaction
    existence: NDArray[np.float64] | None = None  # the probability that each transaction is real
    relations: Relations = Relations()
    layout: Layout | None = None  # how the source was read

    def frozen(self) -> Transactions:
        """Return the record as a database holds it: with read-only arrays, and ids made once."""
        self.entries.frozen()
        if self.existence is not None:
            self.existence.setflags(write=False)
        return self._replace(
            make_ids=self.make_ids and _shared(self.make_ids),
            # Arrow would otherwise join a table's chunks for each selection.
            metadata=None if self.metadata is None else self.metadata.combine_chunks(),
        )

    def with_index(self, make_index: MakeVector | None, n_rows: int) -> Transactions:
        """Remember the index of the frame that was read, beside ids that came from its columns."""
        has_key = self.layout is not None and self.layout.transaction
        if self.make_ids is None or not has_key or n_rows != self.entries.n_rows:
            return self
        return self._replace(make_ids=SharedIds(self.make_ids, make_index))

    def take(self, rows: NDArray[np.intp]) -> Transactions:
        """Return the transactions at these non-negative positions, which may repeat."""
        return self._replace(
            entries=self.entries.take(rows),
            make_ids=self.make_ids and _shared(self.make_ids).take(rows),
            metadata=None if self.metadata is None else self.metadata.take(rows),
            existence=None if self.existence is None else self.existence[rows],
        )

    def with_items(self, items: Iterable[Any] | None) -> Transactions:
        """Apply `items`: it names numbered columns, and orders or adds to named ones."""
        if items is None:
            return self
        items = declared(items)
        if self.items == tuple(range(len(items))) and set(items).isdisjoint(self.items):
            return self._replace(items=items)
        return self.among(items)

    def among(self, items: tuple[Any, ...]) -> Transactions:
        """Return the same transactions with these items, which include all that they have."""
        if items == self.items:
            return self
        items, new_codes = arrange(self.items, items)
        entries = self.entries.recoded(new_codes, len(items))
        relations = self.relations.recoded(new_codes, len(items))
        return self._replace(entries=entries, items=items, relations=relations)
