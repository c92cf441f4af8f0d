"""Columns that Arrow holds.

Their buffers are read directly. Arrow's own conversions import pandas wherever it is installed,
which takes longer than reading most files.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.encoding import Encoded, encode_integers, encode_objects, slices
from ufim._data.labels import as_ids, clean_text, is_clean, typed_labels
from ufim._data.tables.cell_parser import parse_numbers
from ufim._data.tables.columns import Numbers, TableColumn, cached


class ArrowColumn(TableColumn):
    """A ChunkedArray."""

    def __init__(self, name: Any, values: Any, from_file: bool = False) -> None:
        if not isinstance(values, pa.ChunkedArray):
            values = pa.chunked_array([values])
        if pa.types.is_string_view(values.type):  # which few kernels take
            values = values.cast(pa.large_string())
        super().__init__(name, values)
        self.from_file = from_file

    @cached
    def has_number_type(self) -> bool:
        return _is_number(self.values.type)

    @cached
    def is_nested(self) -> bool:
        return bool(pa.types.is_nested(self.values.type))

    @cached
    def encoded(self) -> Encoded:
        values = self.values
        if self.is_nested:
            raise TypeError(f"column {self.name!r} holds {values.type}; it must hold single labels")
        if pa.types.is_integer(values.type) and not values.null_count:
            return encode_integers(self._views)
        if not len(values):
            return encode_objects([])
        if isinstance(values.type, pa.BaseExtensionType):
            return encode_objects(values.to_pylist())
        if pa.types.is_dictionary(values.type):
            return self._labelled(*_used_entries(values))
        opening = self.opening
        if opening is self or not is_text(values.type) or not _has_runs(opening.encoded.codes):
            return self._labelled(*_hashed(values))
        return self._labelled(*_hashed_by_runs(values))

    @cached
    def _views(self) -> list[NDArray[Any]]:
        """The chunks of a column of numbers without nulls, which are read where they lie."""
        if not self.has_number_type or self.values.null_count:
            return []
        return [as_numpy(chunk) for chunk in self.values.chunks if len(chunk)]

    @cached
    def holds_probabilities(self) -> bool:
        if not self._views:
            return super().holds_probabilities
        return all(Numbers(view).are_in_range for view in self._views)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._views[0].dtype if self._views else super().dtype

    def copy_numbers(self, start: int, target: NDArray[Any]) -> None:
        if len(self._views) < 2:
            super().copy_numbers(start, target)
            return
        for chunk, part in slices(self.values.slice(start, len(target)).chunks, target):
            part[:] = as_numpy(chunk) if len(chunk) else 0

    def cell(self, row: int) -> Any:
        return self.values[row].as_py()

    def cells(self) -> Iterable[Any]:
        if pa.types.is_struct(self.values.type):  # a field that is null is an item that is absent
            records = self.values.to_pylist()
            return [row and {k: v for k, v in row.items() if v is not None} for row in records]
        return self.values.to_pylist()

    def ids(self) -> Callable[[], NDArray[Any]]:
        if self.has_number_type and not self.values.null_count:
            return partial(np.asarray, np.array(self.numbers.values))
        return partial(_as_ids, self.values, self.from_file)

    @cached
    def numbers(self) -> Numbers:
        if views := self._views:
            return Numbers(views[0] if len(views) == 1 else np.concatenate(views))
        column = self.values
        values = np.empty(len(column), np.float32 if column.type == pa.float32() else np.float64)
        start, first_word, has_near_miss = 0, -1, False
        for chunk, target in slices(column.chunks, values):
            word, is_near = _convert(chunk, target)
            first_word = start + word if first_word < 0 <= word else first_word
            has_near_miss |= is_near
            start += len(target)
        return Numbers(values, first_word, has_near_miss)

    def _labelled(self, codes: NDArray[np.int32], distinct: Any) -> Encoded:
        if is_text(distinct.type) and not distinct.null_count:
            offsets, content = text_buffers(distinct)
            if np.diff(offsets).all() and not (
                self.from_file and _needs_cleaning(offsets, content)
            ):
                make_labels = partial(_labels, distinct, self.from_file, are_clean=True)
                return Encoded(codes, len(distinct), make_labels, -1, content.tobytes().isdigit())
        # Some of the values may turn out to be the same label, or none.
        merged = encode_objects(_labels(distinct, self.from_file).tolist())
        is_same = merged.n_distinct == len(distinct)
        return merged._replace(codes=codes if is_same else merged.codes.take(codes))


def is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _is_number(kind: Any) -> bool:
    types = pa.types
    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind))


def _hashed(values: Any) -> tuple[NDArray[np.int32], Any]:
    """Return a code for each value, and the distinct values in order of first appearance."""
    chunks = values.dictionary_encode(null_encoding="encode").chunks
    codes = np.concatenate([as_numpy(chunk.indices) for chunk in chunks if len(chunk)])
    return codes, chunks[-1].dictionary


def _has_runs(codes: NDArray[np.int32]) -> bool:
    """Whether most values repeat the one before, as the ids of a long table's rows do."""
    return 2 * int(np.count_nonzero(codes[1:] != codes[:-1])) < len(codes)


