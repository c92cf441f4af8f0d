"""Columns as Arrow data, with no Python object per row.

Arrays are built from buffers because `pyarrow.array` imports pandas wherever it is installed.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ufim._base.ragged import offsets_of
from ufim._results.sets import NamedColumns, Sets


def record_batches(batches: Iterable[NamedColumns], result: Any) -> Iterator[pa.RecordBatch]:
    """Convert batches whose sets have the same `items`, with any result's parameters as JSON."""
    parameters = {} if result is None else result.parameters | {"exact": result.exact}
    labels, metadata = None, {"ufim": json.dumps(parameters, default=str)}
    for batch in batches:
        arrays = {}
        for name, column in batch.items():
            if isinstance(column, Sets):
                labels = labels or typed_labels(column.items)
            arrays[name] = lists(column, labels) if isinstance(column, Sets) else array_of(column)
        yield pa.RecordBatch.from_pydict(arrays, metadata=metadata)


def as_columns(table: pa.Table) -> NamedColumns:
    """Convert a table back. Its lists become sets, its numbers stay, and all else becomes text."""
    columns: NamedColumns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(column.type):
            sets = column.combine_chunks()
            items = sets.values.dictionary_encode()
            labels = tuple(items.dictionary.to_pylist())
            columns[name] = Sets(labels, sets.offsets.to_numpy(), items.indices.to_numpy())
        elif (values := column.to_numpy()).dtype.kind in "iuf":
            columns[name] = values
        else:
            columns[name] = np.fromiter(map(str, values), object)
    return columns


def lists(sets: Sets, labels: pa.Array) -> pa.LargeListArray:
    """Return each set as a list of the labels that its codes choose."""
    sets = sets[:]
    return pa.LargeListArray.from_arrays(array_of(sets.offsets), labels.take(array_of(sets.codes)))


def array_of(values: np.ndarray) -> pa.Array:
    """Return a NumPy array of numbers, bools, times or labels as an Arrow array."""
    if values.dtype.kind in "OU":
        return typed_labels(values.tolist())
    if values.dtype.kind not in "biuf":
        return pa.array(values)
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def strings(texts: Iterable[str]) -> pa.LargeStringArray:
    """Return text as an Arrow array."""
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def typed_labels(items: Sequence[Any]) -> pa.Array:
    """Return labels in their own type if Arrow has one for them all, and otherwise as text."""
    kinds = set(map(type, items))
    if kinds <= {str}:
        return strings(items)
    if len(kinds) == 1 and not isinstance(items[0], tuple | frozenset):
        with suppress(OverflowError, TypeError, pa.ArrowException):
            return array_of(np.array(items, np.int64)) if kinds == {int} else pa.array(items)
    texts = list(map(str, items))
    # 7 and "7" are different items.
    return strings(texts if len(set(texts)) == len(texts) else map(repr, items))
