"""The uncertain database: transactions as rows of a sparse matrix of probabilities."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ufim._data import arrays
from ufim._data.convert import to_rows
from ufim._data.entries import SparseEntries
from ufim._data.labels import listed, shown
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy

if TYPE_CHECKING:
    import pyarrow

Missing = Literal["error", "absent"]
Duplicates = Literal["error", "max", "noisy_or"]


class Database:
    """Transactions that hold each item with an independent probability. Immutable.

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
    missing : {"error", "absent"}
        Whether NaN, None and empty cells are an error or mean probability 0.
    duplicates : {"error", "max", "noisy_or"}
        What an uncertain item that occurs twice in one transaction means: an error, the higher
        probability, or 1 − (1 − p)(1 − q). Certain repeats always collapse.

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
        missing: Missing = "error",
        duplicates: Duplicates = "error",
    ) -> None:
        policy = Policy(missing, duplicates)
        if isinstance(data, Database):
            self.__setstate__(data._transactions.with_items(items))
        else:
            self.__setstate__(to_rows(data, items, policy))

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
    ) -> Self:
        """Build a database from compressed sparse rows.

        Parameters
        ----------
        indptr, indices, probabilities : 1-D arrays
            Transaction j has the entries from ``indptr[j]`` up to ``indptr[j + 1]``.
        items : iterable of labels, optional
            With it, `indices` are positions in `items`. Without it they are the labels
            themselves, and may be any 64-bit integers.
        missing, duplicates
            As for `Database`.
        """
        policy = Policy(missing, duplicates)
        return cls._of(arrays.from_csr(indptr, indices, probabilities, items, policy))

    @classmethod
    def from_long(
        cls,
        frame: Any,
        transaction: Hashable | None = None,
        item: Hashable | None = None,
        probability: Hashable | None = None,
        *,
        missing: Missing = "error",
        duplicates: Duplicates = "error",
    ) -> Self:
        """Build a database from a frame with a row for each item of each transaction.

        Parameters
        ----------
        frame : pandas, polars or Arrow frame
            Its rows may come in any order. Transactions are numbered by first appearance.
        transaction, item, probability : column names, optional
            Those not given are found by their usual names. ``probability="none"`` says that
            the items are certain.
        missing, duplicates
            As for `Database`.
        """
        policy = Policy(missing, duplicates)
        return cls._from_frame(frame, policy, "long", transaction, item, probability)

    @classmethod
    def from_wide(
        cls, frame: Any, transaction: Hashable | None = None, *, missing: Missing = "error"
    ) -> Self:
        """Build a database from a frame with a column for each item, leaving text columns out.

        Parameters
        ----------
        frame : pandas, polars or Arrow frame
            A row for each transaction.
        transaction : column name, optional
            The column of transaction ids, where it is not found by itself.
        missing
            As for `Database`.
        """
        return cls._from_frame(frame, Policy(missing), "wide", transaction)

    @classmethod
    def _from_frame(cls, frame: Any, policy: Policy, *choice: Any) -> Self:
        from ufim._data.tables.frames import as_table
        from ufim._data.tables.layout import from_table
        from ufim._data.tables.names import Choice

        return cls._of(from_table(as_table(frame), policy, Choice(*choice)))

    @classmethod
    def _of(cls, rows: Transactions) -> Self:
        database = cls.__new__(cls)
        database.__setstate__(rows)
        return database

    def __getstate__(self) -> Transactions:
        return self._transactions

    def __setstate__(self, rows: Transactions) -> None:
        rows.entries.frozen()
        self._transactions = rows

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
    def items(self) -> tuple[Any, ...]:
        """The labels: in column order for a matrix or wide table, and otherwise sorted."""
        return self._transactions.items

    @property
    def transaction_ids(self) -> NDArray[Any] | None:
        """Each transaction's id, from an index, an id column or timestamps; or None."""
        return self._ids

    @cached_property
    def _ids(self) -> NDArray[Any] | None:
        if self._transactions.make_ids is None:
            return None
        ids = self._transactions.make_ids().view()
        ids.setflags(write=False)
        return ids

    @property
    def n_transactions(self) -> int:
        """The number of transactions, empty ones included."""
        return self._transactions.entries.n_rows

    @cached_property
    def expected_n_transactions(self) -> float:
        """The sum of `existence`, or else `n_transactions`. Shares are of this number."""
        return self.n_transactions if self.existence is None else math.fsum(self.existence)

    @property
    def existence(self) -> NDArray[np.float64] | None:
        """The probability that each transaction is real, or None where all are."""
        return self._transactions.existence

    @property
    def metadata(self) -> pyarrow.Table | None:
        """The source's other columns, with a row for each transaction; or None."""
        return self._transactions.metadata

    @property
    def _relations(self) -> Relations:
        return self._transactions.relations

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self.items)

    def __len__(self) -> int:
        return self.n_transactions

    def __repr__(self) -> str:
        return (
            f"<Database: {self.n_transactions:,} transactions, {self.n_items:,} items, "
            f"{self._transactions.entries.n_entries:,} entries>"
        )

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
            raise ValueError(self._unknown(error.args[0])) from None

    def _unknown(self, label: Any) -> str:
        from difflib import get_close_matches

        by_text = {str(item).casefold(): item for item in self.items[:10_000]}
        if close := get_close_matches(str(label).casefold(), by_text, 1):
            return f"unknown item {shown(label)}; did you mean {shown(by_text[close[0]])}?"
        return f"unknown item {shown(label)}; the items are {listed(self.items) or 'none'}"

    def probabilities(self, itemset: Iterable[Hashable]) -> NDArray[np.float64]:
        """Return, for each transaction, the probability that it holds every item of `itemset`."""
        products = self._transactions.entries.product(np.unique(self.codes(itemset)), self.n_items)
        return products if self.existence is None else products * self.existence


def as_database(data: Any) -> Database:
    """Pass a Database through, and build one from anything else."""
    return data if isinstance(data, Database) else Database(data)
