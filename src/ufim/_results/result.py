"""What itemsets and rules have in common: selection, conversion, writing and display."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

import numpy as np

from ufim._results.sets import Sets

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from ufim._results.output.files import Destination

Row = TypeVar("Row")

_ROWS_AT_ONCE = 1 << 15


class Result(ABC, Generic[Row]):
    """An immutable table of sets and numbers, with the `parameters` that produced it."""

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
        """The numbers that follow the sets in SPMF's form."""

    # Names of attributes, where a space may stand for an underscore. Frames skip those set to None.
    _frame_fields: tuple[str, ...]
    _shown_fields: tuple[str, ...]
    _row_fields: tuple[str, ...]
    _row_type: Callable[..., Row]

    @property
    def exact(self) -> bool:
        """False when the itemsets were chosen by the normal or the Poisson approximation."""
        return self.parameters.get("measure") not in ("normal", "poisson")

    def __iter__(self) -> Iterator[Row]:
        for batch in self._batches():
            columns = [getattr(batch, name) for name in self._row_fields]
            yield from map(self._row_type, *map(_as_objects, columns))

    @overload
    def __getitem__(self, key: int | np.integer) -> Row: ...
    @overload
    def __getitem__(self, key: slice | list[int] | list[bool] | np.ndarray) -> Self: ...
    @overload
    def __getitem__(self, key: Any) -> Any: ...
    def __getitem__(self, key: Any) -> Any:
        """Select a row by position, a column by name, or rows by slice, mask or positions."""
        if isinstance(key, slice):
            return self._take(key)
        if isinstance(key, str):
            return self._column(key)
        if isinstance(key, int | np.integer):
            if not -len(self) <= key < len(self):
                raise IndexError(f"there is no row {key} among {len(self):,}")
            position = operator.index(key) % len(self)
            return next(iter(self._take(slice(position, position + 1))))
        selection = np.asarray(key)
        if selection.ndim != 1 or (selection.size and selection.dtype.kind not in "biu"):
            raise TypeError(
                "select rows with a position, a slice, a mask or a list of positions, "
                f"not with this {type(key).__name__}"
            )
        return self._take(np.arange(len(self))[selection if selection.size else []])

    def head(self, n: int = 10) -> Self:
        """Return the first `n` rows."""
        return self[:n]

    def sort_by(self, column: str, *, descending: bool = False) -> Self:
        """Return the rows in order of a column. Ties keep their order.

        Parameters
        ----------
        column : str
            A column's name. Columns of sets sort by length.
        descending : bool, default False
            Put the largest first.
        """
        values = self._column(column)
        key = values.lengths if isinstance(values, Sets) else values
        return self._take(np.argsort(-key if descending else key, kind="stable"))

    def to_pandas(self) -> pandas.DataFrame:
        """Return a pandas frame in mlxtend's layout, with frozensets of the original labels."""
        import pandas

        columns = {
            name: column.frozensets() if isinstance(column, Sets) else column.copy()
            for name, column in self._columns(self._frame_fields).items()
        }
        return pandas.DataFrame(columns, copy=False)

    def to_arrow(self) -> pyarrow.Table:
        """Return an Arrow table, with sets as lists and `parameters` in the metadata."""
        from ufim._results.output.arrow import to_table

        return to_table(self)

    def to_polars(self) -> polars.DataFrame:
        """Return a polars frame, with sets as lists."""
        import polars

        return polars.DataFrame(self.to_arrow())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def write(self, destination: Destination, format: str | None = None) -> None:
        """Write every row to a file. A failure or Ctrl-C leaves an existing file as it was.

        Parameters
        ----------
        destination : str, path or open file
            A name that ends in ``.gz`` is compressed.
        format : {"csv", "tsv", "jsonl", "parquet", "spmf", "table"}, optional
            By default the extension decides, and an open file gets CSV.
        """
        from ufim._results.output.files import write

        write([self], destination, format)

    def __repr__(self) -> str:
        from ufim._results.output.tables import text_preview

        return text_preview(self)

    def _repr_html_(self) -> str:
        from ufim._results.output.tables import html_preview

        return html_preview(self)

    def _column(self, name: str) -> Sets | np.ndarray:
        for field in self._frame_fields:
            if name in (field, field.replace(" ", "_")):
                for column in self._columns((field,)).values():
                    return column
        names = ", ".join(map(repr, self[:0]._columns(self._frame_fields)))
        raise UnknownColumnError(f"there is no column {name!r}; choose from {names}")

    def _columns(self, fields: tuple[str, ...]) -> dict[str, Sets | np.ndarray]:
        columns = {name: getattr(self, name.replace(" ", "_")) for name in fields}
        return {name: column for name, column in columns.items() if column is not None}

    def _batches(self) -> Iterator[Self]:
        """At least one slice, each small enough for the cache and for a prompt Ctrl-C."""
        for start in range(0, max(len(self), 1), _ROWS_AT_ONCE):
            yield self._take(slice(start, start + _ROWS_AT_ONCE))

    def _describe(self, *names: str) -> str:
        """The named parameters that are in force, and whether the result is exact."""
        settings = []
        for name in names:
            value = self.parameters.get(name)
            if isinstance(value, float):
                settings.append(f"{name}={value:.12g}")
            elif value:
                settings.append(
                    f"{name}={value!r}" if isinstance(value, str) else f"{name}={value!s}"
                )
        return ", ".join([*settings, "exact" if self.exact else "approximate"])


class UnknownColumnError(KeyError, ValueError):
    """A missing key to those who index, a bad argument to those who sort."""

    __str__ = ValueError.__str__


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only view."""
    view = array.view()
    view.setflags(write=False)
    return view


def counted(n: int, noun: str) -> str:
    """Return "1 rule" or "2,000 rules"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _as_objects(column: Sets | np.ndarray | None) -> Any:
    if column is None:
        return repeat(None)
    return column if isinstance(column, Sets) else column.tolist()
