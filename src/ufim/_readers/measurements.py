"""Read a table of noisy readings from a file, for the command line."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database, Missing
from ufim._data.layout import errors_in, requested
from ufim._data.measurements import from_measurements, named_columns
from ufim._data.tables.columns import Table
from ufim._data.tables.conversion import row_ids
from ufim._data.tables.names import KEYS, Hint
from ufim._data.tables.roles import find_column, names_of, without
from ufim._data.validation import Policy
from ufim._readers.kinds import name_of, read_content

OPTIONS = ("encoding", "separator", "sheet", "skip_rows", "header", "transaction", "ignore")
_IDS = (*KEYS, Hint.UNNAMED)


def read_measurements(
    source: Any, bins: Any, sd: Any, missing: Missing = "error", n_jobs: int = -1, **options: Any
) -> Database:
    """Bin the columns that `bins` or `sd` names, or else all numbers that are no ids or times."""
    asked, policy = requested(format="wide", **options), Policy(missing)
    with Threads(thread_count(n_jobs)) as threads, errors_in(name_of(source)):
        table = read_content(source, asked, policy, threads)
        if not isinstance(table, Table):
            raise ValueError("it is no table with named columns, which --bins needs")
        keys = [find_column(table, name, "transaction") for name in asked.transaction or ()]
        keys = keys or [column for column in table.all_columns if column.hint in _IDS][:1]
        ignored = [find_column(table, name, "ignore") for name in asked.ignore]
        rest = without(table.columns, keys)
        names = named_columns(bins, sd) or [
            str(column.name)
            for column in without(rest, ignored)
            if not (column.is_text or column.name == sd or column.hint in (*_IDS, Hint.TIME))
        ]
        bins = bins if isinstance(bins, Mapping) else dict.fromkeys(names, bins)
        named = [column for column in table.all_columns if column.hint is not Hint.UNNAMED]
        binned = from_measurements(Table(named, table.n_rows), bins, sd, policy)
        layout = table.syntax._replace(
            format="wide",
            transaction=names_of(keys),
            item=tuple(names),
            ignore=names_of(column for column in rest if str(column.name) not in names),
        )
        make_ids = row_ids(keys) if keys else None
        return Database._of(binned._replace(make_ids=make_ids, layout=layout))
