"""The transactions that most probably hold an itemset, as an Arrow table."""

from typing import Any

import numpy as np
import pyarrow as pa

from ufim._base.checks import check_whole
from ufim._data.database import Database
from ufim._results.largest import largest
from ufim._results.output.arrow import array_of


def supporters(database: Database, labels: tuple[Any, ...], k: int | None) -> pa.Table:
    """Return the table that `Result.supporters` describes."""
    if not labels:
        raise ValueError("the itemset is empty; give it at least one item")
    probabilities = database.probabilities(labels)
    rows = largest(probabilities, len(database) if k is None else check_whole("k", k))
    rows = rows[probabilities[rows] > 0]
    columns = row_columns(database, rows) | {"probability": array_of(probabilities[rows])}
    for at, name in enumerate(getattr(database.metadata, "column_names", ())):
        while name in columns:
            name += "_"
        columns[name] = database.metadata[at].take(columns["position"])
    return pa.table(columns)


def row_columns(database: Database, rows: np.ndarray) -> dict[str, pa.Array]:
    """Return the `position` of these rows, and their `id`: the same where the data has none."""
    positions, ids = array_of(rows), database.transaction_ids
    if ids is None:
        return {"position": positions, "id": positions}
    # Converting an id is slow, so none is converted twice, nor all for the sake of a few.
    chosen = array_of(ids[rows]) if len(rows) < len(ids) else array_of(ids).take(positions)
    return {"position": positions, "id": chosen}
