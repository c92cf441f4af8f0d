"""The transactions that most probably hold an itemset, as an Arrow table."""

from __future__ import annotations

from typing import Any

import numpy as np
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
    columns = {
        "position": numbers(rows),
        "id": ids_of(database, rows),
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


def ids_of(database: Database, rows: np.ndarray) -> pa.Array:
    """Return the ids of these rows, or their positions where the data has no ids."""
    ids = rows if database.transaction_ids is None else database.transaction_ids[rows]
    if ids.dtype.kind in "OU":
        return typed_labels(ids.tolist())
    return numbers(ids) if ids.dtype.kind in "iuf" else pa.array(ids)
