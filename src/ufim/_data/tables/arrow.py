"""Read the columns that Arrow holds as numbers or as labels.

Their buffers are read directly. Arrow's own conversions import pandas wherever it is installed,
which takes longer than reading most files.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._base.threads import Threads
from ufim._data.encoding import Encoded, encode_integers, encode_objects
from ufim._data.labels import as_ids, as_objects, is_plain_ascii, typed_labels
from ufim._data.tables.cell_parser import parse_numbers
from ufim._data.tables.columns import Numbers, TableColumn, TextKind, cached

# What Arrow raises for values of mixed types, or of a type that it lacks.
UNCONVERTIBLE = (
    pa.ArrowInvalid,
    pa.ArrowTypeError,
    pa.ArrowNotImplementedError,
    TypeError,
    OverflowError,
)
# NumPy's type for each of Arrow's types of numbers and bools, by its id.
_DTYPES = {pa.from_numpy_dtype(dtype).id: dtype for dtype in map(np.dtype, "?bBhHiIqQefd")}
_PLAIN_TYPES = {
    "string_view": pa.large_string(),
    "binary_view": pa.large_binary(),
    "extension<arrow.bool8>": pa.bool_(),
}


class ArrowColumn(TableColumn):
    """A column that is held in a ChunkedArray."""

    def __init__(self, name: Any, values: Any, text_kind: TextKind = TextKind.EXACT) -> None:
        values = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
        if values.type.id not in _DTYPES:
            values = _in_plain_type(values)
        kind = values.type
        super().__init__(name, values)
        self.text_kind = text_kind
        self.has_number_type = kind.id in _DTYPES
        self.is_nested = pa.types.is_nested(kind)
        self._is_viewable = self.has_number_type and not values.null_count and len(values) > 0

    @cached
    def pieces(self) -> list[NDArray[Any]]:
        return chunks_as_numpy(self.values) if self._is_viewable else [self.numbers.values]

    @cached
    def numbers(self) -> Numbers:
        if self._is_viewable:
            return Numbers(self.pieces[0] if len(self.pieces) == 1 else np.concatenate(self.pieces))
        values = np.empty(len(self), np.float32 if self.values.type == pa.float32() else np.float64)
        start, first_word, has_near_miss = 0, -1, False
        for chunk in filter(len, decoded(self.values).chunks):
            word, is_near = _write_numbers(chunk, values[start : start + len(chunk)])
            first_word = start + word if first_word < 0 <= word else first_word
            has_near_miss |= is_near
            start += len(chunk)
        return Numbers(values, first_word, has_near_miss)

    @cached
    def encoded(self) -> Encoded:
        values, kind = self.values, self.values.type
        if self.is_nested:
            raise TypeError(f"column {self.name!r} holds {kind}; it must hold single labels")
        if self._is_viewable and pa.types.is_integer(kind):
            return encode_integers(self.pieces)
        if not len(values) or isinstance(kind, pa.BaseExtensionType):
            return encode_objects(values.to_pylist())
        codes, distinct = _codes_and_values(values)
        # If all the distinct values are clean texts, they become labels only on demand.
        if is_text(distinct.type) and not distinct.null_count:
            offsets, content = _text_buffers(distinct)
            is_exact = self.text_kind is TextKind.EXACT
            if np.diff(offsets).all() and (is_exact or _are_clean(offsets, content)):
                make_labels = partial(_clean_labels, distinct, self.text_kind)
                return Encoded(codes, len(distinct), make_labels, -1, content.tobytes().isdigit())
        # Some of the values may turn out to be the same label, or none.
        merged = encode_objects(_labels(distinct, self.text_kind))
        codes = codes if merged.n_distinct == len(distinct) else merged.codes.take(codes)
        return Encoded(codes, merged.n_distinct, merged.make_distinct, merged.missing_code)

    def cell(self, row: int) -> Any:
        return self.values[row].as_py()

    def cells(self) -> Iterable[Any]:
        cells: list[Any] = self.values.to_pylist()
        if pa.types.is_struct(self.values.type):  # a field that is null is an item that is absent
            return [row and {k: v for k, v in row.items() if v is not None} for row in cells]
        return cells

    def ids(self) -> Callable[[], NDArray[Any]]:
        if self._is_viewable:
            return partial(np.asarray, np.concatenate(self.pieces))
        return partial(_as_ids, self.values, self.text_kind)


def _codes_and_values(values: Any) -> tuple[NDArray[np.int32], Any]:
    """Return a code for each value, and the distinct values in order of first appearance."""
    if values.null_count or not pa.types.is_dictionary(values.type):
        hashed = decoded(values).dictionary_encode(null_encoding="encode")
        codes = [as_numpy(chunk.indices) for chunk in hashed.chunks if len(chunk)]
        return np.concatenate(codes), hashed.chunks[-1].dictionary
    if values.num_chunks > 1:  # whose dictionaries may together outgrow a narrow index
        values = values.cast(pa.dictionary(pa.int32(), values.type.value_type)).unify_dictionaries()
    used = encode_integers([as_numpy(chunk.indices) for chunk in values.chunks if len(chunk)])
    return used.codes, values.chunk(0).dictionary.take(as_arrow(used.make_distinct()))


def _are_clean(offsets: NDArray[Any], content: NDArray[np.uint8]) -> bool:
    """Return whether `clean_text` is sure to change none of these texts. None may be empty."""
    edges = np.concatenate([content[offsets[:-1]], content[offsets[1:] - 1]])
    return not (edges == ord(" ")).any() and is_plain_ascii(content.tobytes())


def _clean_labels(texts: Any, text_kind: TextKind) -> NDArray[Any]:
    """Return the labels of texts that are known to be clean."""
    cells = texts.to_pylist()
    return as_objects(typed_labels(cells) if text_kind is TextKind.UNTYPED else cells)


def _labels(values: Any, text_kind: TextKind) -> list[Any]:
    labels = text_kind.labels(values.to_pylist())
    return [None if label == "" else label for label in labels] if is_text(values.type) else labels


def _as_ids(values: Any, text_kind: TextKind) -> NDArray[Any]:
    values = decoded(values)
    if pa.types.is_timestamp(values.type) and not values.type.tz:
        return np.asarray(values.to_numpy())
    return as_ids(_labels(values, text_kind))


def _write_numbers(chunk: Any, target: NDArray[Any]) -> tuple[int, bool]:
    """Write a chunk's numbers. Return its first word's row or -1, and if one is like a number."""
    if pa.types.is_decimal(chunk.type):  # Arrow's cast to float is not correctly rounded
        chunk = chunk.cast(pa.string())
    if is_text(chunk.type):
        return parse_numbers(*_text_buffers(chunk), target)
    is_valid = as_numpy(chunk.is_valid())
    if chunk.type.id in _DTYPES:
        target[:] = as_numpy(chunk)
        target[~is_valid] = np.nan
        return -1, False
    target[:] = np.nan
    return (int(is_valid.argmax()) if is_valid.any() else -1), False


def _text_buffers(texts: Any) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return a string array's offsets and bytes, with the empty text in place of null."""
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, content = texts.buffers()
    width = np.dtype(np.int32 if texts.type == pa.string() else np.int64)
    bounds = np.frombuffer(offsets, width, len(texts) + 1, texts.offset * width.itemsize)
    characters = np.frombuffer(content or b"", np.uint8)
    # Native code follows these offsets, and Arrow does not check those of the arrays it is given.
    if bounds[0] < 0 or bounds[-1] > len(characters) or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("an Arrow column of text is damaged: its offsets are out of order")
    return bounds, characters


