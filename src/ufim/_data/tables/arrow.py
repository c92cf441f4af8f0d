"""Read the columns that Arrow holds as numbers or as labels, and make Arrow's arrays of any.

Their buffers are read and written directly. Arrow's own conversions import pandas wherever it is
installed, which takes longer than reading most files.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.encoding import Encoded, encode_integers, encode_objects
from ufim._data.labels import as_ids, is_plain_ascii
from ufim._data.tables.cell_parser import parse_numbers
from ufim._data.tables.columns import Columns, Numbers, TableColumn, TextKind, cached

# What Arrow raises for values of mixed types, or of a type that it lacks.
UNCONVERTIBLE = (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError, OverflowError)
# NumPy's type for each of Arrow's types of numbers and bools, by its id.
_DTYPES = {pa.from_numpy_dtype(dtype).id: dtype for dtype in map(np.dtype, "?bBhHiIqQefd")}
_TEXTS = (pa.string(), pa.large_string())
_OLDER_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
EXACT_INTEGERS = 2**53  # a double holds all below this
_MOST_NARROW_BYTES = 2**31  # that an array with 32-bit offsets can hold


class ArrowColumn(TableColumn):
    """A column that is held in one Arrow array, of a type that Arrow's kernels take."""

    def __init__(self, name: Any, values: Any, text_kind: TextKind = TextKind.EXACT) -> None:
        self.has_number_type = values.type.id in _DTYPES
        values = values if self.has_number_type else _of_plain_type(values)
        if isinstance(values, pa.ChunkedArray):
            values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        super().__init__(name, values, TextKind.EXACT if self.has_number_type else text_kind)
        self.has_number_type |= values.type == pa.bool_()
        self.is_nested = pa.types.is_nested(values.type)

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
        if values.type in _TEXTS or pa.types.is_decimal(values.type):
            # Arrow's cast of decimals to floats is not correctly rounded.
            return Numbers(*parse_numbers(*_text_buffers(values)))
        if values.type.id not in _DTYPES:
            first_words = np.flatnonzero(as_numpy(values.is_valid()))[:1].tolist()
            return Numbers(np.full(len(values), np.nan), *first_words)
        if values.null_count:
            return Numbers(np.where(as_numpy(values.is_valid()), as_numpy(values), np.nan))
        return Numbers(as_numpy(values))

    def _encode(self) -> Encoded:
        values = self.values
        if isinstance(values.type, pa.BaseExtensionType):
            return encode_objects(values.to_pylist())
        if self.text_kind is TextKind.UNTYPED and _are_integers(*_text_buffers(values)):
            return encode_integers([self.numbers.values.astype(np.int64)])  # quicker than hashing
        if values.null_count or not pa.types.is_dictionary(values.type):
            values = decoded(values).dictionary_encode(null_encoding="encode")
        used = encode_integers([as_numpy(values.indices)])
        distinct = values.dictionary.take(as_arrow(used.make_distinct()))
        if distinct.type in _TEXTS and _are_labels(*_text_buffers(distinct), self.text_kind):
            # They become Python's objects only on demand.
            return Encoded(used.codes, len(distinct), partial(_as_ids, distinct, self.text_kind))
        merged = encode_objects(_labels(distinct, self.text_kind))
        codes = merged.codes.take(used.codes)
        return Encoded(codes, merged.n_distinct, merged.make_distinct, merged.missing_code)


def _of_plain_type(values: Any) -> Any:
    kind = _plain_type(values.type)
    # Arrow casts these wrongly, or crashes, so their cells go through Python.
    if any(name in str(values.type) for name in ("list_view<", "run_end_encoded<")):
        return pa.array(values.to_pylist(), kind)
    is_large = kind == pa.string() and values.get_total_buffer_size() >= _MOST_NARROW_BYTES
    kind = pa.large_string() if is_large else kind
    return values if kind == values.type else values.cast(kind)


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


def _are_integers(offsets: NDArray[Any], content: NDArray[np.uint8]) -> bool:
    """Return whether each text has 1 to 15 digits, which a float holds, and none is like 007."""
    sizes, digits = np.diff(offsets), content[offsets[0] : offsets[-1]].tobytes()
    are_short = digits.isdigit() and 0 < sizes.min() <= sizes.max() <= 15
    return are_short and not ((content[offsets[:-1]] == ord("0")) & (sizes > 1)).any()


def _are_labels(offsets: NDArray[Any], content: NDArray[np.uint8], text_kind: TextKind) -> bool:
    """Return whether each text is a label of its own: none is empty, or needs to be cleaned."""
    if (has_empty := not np.diff(offsets).all()) or text_kind is TextKind.EXACT:
        return not has_empty
    edges = np.concatenate([content[offsets[:-1]], content[offsets[1:] - 1]])
    return not (edges == ord(" ")).any() and is_plain_ascii(content.tobytes())


