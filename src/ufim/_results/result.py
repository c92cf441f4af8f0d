"""What `Itemsets` and `Rules` have in common: selection, conversion, writing and display.

A result is a table of named columns, each of which is an attribute. A subclass names its usual
columns and says how to take some of its rows; an analysis can add more columns. The modules in
`output` see only batches of those columns, and are imported when they are first needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set, Sized
from functools import cached_property, partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar, overload

import numpy as np

from ufim._base.threads import thread_count
from ufim._data.source import Summary
from ufim._results import tuning
from ufim._results.features import PrefixTree
from ufim._results.heading import Heading, counted, shown_setting
from ufim._results.output import tables
from ufim._results.output.escaping import printable, short_repr
from ufim._results.row import AddedColumns, Labels, labels_of
from ufim._results.sets import NamedColumns, Sets
from ufim._results.source import DetachedSource, in_memory, model_of
from ufim._stats.measures import MEASURES

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from ufim._results.output.files import Destination

RowType = TypeVar("RowType", bound=tuple[Any, ...])
Names = Iterable[str]
_ROWS_AT_EACH_END = 10  # of a preview
_UNKNOWN_NUMBER = "transactions of unknown number"  # as rules from an old file have


class Result(AddedColumns[np.ndarray], Generic[RowType]):
    """An immutable table of sets and values, with the `parameters` that produced it.

    Beside the usual columns of its class it has any that an analysis adds, by `_with`.
    """

    # A subclass gives all of these.
    itemsets: Sets  # all the items of each row
    _row_type: type[RowType]
    _tuple_names: tuple[str, ...]  # the attributes that make up a row's tuple
    _set_names: tuple[str, ...]  # of the columns of sets, which come first
    _usual_names: tuple[str, ...]  # of all columns; a space stands for an attribute's underscore
    _usually_shown: tuple[str, ...]  # in a table for people
    _ranking: Any  # the name of the column of supports that thresholds apply to
    _spmf_names: tuple[tuple[str, str], ...] = ()  # the fields that follow #SUP, and their columns
    # Given a selection of rows, this returns the arguments that describe their sets, which the
    # subclass's constructor takes between the source and the columns.
    _sets_at: Callable[..., tuple]
    _usual_heading: Callable[..., Heading]  # returns the title's parts where no analysis adds any

    def __init__(
        self,
        source: Summary,
        columns: dict[str, np.ndarray],
        parameters: dict[str, Any],
        heading: Heading | None = None,
        variables: dict[str, Any] | None = None,
    ) -> None:
        self.source, self.parameters, self._heading = source, parameters, heading or Heading()
        self.columns: dict[str, np.ndarray] = {name: frozen(columns[name]) for name in columns}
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

    def _take(self, selection: slice | np.ndarray) -> Self:
        """Return the rows in a slice or at non-negative positions."""
        columns = {name: column[selection] for name, column in self.columns.items()}
        rest = columns, self.parameters, self._heading, self._variables
        return type(self)(self.source, *self._sets_at(selection), *rest)  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.itemsets)

    @property
    def exact(self) -> bool:
        """False when the itemsets were chosen by the normal or the Poisson approximation."""
        return MEASURES[self.parameters.get("measure") or "probabilistic"].is_exact

    @property
    def _names(self) -> tuple[str, ...]:
        """The names of the usual columns, and then of the added ones."""
        return tuple(dict.fromkeys([*self._usual_names, *self.columns]))

    def __iter__(self) -> Iterator[RowType]:
        # The usual fields make the tuple, and the other columns become its attributes.
        new_row = partial(tuple.__new__, self._row_type)
        for batch in self._batches():
            cells = {n.replace(" ", "_"): iter(x.tolist()) for n, x in batch._columns().items()}
            fields = [cells.pop(name, repeat(None)) for name in self._tuple_names]
            for row in map(new_row, zip(*fields, strict=False)):
                for name, values in cells.items():
                    setattr(row, name, next(values))
                yield row

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        """Refuse. pandas.DataFrame would otherwise iterate, and lose what the tuples leave out."""
        advice = "for a frame with all its columns, call its to_pandas(), to_polars() or to_arrow()"
        raise TypeError(f"{type(self).__name__} is no array: {advice}")

    @overload
    def __getitem__(self, key: int | np.integer | Set | tuple) -> RowType: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: str) -> Any: ...
    @overload
    def __getitem__(self, key: slice | Sized) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        """Select a row by position, a column by name, or rows by slice, mask or positions."""
        return self._column(key) if isinstance(key, str) else self._select(key)

    def _select(self, key: Any) -> Any:
        """Return the row or the rows that a key chooses."""
        if isinstance(key, slice):
            return self._take(key)
        if isinstance(key, int | np.integer):
            if not -len(self) <= key < len(self):
                raise IndexError(f"there is no row {key} among {len(self):,}")
            return next(iter(self._take(slice(key, int(key) + 1 or None))))
        selection = np.asarray(key)
        if selection.ndim != 1 or (selection.size and selection.dtype.kind not in "biu"):
            wanted = "a position, a slice, a mask or a list of positions"
            raise TypeError(f"select rows with {wanted}, not with this {type(key).__name__}")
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

    def supporters(self, itemset: Labels, k: int | None = 10) -> pyarrow.Table:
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

        return supporters(in_memory(self.source, "supporters"), labels_of(itemset), k)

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

        database = rows_to_apply(data, self._detached, self._tree.labels, thread_count(n_jobs))
        return self._tree.dense(database, thread_count(n_jobs))

    @cached_property
    def _tree(self) -> PrefixTree:
        """The sets, prepared for `transform`."""
        return PrefixTree(self.itemsets)

    @cached_property
    def _detached(self) -> DetachedSource:
        """All that is known of the data but its transactions."""
        return DetachedSource.of(self.source)

    def to_pandas(self) -> pandas.DataFrame:
        """Return a pandas frame in mlxtend's layout, with frozensets of the original labels."""
        import pandas

        # The frame's numbers must be writable, so they are copied.
        named = self._columns().items()
        columns = {name: x.frozensets() if isinstance(x, Sets) else x.copy() for name, x in named}
        return pandas.DataFrame(columns, copy=False)

    def to_arrow(self) -> pyarrow.Table:
        """Return an Arrow table, with sets as lists and `parameters` in the metadata."""
        import pyarrow

        from ufim._results.output.arrow import record_batches

        batches = (batch._columns() for batch in self._batches())
        return pyarrow.Table.from_batches(record_batches(batches, self))

    def to_polars(self) -> polars.DataFrame:
        """Return a polars frame, with sets as lists."""
        import polars

        return polars.DataFrame(self.to_arrow())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def write(
        self, destination: Destination, format: str | None = None, *, columns: Names | None = None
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
        from ufim._results.output.files import write_parts

        write_parts([self], columns, destination, format)

    def __repr__(self) -> str:
        title = printable(self._title())
        return f"{title}\n{tables.aligned(self._preview())}" if len(self) else title

    def _repr_html_(self) -> str:
        return tables.as_html(printable(self._title()), self._preview())

    def _preview(self) -> tables.Printed:
        """Return the first and the last rows as text, with a row of dots for any between."""
        n, end = len(self), _ROWS_AT_EACH_END
        rows = self if n <= 2 * end else self._take(np.r_[:end, n - end : n])
        table = tables.printed(rows._written("table", None), shorten=True)
        if len(rows) < n:
            for cells, _ in table:
                cells.insert(1 + end, "...")
        return table

    def _batches(self) -> Iterator[Self]:
        """Yield the rows a slice at a time. An empty result gives one empty slice."""
        for start in range(0, max(len(self), 1), tuning.RESULT_ROWS_AT_ONCE):
            yield self._take(slice(start, start + tuning.RESULT_ROWS_AT_ONCE))

    def _columns(self, names: Names | None = None) -> NamedColumns:
        """Return the named columns, or all. Those that the result lacks are left out."""
        columns = {n: getattr(self, n.replace(" ", "_"), None) for n in names or self._names}
        return {name: column for name, column in columns.items() if column is not None}

    def _column(self, name: str) -> Sets | np.ndarray:
        """Return the column that a user names, with spaces or with underscores."""
        attribute = str(name).replace(" ", "_")
        is_known = attribute in (known.replace(" ", "_") for known in self._names)
        if not is_known or getattr(self, attribute) is None:
            names = ", ".join(map(repr, self[:0]._columns()))
            raise UnknownColumnError(f"there is no column {short_repr(name)}; choose from {names}")
        return getattr(self, attribute)

    def _written(self, format: str, names: list[str] | None) -> NamedColumns:
        """Return the columns that a user has named, or else those that a format usually has."""
        sets, added = list(self._set_names), self._names[len(self._usual_names) :]
        if names is None and format == "spmf":  # whose fields have names of their own
            fields = {"SUP": self._ranking, **dict(self._spmf_names), **{x: x for x in added}}
            return self._columns(sets) | {field: getattr(self, x) for field, x in fields.items()}
        if names is None:
            shown = self._heading.shown or self._usually_shown + added
            return self._columns(shown if format == "table" else None)
        columns = {name: self._column(name) for name in names}
        if not names or len(columns) < len(names):
            raise ValueError(f"columns must name at least one column, and none twice, not {names}")
        if format == "spmf" and names[: len(sets)] != sets:
            raise ValueError(f"columns must start with {' and '.join(sets)} in SPMF's form")
        return columns

    def _describe(self, *names: str) -> str:
        """List the named parameters that are in force, and whether the result is exact."""
        given = {name: self.parameters.get(name) for name in names}.items()
        settings = [f"{name}={shown_setting(x)}" for name, x in given if x or isinstance(x, float)]
        return ", ".join([*settings, "exact" if self.exact else "approximate"])

    def _title(self, respell: Callable[[str], str] = str) -> str:
        """Return the title, and then its notes as `respell` gives them."""
        heading, usual, n_rows = self._heading, self._usual_heading(), self.source.n_transactions
        notes = [*heading.notes, *usual.notes]
        if heading.share and heading.share[0] in self.columns and len(self):
            name, start = heading.share
            n_true = np.count_nonzero(self.columns[name])
            notes.insert(0, f"{start} {n_true:,} of {len(self):,} ({n_true / len(self):.0%}).")
        data = _UNKNOWN_NUMBER if n_rows is None else counted(n_rows, "transaction")
        if model := model_of(self.source):
            data += f" with {' and '.join(model)}"
        settings = self._describe(*heading.settings, *usual.settings)
        title = f"{counted(len(self), heading.noun or usual.noun)} in {data} ({settings})"
        return f"{title}. {' '.join(map(respell, notes))}" if notes else title


class UnknownColumnError(KeyError, ValueError):
    """There is no such column. Indexing should raise a KeyError, and `sort_by` a ValueError."""

    __str__ = ValueError.__str__


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only view. Text is held as objects, so that it may have any length."""
    view = array.astype(object) if array.dtype.kind == "U" else array.view()
    view.setflags(write=False)
    return view
