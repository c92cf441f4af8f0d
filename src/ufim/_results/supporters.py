"""The transactions that most probably hold an itemset, as an Arrow table."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from ufim._data.database import Database
from ufim._results.largest import largest
from ufim._results.output.arrow import numbers, typed_labels


def supporters(database: Database, labels: tuple[Any, ...], k: int) -> pa.Table:
    """Return the table that `Result.supporters` describes."""
    if not labels:
        raise ValueError("the itemset is empty; give it at least one item")
    probabilities = database.probabilities(labels)
    rows = largest(probabilities, k)
    rows = rows[probabilities[rows] > 0]
    ids = rows if database.transaction_ids is None else database.transaction_ids[rows]
    columns = {
        "position": numbers(rows),
        "id": typed_labels(ids.tolist()) if ids.dtype.kind in "OU" else pa.array(ids),
        "probability": numbers(probabilities[rows]),
    }
    if database.metadata is not None:
        metadata = database.metadata.take(columns["position"])
        for name, column in zip(metadata.column_names, metadata.columns, strict=True):
            unique_name = name
            while unique_name in columns:
                unique_name += "_"
            columns[unique_name] = column
    return pa.table(columns)