def _labels(values: Any, text_kind: TextKind) -> list[Any]:
    return [None if label == "" else label for label in text_kind.labels(values.to_pylist())]


def _as_ids(values: Any, text_kind: TextKind) -> NDArray[Any]:
    values = decoded(values)
    if pa.types.is_timestamp(values.type) and not values.type.tz:
        return np.asarray(values.to_numpy(zero_copy_only=False))
    return as_ids(_labels(values, text_kind))


def _text_buffers(values: Any) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return the offsets and bytes of an array as texts, with the empty one in place of null."""
    texts = values if values.type in _TEXTS else values.cast(pa.string())
    texts = texts.fill_null("") if texts.null_count else texts
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets or bytes(8), np.int32 if texts.type == pa.string() else np.int64)
    return bounds[texts.offset :][: len(texts) + 1], np.frombuffer(content or b"", np.uint8)


def texts_as_arrow(cells: Sequence[str | None]) -> Any:
    """Copy Python's strings into an Arrow array."""
    is_null = np.array([cell is None for cell in cells]) if None in cells else None
    texts: Any = cells if is_null is None else [cell or "" for cell in cells]
    content, offsets = "".join(texts).encode(), np.zeros(len(texts) + 1, np.int64)
    sized = texts if content.isascii() else map(str.encode, texts)
    np.cumsum(np.fromiter(map(len, sized), np.int64, len(texts)), out=offsets[1:])
    array = pa.LargeStringArray.from_buffers(len(texts), *map(pa.py_buffer, (offsets, content)))
    return array if is_null is None else array.take(as_arrow(np.arange(len(texts)), is_null))


def decoded(values: Any) -> Any:
    """Write out the values of an array of dictionary codes. Any other is returned as it is."""
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def as_numpy(array: Any) -> NDArray[Any]:
    """View an array of numbers or bools; a null's value is arbitrary."""
    dtype, content = _DTYPES[array.type.id], array.buffers()[1] or b""
    if dtype.kind == "b":  # eight in a byte
        packed, skipped = np.frombuffer(content, np.uint8)[array.offset // 8 :], array.offset % 8
        return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:] > 0
    return np.frombuffer(content, dtype, len(array), array.offset * dtype.itemsize)


def as_arrow(values: NDArray[Any], is_null: NDArray[np.bool_] | None = None) -> Any:
    """Copy a vector of numbers or bools."""
    content = np.packbits(values, bitorder="little") if values.dtype == bool else np.array(values)
    validity = None if is_null is None else pa.py_buffer(np.packbits(~is_null, bitorder="little"))
    buffers = [validity, pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def as_metadata(columns: Columns, rows: NDArray[np.intp] | None = None) -> Any:
    """Copy the columns' cells in these rows, or in all, to a table. Without columns, it is None."""
    arrays = [_cells(c, np.arange(len(c)) if rows is None else rows) for c in columns]
    return pa.Table.from_arrays(arrays, [str(c.name) for c in columns]) if columns else None


def _cells(column: TableColumn, rows: NDArray[np.intp]) -> Any:
    if isinstance(column, ArrowColumn):
        array = decoded(column.values.take(as_arrow(rows)))
        return _typed(array) if column.text_kind is TextKind.UNTYPED and len(rows) else array
    if column.has_number_type:
        return as_arrow(column.values[rows], np.isnan(column.values[rows]))
    cells = as_ids(column.values[rows].tolist()).tolist()
    with suppress(*UNCONVERTIBLE):
        if not isinstance((array := pa.array(cells)).type, pa.BaseExtensionType):
            return array
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _typed(texts: Any) -> Any:
    """Give a file's texts the type that all of them have. 007, yes and no stay text."""
    import pyarrow.compute as pc

    column = ArrowColumn("", texts := pc.utf8_trim_whitespace(texts))
    if not (column.has_words or pc.match_substring_regex(texts, r"^0\d|^(?i:yes|no)$").true_count):
        is_missing = np.isnan(column.numbers.values)
        known = np.where(is_missing, 0, column.numbers.values)
        if column.has_fractions or np.isinf(known).any():
            return as_arrow(known, is_missing)
        if np.abs(known).max() < EXACT_INTEGERS:
            # Of the words that are numbers, only true and false end in e.
            are_truths = column.is_in_range and pc.match_substring_regex(texts, "(?i)e$").true_count
            return as_arrow(known.astype(bool if are_truths else np.int64), is_missing)
    return texts.take(as_arrow(np.arange(len(texts)), as_numpy(pc.binary_length(texts)) == 0))
