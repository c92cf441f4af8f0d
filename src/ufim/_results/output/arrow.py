"""Columns as Arrow data, with no Python object per row.

Arrays are built from buffers because `pyarrow.array` imports pandas wherever it is installed.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ufim._base.ragged import offsets_of
from ufim._results.sets import NamedColumns, Sets, is_text


def record_batches(
    batches: Iterable[NamedColumns], metadata: dict[str, Any]
) -> Iterator[pa.RecordBatch]:
    """Convert batches whose sets all have the same `items`, and store `metadata` as JSON."""
    labels, stored = None, {"ufim": json.dumps(metadata, default=str)}
    for batch in batches:
        arrays = {}
        for name, column in batch.items():
            if isinstance(column, Sets):
                labels = labels or typed_labels(column.items)
                arrays[name] = lists(column, labels)
            else:
                arrays[name] = array_of(column)
        yield pa.RecordBatch.from_pydict(arrays, metadata=stored)


def lists(sets: Sets, labels: pa.Array) -> pa.LargeListArray:
    """Return each set as a list of the labels that its codes choose."""
    sets = sets.take(slice(None))
    return pa.LargeListArray.from_arrays(numbers(sets.offsets), labels.take(numbers(sets.codes)))


def array_of(column: np.ndarray) -> pa.Array:
    """Return a column of numbers, bools or text as an Arrow array."""
    if is_text(column):
        return strings(column)
    if column.dtype.kind == "b":
        bits = pa.py_buffer(np.packbits(column, bitorder="little"))
        return pa.Array.from_buffers(pa.bool_(), len(column), [None, bits])
    return numbers(column)


def numbers(values: np.ndarray) -> pa.Array:
    """Wrap a NumPy array of integers or floats."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def strings(texts: Iterable[str]) -> pa.LargeStringArray:
    """Return text as an Arrow array."""
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def texts_of_labels(items: Sequence[Any], is_chosen: np.ndarray) -> list[str] | None:
    """Return the texts that `typed_labels` gives some of the items, if it turns them into text."""
    if set(map(type, items)) <= {str}:
        return None
    labels = typed_labels(items).take(numbers(np.flatnonzero(is_chosen)))
    return labels.to_pylist() if labels.type == pa.large_string() else None


def typed_labels(items: Sequence[Any]) -> pa.Array:
    """Return labels in their own type if Arrow has one for them all, and otherwise as text."""
    kinds = set(map(type, items))
    if kinds <= {str}:
        return strings(items)
    try:
        if kinds == {int}:
            return numbers(np.array(items, np.int64))
        if len(kinds) == 1 and not isinstance(items[0], tuple | frozenset):
            return pa.array(items)
    except (OverflowError, TypeError, pa.ArrowException):
        pass
    texts = list(map(str, items))
    # 7 and "7" are different items.
    return strings(texts if len(set(texts)) == len(texts) else map(repr, items))
