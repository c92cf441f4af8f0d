"""The uncertain database: transactions as rows of a matrix of probabilities."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ufim._data import arrays, selection
from ufim._data.aligned import RowMatcher
from ufim._data.convert import as_transactions, from_frame
from ufim._data.entries import SparseEntries
from ufim._data.hierarchy import with_hierarchy
from ufim._data.layout import SYNTAX_OPTIONS, Layout, requested, requested_in
from ufim._data.model import Model, describe_model
from ufim._data.relations import Relations
from ufim._data.roster import Roster
from ufim._data.source import Source
from ufim._data.transactions import Transactions

if TYPE_CHECKING:
    import pyarrow

Missing = Literal["error", "absent", "unknown"]
ValueKind = Literal["probabilities", "presence", "logits"]
Duplicates = Literal["error", "max", "noisy_or"]
ColumnNames = Hashable | Sequence[Hashable] | None

_AMENDABLE = {"missing", "duplicates", "existence", "counts"}  # may be given with a Database


class Database(Source):
    """Transactions that hold each item with some probability. Immutable.

    ``db[mask]``, ``db[100:200]`` and ``db[positions]`` select transactions, and keep all the items.

    Parameters
    ----------
    data : array, sparse matrix, data frame or iterable
        A 2-D array or SciPy sparse matrix, with a row for each transaction and a column for each
        item; a pandas, polars or Arrow frame, wide or long; or an iterable of transactions, each
        a ``{item: probability}`` dict, ``(item, probability)`` pairs or bare (certain) items.
        The data is copied.
    items : iterable of labels, optional
        Labels for the columns of a matrix. For data that has labels, all the items, in the
        order wanted.
    format : {"wide", "long", "baskets", "categorical", "conditions"}, optional
        A column for each item; a row for each item of each transaction; cells that list a row's
        items; cells that are the items ``column=value``; or the conditions that each row meets,
        such as ``age<=30`` and ``job!=clerk``.
    transaction : column name or list of them, optional
        What names a row's transaction. Like `item` and `probability`, it is otherwise found by
        its usual names; ``"none"`` says that there is none. Wherever columns are named, a pattern
        such as ``"DX*"`` stands for all that match.
    item : column name or list of them, optional
        The column of a long table's items, or the columns of any other's.
    probability : column name or list of them, optional
        The column of probabilities for each column in `item`. With none, the items are certain.
    item_separator : str, optional
        What separates the items within a cell that holds a whole basket.
    ignore : column name or list of them, optional
        Columns that are no items. They go to `metadata`.
    records : str, optional
        The key under which a JSON document, or a dict, has its list of transactions.
    transpose : bool
        Whether the items are the rows, and the transactions the columns.
    values : {"probabilities", "presence", "logits"}
        What the numbers are. With "presence", any number above 0 is a certain item.
    bins : int, list of cut points, False, or a dict of those by column, optional
        How the formats "categorical" and "conditions" cut numbers: at so many quantiles, or at
        these points. With False, each number is a category.
    sd : float, vector, column name, or a dict of those by column, optional
        The standard deviation of each binned number's error, which spreads it over the bins.
    categories : dict of lists, optional
        The values of each column that are items, as ``layout.options`` gives them for new rows.
    transactions : int, iterable of ids or table, optional
        All the transactions, including the empty ones that a long table cannot show. Ids also
        give their order, and a table's other columns join `metadata`.
    missing : {"error", "absent", "unknown"}
        Whether NaN, None and empty cells are an error, mean probability 0, or get their item's
        mean over the known cells.
    duplicates : {"error", "max", "noisy_or"}
        What an uncertain item that occurs twice in one transaction means: an error, the higher
        probability, or 1 − (1 − p)(1 − q). Certain repeats always collapse.
    exclusive : "auto", bool or list of lists of items
        Groups of items of which a transaction holds at most one, such as a softmax's classes.
        True makes all items one group. "auto" finds the sets of items whose sum never exceeds 1,
        where chance cannot explain that. All other items are independent.
    existence : vector or column name, optional
        The probability that each transaction is real.
    counts : vector or column name, optional
        How many transactions each row stands for. The database holds each of them.
    **file_options
        `ufim.read`'s options on how a file is written are passed over, so that any
        ``layout.options`` can be given.

    Examples
    --------
    >>> db = Database([{"cat": 0.9, "sofa": 0.5}, ["sofa"]])
    >>> db.items
    ('cat', 'sofa')
    >>> db.probabilities(["cat", "sofa"])
    array([0.45, 0.  ])
    """

    _transactions: Transactions

    def __init__(
        self,
        data: Any,
        items: Iterable[Hashable] | None = None,
        *,
        format: str | None = None,
        transaction: ColumnNames = None,
        item: ColumnNames = None,
        probability: ColumnNames = None,
        item_separator: str | None = None,
        ignore: ColumnNames = None,
        records: str | None = None,
        transpose: bool = False,
        values: ValueKind = "probabilities",
        bins: Any = None,
        sd: Any = None,
        categories: Mapping[Any, Any] | None = None,
        transactions: Any = None,
        missing: Missing = "error",
        duplicates: Duplicates = "error",
        exclusive: Any = "auto",
        existence: Any = None,
        counts: Any = None,
        **file_options: Any,
    ) -> None:
        for name in file_options.keys() - SYNTAX_OPTIONS:
            raise TypeError(f"Database() got an unexpected keyword argument {name!r}")
        asked, model = requested_in(locals()), Model(exclusive, existence, counts)
        if not isinstance(data, Database):
            found = as_transactions(data, items, asked)
            self._transactions = self._finished(found, transactions, model)._transactions
        elif asked.keywords.keys() - _AMENDABLE or transactions is not None:
            raise ValueError("a Database has been read already; give those options where it is")
        else:
            self._transactions = model.amend(data._transactions.with_items(items)).frozen()

    @classmethod
    def from_csr(
        cls,
        indptr: ArrayLike,
        indices: ArrayLike,
        probabilities: ArrayLike,
        items: Iterable[Hashable] | None = None,
        *,
        missing: Missing = "error",
        duplicates: Duplicates = "error",
        exclusive: Any = "auto",
        existence: Any = None,
        counts: Any = None,
    ) -> Self:
        """Build a database from compressed sparse rows.

        Parameters
        ----------
        indptr, indices, probabilities : 1-D arrays
            Transaction j has the entries from ``indptr[j]`` up to ``indptr[j + 1]``.
        items : iterable of labels, optional
            With it, `indices` are positions in `items`. Without it they are the labels
            themselves, and may be any 64-bit integers.
        missing, duplicates, exclusive, existence, counts
            As for `Database`.
        """
        asked = requested(format="baskets", missing=missing, duplicates=duplicates)
        found = arrays.from_csr(indptr, indices, probabilities, items, asked)
        return cls._of(Model(exclusive, existence, counts).apply(found._replace(layout=asked)))

    @classmethod
    def from_long(
        cls,
        frame: Any,
        transaction: ColumnNames = None,
        item: ColumnNames = None,
        probability: ColumnNames = None,
        **options: Any,
    ) -> Self:
        """Build a database from a frame with a row for each item of each transaction.

        Parameters
        ----------
        frame : pandas, polars or Arrow frame, or dict of columns
            Its rows may come in any order. Transactions are numbered by first appearance.
        transaction, item, probability, **options
            As for `Database`.
        """
        item = [item] if isinstance(item, tuple) else item  # which is one name, of several levels
        options |= {"transaction": transaction, "item": item, "probability": probability}
        return cls(frame, format="long", **options)

    @classmethod
    def from_wide(cls, frame: Any, transaction: ColumnNames = None, **options: Any) -> Self:
        """Build a database from a frame with a column for each item. Text goes to `metadata`.

        Parameters
        ----------
        frame : pandas, polars or Arrow frame, or dict of columns
            A row for each transaction.
        transaction, **options
            As for `Database`.
        """
        transactions = options.pop("transactions", None)
        model = Model(**{name: options.pop(name) for name in Model._fields if name in options})
        asked = requested(format="wide", transaction=transaction, **model.columns, **options)
        return cls._finished(from_frame(frame, asked), transactions, model)

    @classmethod
    def from_measurements(
        cls, frame: Any, bins: Any, sd: Any, *, missing: Missing = "error"
    ) -> Self:
        """Turn noisy readings into exclusive bins, under a Gaussian error.

        Parameters
        ----------
        frame : pandas, polars or Arrow frame, Series, dict of columns, list of dicts or array
            A row for each transaction. The columns that `bins` or `sd` names are binned, or else
            all that hold numbers. The others become `metadata`.
        bins : int, list of cut points, or a dict of those by column
            The cut points [10, 20] give the items ``t<10``, ``10<=t<20`` and ``t>=20``. A number
            divides the readings' range into bins of equal width.
        sd : float, vector, column name, or a dict of those by column
            The standard deviation of each reading's error.
        missing : {"error", "absent", "unknown"}
            Whether a missing reading is an error, is in no bin, or is spread as the known ones are.
        """
        asked = requested(format="measurements", transaction=(), bins=bins, sd=sd, missing=missing)
        return cls._of(Model().apply(from_frame(frame, asked)))

    @classmethod
    def _finished(cls, found: Transactions, transactions: Any, model: Model) -> Self:
        """Add the empty transactions, and apply the model, whose columns the layout has found."""
        layout = found.layout or Layout()
        if transactions is not None:
            found = Roster(transactions, layout.transaction or ()).complete(found)
        named = {key: name for key in model.columns if (name := getattr(layout, key)) is not None}
        return cls._of(model._replace(**named).apply(found))

    @classmethod
    def concat(cls, databases: Iterable[Database]) -> Self:
        """Join databases, one after another. Items are matched by label.

        Ids, metadata and the model are kept. Databases whose models disagree are an error.
        """
        parts = [databases] if isinstance(databases, Database) else list(databases)
        for part in parts:
            if not isinstance(part, Database):
                raise TypeError(f"concat takes a list of Database, not of {type(part).__name__}")
        return cls._of(selection.concat([part._transactions for part in parts]))

    def with_hierarchy(self, parents: Any) -> Self:
        """Return a database in which the items' ancestors are items too.

        A parent is present when any of its children is. No itemset holds an item with its own
        ancestor.

        Parameters
        ----------
        parents : dict, (child, parent) pairs, or a table with a column for each level, items first
            A parent that has the name of its own child, or of a lower level, gets a star, as in
            ``sausage*``. Children that are above none of the items are left out.

        Examples
        --------
        >>> pets = Database([{"cat": 0.5, "dog": 0.5}])
        >>> pets.with_hierarchy({"cat": "pet", "dog": "pet"}).probabilities(["pet"])
        array([0.75])
        """
        return self._of(with_hierarchy(self._transactions, parents))

    def __getitem__(self, key: Any) -> Self:
        return self._of(self._transactions.take(selection.positions_of(key, self._transactions)))

    __iter__ = None  # or Python would take __getitem__ for a way to iterate

    @classmethod
    def _of(cls, transactions: Transactions) -> Self:
        database = cls.__new__(cls)
        database._transactions = transactions.frozen()
        return database

    @cached_property
    def _sparse(self) -> SparseEntries:
        return self._transactions.entries.sparse().frozen()

    @property
    def indptr(self) -> NDArray[np.int64]:
        """Transaction j has the entries from ``indptr[j]`` up to ``indptr[j + 1]``."""
        return self._sparse.indptr

    @property
    def indices(self) -> NDArray[np.int32]:
        """Each entry's item, as a position in `items`; in no order within a transaction."""
        return self._sparse.indices

    @property
    def data(self) -> NDArray[np.float64]:
        """Each entry's probability, in (0, 1]."""
        return self._sparse.data

    @property
    def items(self) -> tuple[Any, ...]:  # type: ignore[override]
        """The labels: in column order for a matrix or wide table, and otherwise sorted."""
        return self._transactions.items

    @property
    def transaction_ids(self) -> NDArray[Any] | None:
        """Each transaction's id, from an index, an id column or timestamps; or None."""
        return self._ids

    @cached_property
    def _ids(self) -> NDArray[Any] | None:  # behind a property, which cannot be assigned to
        if self._transactions.make_ids is None:
            return None
        ids = self._transactions.make_ids().view()
        ids.setflags(write=False)
        return ids

    @property
    def n_transactions(self) -> int:  # type: ignore[override]
        """The number of transactions, empty ones included."""
        return self._transactions.entries.n_rows

    @cached_property
    def expected_n_transactions(self) -> float:  # type: ignore[override]
        """The sum of `existence`, or else `n_transactions`. Shares are of this number."""
        return self.n_transactions if self.existence is None else math.fsum(self.existence)

    @property
    def existence(self) -> NDArray[np.float64] | None:
        """The probability that each transaction is real, or None where all are."""
        return self._transactions.existence

    @property
    def layout(self) -> Layout | None:  # type: ignore[override]
        """How the source was read: its format, its header and each column's role."""
        return self._transactions.layout

    @property
    def metadata(self) -> pyarrow.Table | Any:
        """The source's other columns, with a row for each transaction; or None."""
        return self._transactions.metadata

    @property
    def _relations(self) -> Relations:  # type: ignore[override]
        return self._transactions.relations

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of transactions and of items."""
        return self.n_transactions, self.n_items

    def __repr__(self) -> str:
        n_entries = self._transactions.entries.n_entries
        size = f"{len(self):,} transactions, {self.n_items:,} items, {n_entries:,} entries"
        return f"<Database: {', '.join([size, *describe_model(self)])}>"

    def probabilities(self, itemset: Iterable[Hashable]) -> NDArray[np.float64]:
        """Return, for each transaction, the probability that it holds every item of `itemset`."""
        codes = np.unique(self.codes(itemset))
        self._relations.refuse_lineages(codes[np.newaxis], self.items)
        held = set(codes.tolist())
        if any(len(held.intersection(group)) > 1 for group in self._relations.groups):
            return np.zeros(self.n_transactions)
        products = self._transactions.entries.product(codes, self.n_items)
        return products if self.existence is None else products * self.existence

    def _row_matcher(self) -> RowMatcher:
        return RowMatcher.of(self._transactions)

    def _probabilities(self, label: Hashable) -> NDArray[np.float64]:
        return self._transactions.entries.product(self.codes([label]), self.n_items)

    def _weighted(self, weights: NDArray[np.float64]) -> Self:
        existence = weights if self.existence is None else weights * self.existence
        return self._of(self._transactions._replace(existence=existence))


def as_database(data: Any, n_threads: int = 1) -> Database:
    """Pass a Database through, and build one from anything else."""
    if isinstance(data, Database):
        return data
    return Database._of(Model().apply(as_transactions(data, None, Layout(), n_threads=n_threads)))
