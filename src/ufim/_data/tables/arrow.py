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

from ufim._data.encoding import Encoded, encode_integers, encode_objects
from ufim._data.labels import as_ids, is_plain_ascii
from ufim._data.tables.cell_parser import parse_numbers
from ufim._data.tables.columns import Numbers, TableColumn, TextKind, cached, first_true

# What Arrow raises for values of mixed types, or of a type that it lacks.
UNCONVERTIBLE = (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError, OverflowError)
# NumPy's type for each of Arrow's types of numbers and bools, by its id.
_DTYPES = {pa.from_numpy_dtype(dtype).id: dtype for dtype in map(np.dtype, "?bBhHiIqQefd")}
_TEXTS = (pa.string(), pa.large_string())
_OLDER_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_MOST_NARROW_BYTES = 2**31  # that an array with 32-bit offsets can hold


class ArrowColumn(TableColumn):
    """A column that is held in one Arrow array."""

    def __init__(self, name: Any, values: Any, text_kind: TextKind = TextKind.EXACT) -> None:
        super().__init__(name, _as_plain_array(values), text_kind)
        self.has_number_type = self.values.type.id in _DTYPES
        if self.has_number_type:
            self.text_kind = TextKind.EXACT
        self.is_nested = pa.types.is_nested(self.values.type)

    def cell(self, row: int) -> Any:
        return self.values[row].as_py()

    def cells(self) -> Iterable[Any]:
        cells: list[Any] = self.values.to_pylist()
        if pa.types.is_struct(self.values.type):  # a field that is null is an item that is absent
            return [row and {k: v for k, v in row.items() if v is not None} for row in cells]
        return cells

    def ids(self) -> Callable[[], NDArray[Any]]:
        if self.has_number_type and not self.values.null_count:
            return partial(np.asarray, np.array(self.numbers.values))
        return partial(_as_ids, self.values, self.text_kind)

    @cached
    def numbers(self) -> Numbers:
        values = decoded(self.values)
        if pa.types.is_decimal(values.type):  # Arrow's cast to float is not correctly rounded
            values = values.cast(pa.string())
        if values.type in _TEXTS:
            return Numbers(*parse_numbers(*_text_buffers(values)))
        if values.type.id not in _DTYPES:
            return Numbers(np.full(len(values), np.nan), first_true(as_numpy(values.is_valid())))
        if values.null_count:
            return Numbers(np.where(as_numpy(values.is_valid()), as_numpy(values), np.nan))
        return Numbers(as_numpy(values))

    def _encode(self) -> Encoded:
        values = self.values
        if isinstance(values.type, pa.BaseExtensionType):
            return encode_objects(values.to_pylist())
        if values.null_count or not pa.types.is_dictionary(values.type):
            values = decoded(values).dictionary_encode(null_encoding="encode")
        used = encode_integers([as_numpy(values.indices)])
        distinct = values.dictionary.take(as_arrow(used.make_distinct()))
        if distinct.type in _TEXTS:
            offsets, content = _text_buffers(distinct)
            is_exact = self.text_kind is TextKind.EXACT
            if np.diff(offsets).all() and (is_exact or _are_clean(offsets, content)):
                # Each text is a label of its own, which becomes a Python object only on demand.
                make_labels = partial(_as_ids, distinct, self.text_kind)
                return Encoded(used.codes, len(distinct), make_labels)
        # Some of the values may turn out to be the same label, or none.
        merged = encode_objects(_labels(distinct, self.text_kind))
        codes = merged.codes.take(used.codes)
        return Encoded(codes, merged.n_distinct, merged.make_distinct, merged.missing_code)


