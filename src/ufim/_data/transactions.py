"""The one record that holds all of a database."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._data.entries import Entries
from ufim._data.labels import arrange, declared
from ufim._data.layout import Layout
from ufim._data.relations import Relations

if TYPE_CHECKING:
    import pyarrow


class Transactions(NamedTuple):
    """Checked probabilities, with what is known of each row and of the items.

    Derive one from another with `take`, `with_items` or `_replace`, which drop no field.
    """

    entries: Entries
    items: tuple[Any, ...]
    # Deferred, because making a Python string per transaction can cost more than the reading.
    make_ids: Callable[[], NDArray[Any]] | None = None
    metadata: pyarrow.Table | None = None  # the source's other columns, a row for each transaction
    existence: NDArray[np.float64] | None = None  # the probability that each transaction is real
    relations: Relations = Relations()
    layout: Layout | None = None  # how the source was read

    def take(self, rows: NDArray[np.intp]) -> Transactions:
        """The transactions at these non-negative positions, which may repeat."""
        return self._replace(
            entries=self.entries.take(rows),
            make_ids=None if self.make_ids is None else partial(np.asarray, self.make_ids()[rows]),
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
        """The same transactions with these items, which include all that they have."""
        if items == self.items:
            return self
        items, new_codes = arrange(self.items, items)
        return self._replace(
            entries=self.entries.recoded(new_codes, len(items)),
            items=items,
            relations=self.relations.recoded(new_codes, len(items)),
        )
