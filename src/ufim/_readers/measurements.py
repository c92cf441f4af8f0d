"""Read a table of noisy readings from a file, for the command line."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database, Missing
from ufim._data.layout import requested
from ufim._data.tables.conversion import row_ids
from ufim._data.tables.metadata import as_metadata
from ufim._data.tables.names import KEYS, Hint
from ufim._data.tables.roles import find_column
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim._readers.reader import named_errors, read_content

OPTIONS = ("encoding", "separator", "sheet", "skip_rows", "header", "transaction", "ignore")


def read_measurements(
    source: Any, bins: Any, sd: Any, missing: Missing = "error", n_jobs: int = -1, **options: Any
) -> Database:
    """Bin the columns that `bins` or `sd` names, or else all numbers that are no ids or times."""
    asked = requested(format="wide", **options)
    with Threads(thread_count(n_jobs)) as threads, named_errors(source):
        table = read_content(source, asked, Policy(missing), threads)
        if isinstance(table, Transactions):
            raise ValueError("it is no table with named columns, which --bins needs")
        keys = [find_column(table, name, "transaction") for name in asked.transaction or ()]
        keys = keys or [c for c in table.all_columns if c.hint in (*KEYS, Hint.UNNAMED)][:1]
        aside = [*keys, *(find_column(table, name, "ignore") for name in asked.ignore)]
        names = [name for given in (bins, sd) if isinstance(given, Mapping) for name in given]
        names = names or [
            str(column.name)
            for column in table.columns
            if not (column in aside or column.is_text or column.name == sd)
            and column.hint not in (*KEYS, Hint.UNNAMED, Hint.TIME)
        ]
        if not isinstance(bins, Mapping):
            bins = dict.fromkeys(names, bins)
        frame = as_metadata([c for c in table.all_columns if c.hint is not Hint.UNNAMED])
        binned = Database.from_measurements(frame, bins, sd, missing=missing)._transactions
        layout = table.syntax._replace(
            format="wide",
            transaction=tuple(key.name for key in keys),
            item=tuple(dict.fromkeys(names)),
            ignore=tuple(
                c.name for c in table.columns if c not in keys and str(c.name) not in names
            ),
        )
        return Database._of(
            binned._replace(make_ids=row_ids(keys) if keys else None, layout=layout)
        )
