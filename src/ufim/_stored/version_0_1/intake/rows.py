"""The state of 0.1's databases, which had no model.

Their items stay independent, and their transactions certain to exist.
"""

from collections import namedtuple

from ufim._data.database import Database
from ufim._data.entries import SparseEntries
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions

# Compressed sparse rows, with their labels.
Rows = namedtuple("Rows", ["indptr", "indices", "data", "items", "make_ids"])


def _set_state(database: Database, rows: Rows) -> None:
    entries = SparseEntries(rows.indptr, rows.indices, rows.data)
    independent = Relations(are_declared=True)
    held = Transactions(entries, rows.items, rows.make_ids, relations=independent)
    database._transactions = held.frozen()


# Pickle loads a database's rows, and so this module, before it hands them to the database.
Database.__setstate__ = _set_state  # type: ignore[attr-defined]
