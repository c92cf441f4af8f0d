"""What `Itemsets` and `Rules` have in common: selection, conversion, writing and display.

A result is a table of named columns, each of which is an attribute. A subclass names its usual
columns and says how to take some of its rows; an analysis can add more columns. The modules in
`output` see only batches of those columns, and are imported when they are first needed.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain, compress, repeat
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Protocol, Self, TypeVar, overload

import numpy as np

from ufim._base.checks import check_whole
from ufim._base.threads import Threads, thread_count
from ufim._data.source import Summary
from ufim._results import tuning
from ufim._results.heading import Heading, counted, settings_in_force
from ufim._results.output.escaping import printable, short_repr
from ufim._results.row import AddedColumns, labels_of
from ufim._results.sets import NamedColumns, Sets
from ufim._results.source import DetachedSource, in_memory, items_are_columns, model_of
from ufim._stats.measures import MEASURES

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from ufim._results.features import PrefixTree
    from ufim._results.output.files import Destination
    from ufim._results.output.tables import PrintedColumn

RowType = TypeVar("RowType", bound=tuple[Any, ...])
_ROWS_AT_EACH_END = 10  # of a preview


class _Array(Protocol):
    """A mask or positions, as NumPy, pandas or polars holds them."""

    def __len__(self) -> int: ...
    def __array__(self) -> np.ndarray: ...


Selection = slice | range | list[int] | list[bool] | _Array  # of rows


class Result(AddedColumns[np.ndarray], ABC, Generic[RowType]):
    """An immutable table of sets and values, with the `parameters` that produced it.

    Beside the usual columns of its class it has any that an analysis adds, by `_with`.
    """

    _row_type: type[RowType]
    _tuple_names: tuple[str, ...]  # the attributes that make up a row's tuple
    _usual_names: tuple[str, ...]  # of the columns; a space stands for an attribute's underscore
    _usually_shown: tuple[str, ...]  # in a table for people

    def __init__(
        self,
        source: Summary,
        columns: dict[str, np.ndarray],
        parameters: dict[str, Any],
        heading: Heading | None,
        variables: dict[str, Any] | None = None,
    ) -> None:
        self.source = source
        self.columns: dict[str, np.ndarray] = {
            name: frozen(column.astype(object) if column.dtype.kind == "U" else column)
            for name, column in columns.items()
        }
        self.parameters = parameters
        self._heading = heading or Heading()
        # A finding's strata and outcome in each transaction. They are data, so are never stored.
        self._variables = variables or {}
        vars(self).update(self.columns)

    def _with(
        self,
        columns: dict[str, np.ndarray] | None = None,
        parameters: dict[str, Any] | None = None,
        heading: Heading | None = None,
        variables: dict[str, Any] | None = None,
    ) -> Self:
        """Return the same rows, with more or other columns, parameters, heading or variables."""
        same = object.__new__(type(self))
        vars(same).update(vars(self))
        columns = self.columns | (columns or {})
        parameters = self.parameters | (parameters or {})
        heading, variables = heading or self._heading, variables or self._variables
        Result.__init__(same, self.source, columns, parameters, heading, variables)
        return same

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def itemsets(self) -> Sets:
        """All the items of each row."""

    @abstractmethod
    def _take(self, selection: slice | np.ndarray) -> Self:
        """Return the rows in a slice or at non-negative positions."""

    @abstractmethod
    def _usual_heading(self) -> Heading:
        """Return the noun, settings and notes that an analysis need not give."""

    @abstractmethod
    def _spmf_fields(self) -> NamedColumns:
        """Return the sets, and the values that always follow them in SPMF's form."""

    @property
    def exact(self) -> bool:
        """False when the itemsets were chosen by the normal or the Poisson approximation."""
        return MEASURES[self.parameters.get("measure") or "probabilistic"].is_exact

    @property
    def _metadata(self) -> dict[str, Any]:
        """What Arrow tables and Parquet files keep beside the rows."""
        return {**self.parameters, "exact": self.exact}

    @property
    def _added_names(self) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name not in self._usual_names)

    @property
    def _names(self) -> tuple[str, ...]:
        return self._usual_names + self._added_names

    @property
    def _shown_names(self) -> tuple[str, ...]:
        return self._heading.shown or self._usually_shown + self._added_names

    def __iter__(self) -> Iterator[RowType]:
        # The usual fields make the tuple, and the other columns become its attributes.
        new_row = partial(tuple.__new__, self._row_type)
        more_names = [n for n in self._names if n.replace(" ", "_") not in self._tuple_names]
        for batch in self._batches():
            fields = [_as_objects(getattr(batch, name)) for name in self._tuple_names]
            more = [(name, iter(_as_objects(getattr(batch, name)))) for name in more_names]
            for row in map(new_row, zip(*fields, strict=False)):
                for name, values in more:
                    setattr(row, name, next(values))
                yield row

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        """Refuse. pandas.DataFrame would otherwise iterate, and lose what the tuples leave out."""
        raise TypeError(
            f"{type(self).__name__} is no array: for a frame with all its columns, call its "
            "to_pandas(), to_polars() or to_arrow()"
        )

    @overload
    def __getitem__(self, key: int | np.integer) -> RowType: ...
    @overload
    def __getitem__(self, key: Selection) -> Self: ...
    @overload
    def __getitem__(self, key: str) -> Any: ...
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
        """Return the rows in order of a column. Ties keep their order, and NaN comes last.

        Parameters
        ----------
        column : str
            A column's name. Columns of sets sort by length.
        descending : bool, default False
            Put the largest first.
        """
        values = self._column(column)
        key = values.lengths if isinstance(values, Sets) else values
        if key.dtype.kind not in "if":  # text and bools cannot be negated, but their ranks can
            key = np.unique(key, return_inverse=True)[1]
        return self._take(np.argsort(-key if descending else key, kind="stable"))

    def supporters(
        self, itemset: Iterable[Hashable] | Hashable, k: int | None = 10
    ) -> pyarrow.Table:
        """Return the `k` transactions that most probably hold an itemset, likeliest first.

        Parameters
        ----------
        itemset : iterable of labels, one label, or a row of a result
            It need not be in this result. A rule stands for both its sides together.
        k : int or None, default 10
            None gives every transaction that may hold it, however small the probability.

        Returns
        -------
        pyarrow.Table
            `position` in the database, `id` (the position again, where the data has no ids),
            `probability`, and the database's `metadata`. Ties keep the database's order.
        """
        from ufim._results.supporters import supporters

        database = in_memory(self.source, "supporters")
        k = len(database) if k is None else check_whole("k", k)
        return supporters(database, labels_of(itemset), k)

    def transform(self, data: Any, *, n_jobs: int | None = -1) -> np.ndarray:
        """Return the probability that each new transaction holds each row's items.

        Parameters
        ----------
        data : Database, or anything that Database takes
            A table is read as this result's data was, so that it gets the same bins. Any data
            gets its exclusive groups and its hierarchy.
        n_jobs : int, default -1
            Threads, as for `mine`.

        Returns
        -------
        ndarray of float64
            A row for each of `data`, and a column for each itemset. A rule stands for both its
            sides together.
        """
        from ufim._results.new_rows import rows_to_apply

        with Threads(thread_count(n_jobs)) as threads:
            database = rows_to_apply(data, self._detached, self._tree.labels, threads.count)
            return self._tree.dense(database, threads)

    @cached_property
    def _tree(self) -> PrefixTree:
        from ufim._results.features import PrefixTree

        return PrefixTree(self.itemsets)

    @cached_property
    def _detached(self) -> DetachedSource:
        return DetachedSource.of(self.source)

    def to_pandas(self) -> pandas.DataFrame:
        """Return a pandas frame in mlxtend's layout, with frozensets of the original labels."""
        import pandas

        columns = {
            name: column.frozensets() if isinstance(column, Sets) else column.copy()
            for name, column in self._columns().items()
        }
        return pandas.DataFrame(columns, copy=False)

    def to_arrow(self) -> pyarrow.Table:
        """Return an Arrow table, with sets as lists and `parameters` in the metadata."""
        import pyarrow

        from ufim._results.output.arrow import record_batches

        batches = (batch._columns() for batch in self._batches())
        return pyarrow.Table.from_batches(record_batches(batches, self._metadata))

    def to_polars(self) -> polars.DataFrame:
        """Return a polars frame, with sets as lists."""
        import polars

        return polars.DataFrame(self.to_arrow())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def write(
        self,
        destination: Destination,
        format: str | None = None,
        *,
        columns: Iterable[str] | None = None,
    ) -> None:
        """Write every row to a file. A failure or Ctrl-C leaves an existing file as it was.

        Parameters
        ----------
        destination : str, path or open file
            A name that ends in ``.gz`` is compressed.
        format : {"csv", "tsv", "jsonl", "parquet", "spmf", "table"}, optional
            By default the extension decides, and an open file gets CSV.
        columns : list of str, optional
            Write only these, in this order. A rule's other measures are then not computed.
        """
        write_parts([self], destination, format, columns)

    def __repr__(self) -> str:
        from ufim._results.output.tables import aligned

        title = printable(self._title())
        return f"{title}\n{aligned(self._preview())}" if len(self) else title

    def _repr_html_(self) -> str:
        from ufim._results.output.tables import as_html

        return as_html(printable(self._title()), self._preview())

    def _preview(self) -> list[PrintedColumn]:
        """Return the first and the last rows as text, with a row of dots for any between."""
        from ufim._results.output.tables import printed

        n, end = len(self), _ROWS_AT_EACH_END
        rows = self if n <= 2 * end else self._take(np.r_[:end, n - end : n])
        columns = printed(rows._columns(self._shown_names), shorten=True)
        if len(rows) < n:
            for column in columns:
                column.cells.insert(1 + end, "...")
        return columns

    def _batches(self) -> Iterator[Self]:
        """Yield the rows a slice at a time. An empty result gives one empty slice."""
        for start in range(0, max(len(self), 1), tuning.RESULT_ROWS_AT_ONCE):
            yield self._take(slice(start, start + tuning.RESULT_ROWS_AT_ONCE))

    def _columns(self, names: Iterable[str] | None = None) -> NamedColumns:
        """Return the named columns, or all. Those that are None are left out."""
        columns = {name: getattr(self, name.replace(" ", "_")) for name in names or self._names}
        return {name: column for name, column in columns.items() if column is not None}

    def _column(self, name: str) -> Sets | np.ndarray:
        """Return the column that a user names, with spaces or with underscores."""
        for known in self._names:
            if name in (known, known.replace(" ", "_")):
                column = getattr(self, known.replace(" ", "_"))
                if column is not None:
                    return column
        names = ", ".join(map(repr, self[:0]._columns()))
        raise UnknownColumnError(f"there is no column {short_repr(name)}; choose from {names}")

    def _written(self, format: str, names: list[str] | None) -> NamedColumns:
        """Return the columns that a user has named, or else those that a format usually has."""
        if names is not None:
            return {name: self._column(name) for name in names}
        if format == "spmf":
            return self._spmf_fields() | {name: self.columns[name] for name in self._added_names}
        return self._columns(self._shown_names if format == "table" else None)

    def _describe(self, *names: str) -> str:
        """List the named parameters that are in force, and whether the result is exact."""
        settings = settings_in_force(self.parameters, names)
        return ", ".join([*settings, "exact" if self.exact else "approximate"])

    def _title(self) -> str:
        title, notes = self._title_and_notes()
        return f"{title}. {' '.join(notes)}" if notes else title

    def _title_and_notes(self) -> tuple[str, list[str]]:
        heading, usual = self._heading, self._usual_heading()
        sentences = [*heading.notes, *usual.notes]
        if heading.share is not None and len(self):
            name, start = heading.share
            n_true = np.count_nonzero(self.columns[name])
            sentences.insert(0, f"{start} {n_true:,} of {len(self):,} ({n_true / len(self):.0%}).")
        n_rows = self.source.n_transactions
        data = (
            "transactions of unknown number" if n_rows is None else counted(n_rows, "transaction")
        )
        if model := model_of(self.source):
            data += f" with {' and '.join(model)}"
        title = (
            f"{counted(len(self), heading.noun or usual.noun)} in {data} "
            f"({self._describe(*heading.settings, *usual.settings)})"
        )
        return title, sentences


