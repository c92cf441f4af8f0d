"""What a question may ask of the data, whether that is in memory or in partitions.

`Database` and `ufim.dask.Partitions` are both a `Source`. Code that is written against this
class works on either. Sums over the probabilities go through a `Backend`, and not through here.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ufim._data.aligned import RowMatcher
from ufim._data.labels import unknown_item
from ufim._data.layout import Layout
from ufim._data.relations import Relations


class Summary(Protocol):
    """The items and the size of the data. A result knows these even when the data is gone."""

    @property
    def items(self) -> tuple[Any, ...]:
        """The labels. An item's code is its position here."""

    @property
    def n_transactions(self) -> int:
        """The number of transactions, empty ones included."""

    @property
    def expected_n_transactions(self) -> float:
        """The sum of the probabilities that the transactions exist."""


class Source(ABC):
    """Transactions that can still be read. Every vector is in the order of a `Database`'s rows."""

    items: tuple[Any, ...]
    n_transactions: int
    expected_n_transactions: float
    layout: Layout | None
    _relations: Relations

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self.items)

    @property
    def exclusive(self) -> tuple[tuple[Any, ...], ...]:
        """The groups of items of which a transaction holds at most one."""
        return self._relations.exclusive(self.items)

    @property
    def hierarchy(self) -> dict[Any, Any]:
        """The parent of each item that has one."""
        return self._relations.hierarchy(self.items)

    def __len__(self) -> int:
        return self.n_transactions

    @cached_property
    def _code_of(self) -> dict[Any, int]:
        return dict(zip(self.items, range(self.n_items), strict=True))

    def codes(self, labels: Iterable[Hashable]) -> NDArray[np.int32]:
        """Return the position of each label in `items`. A lone string is one label.

        Raises
        ------
        ValueError
            If a label is not an item of this database.
        """
        if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
            labels = [labels]
        try:
            return np.fromiter(map(self._code_of.__getitem__, labels), np.int32)
        except KeyError as error:
            raise ValueError(unknown_item(error.args[0], self.items)) from None

    @abstractmethod
    def _row_matcher(self) -> RowMatcher:
        """Return what turns a user's vector or column name into a value for each transaction."""

    @abstractmethod
    def _probabilities(self, label: Hashable) -> NDArray[np.float64]:
        """Return an item's probability in each transaction, given that the transaction exists."""

    @abstractmethod
    def _weighted(self, weights: NDArray[np.float64]) -> Self:
        """Return the same transactions, with their existence multiplied by the weights."""
