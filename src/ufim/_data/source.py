"""What a question may ask of the data, whether that is in memory or in partitions.

`Database` and `ufim.dask.Partitions` are both a `Source`. Code that is written against this
protocol works on either. Sums over the probabilities go through a `Backend`, and not through here.
"""

from collections.abc import Hashable, Iterable
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ufim._data.aligned import RowMatcher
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


class Source(Summary, Protocol):
    """Transactions that can still be read. Every vector is in the order of a `Database`'s rows."""

    @property
    def layout(self) -> Layout | None:
        """How the data was read."""

    @property
    def _relations(self) -> Relations:
        """The exclusive groups and the hierarchy."""

    def codes(self, labels: Iterable[Hashable]) -> NDArray[np.int32]:
        """Return the position of each label in `items`."""

    def _row_matcher(self) -> RowMatcher:
        """Return what turns a user's vector or column name into a value for each transaction."""

    def _probabilities(self, label: Hashable) -> NDArray[np.float64]:
        """Return an item's probability in each transaction, given that the transaction exists."""

    def _weighted(self, weights: NDArray[np.float64]) -> Self:
        """Return the same transactions, with their existence multiplied by the weights."""