def _hashed_by_runs(values: Any) -> tuple[NDArray[np.int32], Any]:
    """Do the same, and hash only the first of each run of equal values."""
    import pyarrow.compute as pc

    runs = [pc.run_end_encode(chunk) for chunk in values.chunks if len(chunk)]
    codes, distinct = _hashed(pa.chunked_array([run.values for run in runs]))
    lengths = [np.diff(as_numpy(run.run_ends), prepend=0) for run in runs]
    return codes.repeat(np.concatenate(lengths)), distinct


def _used_entries(values: Any) -> tuple[NDArray[np.int32], Any]:
    """Do the same for a column of dictionaries, which may hold entries that no row has."""
    kind = values.type.value_type
    if kind == pa.string_view() or values.null_count:
        return _hashed(decoded(values))
    chunks = [chunk for chunk in values.chunks if len(chunk)]
    if not all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks[1:]):
        wide = pa.chunked_array(chunks).cast(pa.dictionary(pa.int32(), kind))
        chunks = wide.unify_dictionaries().chunks
    used = encode_integers([as_numpy(chunk.indices) for chunk in chunks])
    return used.codes, chunks[0].dictionary.take(as_arrow(used.make_distinct()))


def decoded(values: Any) -> Any:
    """Write out the values of a column, or a chunk, of dictionaries."""
    if isinstance(values, pa.ChunkedArray):
        chunks = list(map(decoded, values.chunks))
        return pa.chunked_array(chunks, None if chunks else values.type.value_type)
    entries = values.dictionary
    entries = entries.cast(pa.large_string()) if entries.type == pa.string_view() else entries
    return entries.take(values.indices)


def _needs_cleaning(offsets: NDArray[Any], content: NDArray[np.uint8]) -> bool:
    edges = np.concatenate([content[offsets[:-1]], content[offsets[1:] - 1]])
    return bool((edges == ord(" ")).any()) or not is_clean(content.tobytes())


def _labels(values: Any, from_file: bool, are_clean: bool = False) -> NDArray[Any]:
    labels = values.to_pylist()
    if are_clean:
        labels = typed_labels(labels) if from_file else labels
    elif from_file:
        labels = typed_labels([clean_text(label or "") for label in labels])
    elif is_text(values.type):
        labels = [label or None for label in labels]
    return np.fromiter(labels, object, len(labels))


def _as_ids(values: Any, from_file: bool) -> NDArray[Any]:
    values = decoded(values) if pa.types.is_dictionary(values.type) else values
    if pa.types.is_timestamp(values.type) and not values.type.tz:
        return np.asarray(values.to_numpy())
    return as_ids(_labels(values, from_file).tolist())


def _convert(chunk: Any, target: NDArray[Any]) -> tuple[int, bool]:
    """Write a chunk's numbers, and return the rest of what `Numbers` holds."""
    if pa.types.is_dictionary(chunk.type):
        chunk = decoded(chunk)
    if pa.types.is_decimal(chunk.type):  # Arrow's cast to float is not correctly rounded
        chunk = chunk.cast(pa.string())
    if is_text(chunk.type):
        return parse_numbers(*text_buffers(chunk), target)
    if not _is_number(chunk.type):
        target[:] = np.nan
        return (-1 if chunk.null_count == len(chunk) else int(is_valid(chunk).argmax())), False
    target[:] = as_numpy(chunk)
    if chunk.null_count:
        target[~is_valid(chunk)] = np.nan
    return -1, False


def text_buffers(texts: Any) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return a string array's offsets and bytes, with the empty text in place of null."""
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, content = texts.buffers()
    width = np.dtype(np.int32 if texts.type == pa.string() else np.int64)
    return (
        np.frombuffer(offsets, width, len(texts) + 1, texts.offset * width.itemsize),
        np.frombuffer(content or b"", np.uint8),
    )


def as_numpy(array: Any) -> NDArray[Any]:
    """View an array of numbers or bools; a null's value is arbitrary."""
    if pa.types.is_boolean(array.type):
        first, skipped = divmod(array.offset, 8)
        packed = np.frombuffer(array.buffers()[1], np.uint8)[first : first + len(array) // 8 + 2]
        return np.unpackbits(packed, bitorder="little")[skipped : skipped + len(array)].view(bool)
    dtype = _dtype(array.type)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


@cache
def _dtype(kind: Any) -> np.dtype[Any]:
    if pa.types.is_boolean(kind):
        return np.dtype(bool)
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    return np.dtype(f"{letter}{kind.bit_width // 8}")


def is_valid(array: Any) -> NDArray[np.bool_]:
    """Return which of an array's values are not null."""
    return as_numpy(array.is_valid())


def as_arrow(values: NDArray[Any], is_null: NDArray[np.bool_] | None = None) -> Any:
    """Copy a vector of numbers or bools."""
    content = np.packbits(values, bitorder="little") if values.dtype == bool else np.array(values)
    validity = None if is_null is None else pa.py_buffer(np.packbits(~is_null, bitorder="little"))
    buffers = [validity, pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
