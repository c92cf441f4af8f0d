"""What the writers and displays need of a result: named columns, slices and a title."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from ufim._results.sets import Sets

_ROWS_AT_ONCE = 1 << 15


class Tabular(ABC):
    """Rows of named columns. A column is `Sets`, or an array of floats, integers, bools or text."""

    parameters: dict[str, Any]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _take(self, selection: slice | np.ndarray) -> Self:
        """The rows in a slice or at non-negative positions."""

    @abstractmethod
    def _title(self) -> str:
        """One line that says what the rows are."""

    @abstractmethod
    def _spmf_fields(self) -> dict[str, np.ndarray]:
        """The values that follow the sets in SPMF's form."""

    @property
    @abstractmethod
    def _names(self) -> tuple[str, ...]:
        """Every column: an attribute's name, where a space may stand for an underscore."""

    @property
    @abstractmethod
    def _shown_names(self) -> tuple[str, ...]:
        """The columns of a table for people."""

    @property
    def exact(self) -> bool:
        """False when the itemsets were chosen by the normal or the Poisson approximation."""
        return self.parameters.get("measure") not in ("normal", "poisson")

    def _columns(self, names: Iterable[str] | None = None) -> dict[str, Sets | np.ndarray]:
        """The named columns, or all. Those that are None are left out."""
        columns = {name: getattr(self, name.replace(" ", "_")) for name in names or self._names}
        return {name: column for name, column in columns.items() if column is not None}

    def _batches(self) -> Iterator[Self]:
        """At least one slice, each small enough for the cache and for a prompt Ctrl-C."""
        for start in range(0, max(len(self), 1), _ROWS_AT_ONCE):
            yield self._take(slice(start, start + _ROWS_AT_ONCE))


def is_text(column: np.ndarray) -> bool:
    """Text is held as an object array of `str`."""
    return column.dtype.kind == "O"