def write_parts(
    parts: Iterable[Result[Any]],
    destination: Destination,
    format: str | None,
    columns: Iterable[str] | None = None,
) -> None:
    """Write one or more parts of a result, such as a stream's, as one file."""
    from ufim._results.output import files

    format, rest = files.format_for(destination, format), iter(parts)
    first, names = next(rest), None
    if columns is not None:
        names = [columns] if isinstance(columns, str) else list(columns)
        _check_choice_of_columns(first[:0], names, format)
    # The labels that the data's rows list are data, so a file keeps only those that it uses.
    names_items = items_are_columns(first._detached.layout) or bool(first._detached.hierarchy)
    is_kept = np.full(len(first.source.items), names_items)

    def batches() -> Iterator[NamedColumns]:
        for part in chain([first], rest):
            if format == "parquet" and not names_items:
                is_kept[part.itemsets.distinct()[0].codes] = True
            yield from (batch._written(format, names) for batch in part._batches())

    files.write(batches(), destination, format, first._metadata, lambda: _fields(first, is_kept))


def _fields(result: Result[Any], is_kept: np.ndarray) -> dict[str, Any]:
    """Return what `load` needs beside the columns, with the items that are true in a mask."""
    from ufim._results.output.arrow import texts_of_labels

    source = result._detached
    return {
        "source": source._replace(items=tuple(compress(source.items, is_kept.tolist()))),
        "texts": texts_of_labels(source.items, is_kept),
        "parameters": result.parameters,
        "heading": result._heading,
    }


def _check_choice_of_columns(result: Result[Any], names: list[str], format: str) -> None:
    result._written(format, names)  # which refuses an unknown name
    if not names or len(set(names)) < len(names):
        raise ValueError(f"columns must name at least one column, and none twice, not {names!r}")
    sets = [name for name, column in result._columns().items() if isinstance(column, Sets)]
    if format == "spmf" and names[: len(sets)] != sets:
        raise ValueError(f"columns must start with {' and '.join(sets)} in SPMF's form")


class UnknownColumnError(KeyError, ValueError):
    """There is no such column. Indexing should raise a KeyError, and `sort_by` a ValueError."""

    __str__ = ValueError.__str__


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only view."""
    view = array.view()
    view.setflags(write=False)
    return view


def _as_objects(column: Sets | np.ndarray | None) -> Any:
    if column is None:
        return repeat(None)
    return column if isinstance(column, Sets) else column.tolist()