def texts_as_arrow(texts: Sequence[Any]) -> Any:
    """Copy Python's strings into an Arrow array. None becomes null."""
    validity = None
    try:
        content = "".join(texts).encode()
    except TypeError:
        is_valid = [text is not None for text in texts]
        validity = pa.py_buffer(np.packbits(is_valid, bitorder="little"))
        texts = [text or "" for text in texts]
        content = "".join(texts).encode()
    offsets = np.zeros(len(texts) + 1, np.int64)
    sized = texts if content.isascii() else map(str.encode, texts)
    np.cumsum(np.fromiter(map(len, sized), np.int64, len(texts)), out=offsets[1:])
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _in_plain_type(values: Any) -> Any:
    """Convert a column from the newer of Arrow's types, which few of its kernels take."""
    kind = _plain_type(values.type)
    if kind == values.type:
        return values
    # Arrow casts these wrongly, or crashes, so their cells go through Python.
    if any(name in str(values.type) for name in ("list_view<", "run_end_encoded<")):
        return pa.chunked_array([values.to_pylist()], kind)
    return values.cast(kind)


def _plain_type(kind: Any) -> Any:
    """Return the older type that holds the same values, or the type itself if it is one."""
    types = pa.types
    if types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if types.is_map(kind):
        plain = _plain_type(kind.key_type), _plain_type(kind.item_type)
        return kind if plain == (kind.key_type, kind.item_type) else pa.map_(*plain)
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered)
    if types.is_run_end_encoded(kind):
        return _plain_type(kind.value_type)
    if hasattr(kind, "value_field"):  # any kind of list
        inner = _plain_type(kind.value_type)
        is_view = types.is_list_view(kind) or types.is_large_list_view(kind)
        return pa.large_list(inner) if is_view or inner != kind.value_type else kind
    return _PLAIN_TYPES.get(str(kind), kind)


def decoded(values: Any) -> Any:
    """Write out the values of a column of dictionaries. Any other is returned as it is."""
    if not pa.types.is_dictionary(values.type):
        return values
    chunks = [chunk.dictionary.take(chunk.indices) for chunk in values.chunks]
    return pa.chunked_array(chunks, None if chunks else values.type.value_type)


def as_numpy(array: Any) -> NDArray[Any]:
    """View an array of numbers or bools; a null's value is arbitrary."""
    dtype, content = _DTYPES[array.type.id], array.buffers()[1]
    if dtype.kind == "b":  # eight in a byte
        first, skipped = divmod(array.offset, 8)
        packed = np.frombuffer(content, np.uint8)[first:]
        return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:] > 0
    return np.frombuffer(content, dtype, len(array), array.offset * dtype.itemsize)


def chunks_as_numpy(values: Any) -> list[NDArray[Any]]:
    """View the chunks that are not empty."""
    return [as_numpy(chunk) for chunk in map(values.chunk, range(values.num_chunks)) if len(chunk)]


def as_arrow(values: NDArray[Any], is_null: NDArray[np.bool_] | None = None) -> Any:
    """Copy a vector of numbers or bools."""
    content = np.packbits(values, bitorder="little") if values.dtype == bool else np.array(values)
    validity = None if is_null is None else pa.py_buffer(np.packbits(~is_null, bitorder="little"))
    buffers = [validity, pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def may_use_arrows_threads(threads: Threads) -> bool:
    """Return whether the call has threads enough for Arrow's pool, which it uses whole or not."""
    return bool(threads.count >= pa.cpu_count() > 1)
