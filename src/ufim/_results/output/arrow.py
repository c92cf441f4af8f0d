"""Columns as Arrow data, with no Python object per row.

Arrays are built from buffers, and read from them, because `pyarrow.array` and `to_numpy` import
pandas wherever it is installed.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ufim._base.ragged import offsets_of
from ufim._data.tables.arrow import as_numpy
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


def column_of(array: pa.Array) -> Sets | np.ndarray:
    """Convert an array back. Lists become sets, numbers and bools stay, and all else is text."""
    if pa.types.is_nested(array.type):
        items = array.values.dictionary_encode()
        labels = tuple(items.dictionary.to_pylist())
        return Sets(labels, as_numpy(array.offsets), as_numpy(items.indices))
    if pa.types.is_primitive(array.type) and not pa.types.is_temporal(array.type):
        return as_numpy(array)
    coded = array.dictionary_encode(null_encoding="encode")
    return np.fromiter(map(str, coded.dictionary.to_pylist()), object)[as_numpy(coded.indices)]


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