def _as_plain_array(values: Any) -> Any:
    """Return an array or a chunked one as one array, of a type that Arrow's kernels take."""
    kind = values.type
    if kind.id not in _DTYPES:
        kind = _plain_type(kind)
        # Arrow casts these wrongly, or crashes, so their cells go through Python.
        if any(name in str(values.type) for name in ("list_view<", "run_end_encoded<")):
            return pa.array(values.to_pylist(), kind)
        if kind == pa.string() and values.get_total_buffer_size() >= _MOST_NARROW_BYTES:
            kind = pa.large_string()
        values = values if kind == values.type else values.cast(kind)
    if isinstance(values, pa.Array):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def _plain_type(kind: Any) -> Any:
    """Return the older type that holds the same values, or the type itself if it is one."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_plain_type(kind.key_type), _plain_type(kind.item_type))
    if pa.types.is_dictionary(kind):  # several chunks' values may outgrow a narrow index
        return pa.dictionary(pa.int32(), _plain_type(kind.value_type), kind.ordered)
    if pa.types.is_run_end_encoded(kind):
        return _plain_type(kind.value_type)
    if hasattr(kind, "value_field"):  # any kind of list
        return pa.large_list(_plain_type(kind.value_type))
    if isinstance(kind, pa.BaseExtensionType):
        return pa.bool_() if kind == pa.bool8() else kind
    return _OLDER_TYPES.get(kind, kind)


def _are_clean(offsets: NDArray[Any], content: NDArray[np.uint8]) -> bool:
    """Return whether `clean_text` is sure to change none of these texts. None may be empty."""
    edges = np.concatenate([content[offsets[:-1]], content[offsets[1:] - 1]])
    return not (edges == ord(" ")).any() and is_plain_ascii(content.tobytes())


def _labels(values: Any, text_kind: TextKind) -> list[Any]:
    labels = text_kind.labels(values.to_pylist())
    return [None if label == "" else label for label in labels]


def _as_ids(values: Any, text_kind: TextKind) -> NDArray[Any]:
    values = decoded(values)
    if pa.types.is_timestamp(values.type) and not values.type.tz:
        return np.asarray(values.to_numpy(zero_copy_only=False))
    return as_ids(_labels(values, text_kind))


def _text_buffers(texts: Any) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return a string array's offsets and bytes, with the empty text in place of null."""
    texts = texts.fill_null("") if texts.null_count else texts
    _, offsets, content = texts.buffers()
    width = np.dtype(np.int32 if texts.type == pa.string() else np.int64)
    bounds = np.frombuffer(offsets or bytes(8), width)[texts.offset :][: len(texts) + 1]
    return bounds, np.frombuffer(content or b"", np.uint8)


def texts_as_arrow(texts: Sequence[str]) -> Any:
    """Copy Python's strings into an Arrow array."""
    content, offsets = "".join(texts).encode(), np.zeros(len(texts) + 1, np.int64)
    sized = texts if content.isascii() else map(str.encode, texts)
    np.cumsum(np.fromiter(map(len, sized), np.int64, len(texts)), out=offsets[1:])
    return pa.LargeStringArray.from_buffers(len(texts), *map(pa.py_buffer, (offsets, content)))


def decoded(values: Any) -> Any:
    """Write out the values of an array of dictionary codes. Any other is returned as it is."""
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def as_numpy(array: Any) -> NDArray[Any]:
    """View an array of numbers or bools; a null's value is arbitrary."""
    dtype, content = _DTYPES[array.type.id], array.buffers()[1] or b""
    if dtype.kind == "b":  # eight in a byte
        first, skipped = divmod(array.offset, 8)
        packed = np.frombuffer(content, np.uint8)[first:]
        return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:] > 0
    return np.frombuffer(content, dtype, len(array), array.offset * dtype.itemsize)


def as_arrow(values: NDArray[Any], is_null: NDArray[np.bool_] | None = None) -> Any:
    """Copy a vector of numbers or bools."""
    content = np.packbits(values, bitorder="little") if values.dtype == bool else np.array(values)
    validity = None if is_null is None else pa.py_buffer(np.packbits(~is_null, bitorder="little"))
    buffers = [validity, pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def with_nulls(array: Any, is_null: NDArray[np.bool_]) -> Any:
    """Return the array with null in these places."""
    return array.take(as_arrow(np.arange(len(array)), is_null)) if is_null.any() else array
