"""Columns that Arrow holds.

Their buffers are read directly. Arrow's own conversions import pandas wherever it is installed,
which takes longer than reading most files.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.encoder import Encoder
from ufim._data.encoding import Encoded, encode_integers, encode_objects, slices
from ufim._data.labels import as_ids, ids_from_file, is_clean, labels_from_file, unpacked
from ufim._data.tables.cells import MISSING_WORDS
from ufim._data.tables.columns import HEAD, Column, parse_cells


class ArrowColumn(Column):
    """A ChunkedArray. Text that comes `from_file` is cleaned, and may stand for integers."""

    def __init__(self, name: Any, values: Any, from_file: bool = False) -> None:
        super().__init__(name, values)
        self.from_file = from_file

    @property
    def has_number_type(self) -> bool:
        kind, types = self.values.type, pa.types
        return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind))

    def cells(self, n_rows: int = HEAD) -> list[Any]:
        return list(self.values[:n_rows].to_pylist())

    def copy_numbers(self, start: int, target: NDArray[np.float64]) -> None:
        for chunk, part in slices(self.values.slice(start, len(target)).chunks, target):
            if not self.has_number_type:
                try:
                    # Arrow's cast from decimal is not correctly rounded, but that from text is.
                    chunk = chunk.cast(pa.string()).cast(pa.float64())
                except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                    chunk = None
            if chunk is None:
                parse_cells(self.values.slice(start, len(part)).to_pylist(), start, part)
            else:
                part[:] = _numbers(chunk)
                if chunk.null_count:
                    part[_bits(chunk, 0) == 0] = np.nan
            start += len(part)

    def encode(self, are_ids: bool = False) -> Encoded:
        values = self.values
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if pa.types.is_nested(kind):
            raise TypeError(f"column {self.name!r} holds {kind}; it must hold single labels")
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            return self._encode_texts(are_ids)
        values = values if values.type == kind else values.cast(kind)
        if pa.types.is_integer(kind) and not values.null_count:
            return encode_integers([_numbers(chunk) for chunk in values.chunks if len(chunk)])
        encoded = values.combine_chunks().dictionary_encode(null_encoding="encode")
        if not len(encoded):
            return encode_objects([])
        return _merged(_numbers(encoded.indices), encoded.dictionary.to_pylist())

    def ids(self) -> Callable[[], NDArray[Any]]:
        return partial(_as_ids, self.values, self.from_file)

    def _encode_texts(self, are_ids: bool) -> Encoded:
        encoder, codes = Encoder(), np.empty(len(self.values), np.int32)
        for chunk, target in slices(self.values.chunks, codes):
            if pa.types.is_dictionary(chunk.type) and not chunk.null_count:
                indices = np.require(_numbers(chunk.indices), np.int32, ["C", "A"])
                texts = text_buffers(chunk.dictionary)
                encoder.add_indexed_texts(*texts, self.from_file, indices, target)
            else:
                encoder.add_texts(*text_buffers(chunk), self.from_file, target)
        packed = encoder.texts()
        if self.from_file and not is_clean(packed):
            return _merged(codes, labels_from_file(packed))
        # Among integer ids, NA is a missing one; elsewhere it is a name like any other.
        word = packed.translate(None, b"0123456789\xff") if are_ids and len(encoder) > 1 else b""
        word = word if word.decode(errors="replace") in MISSING_WORDS else b""
        at = max((b"\xff" + packed).find(b"\xff%b\xff" % text) for text in {b"", word})
        missing_code = packed.count(b"\xff", 0, at) if at >= 0 else -1
        make_distinct = partial(ids_from_file if self.from_file else _as_texts, packed)
        return Encoded(codes, len(encoder), make_distinct, missing_code)


def text_buffers(texts: Any) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return a string array's offsets and bytes, with the empty text in place of null."""
    if pa.types.is_dictionary(texts.type):
        texts = pa.DictionaryArray.from_arrays(
            texts.indices, texts.dictionary.cast(pa.large_string())
        ).dictionary_decode()
    elif texts.type == pa.string_view():
        texts = texts.cast(pa.large_string())
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, content = texts.buffers()
    width = np.dtype(np.int32 if texts.type == pa.string() else np.int64)
    return (
        np.frombuffer(offsets, width, len(texts) + 1, texts.offset * width.itemsize),
        np.frombuffer(content or b"", np.uint8),
    )


def _numbers(array: Any) -> NDArray[Any]:
    """View an array of numbers or bools; a null's value is arbitrary."""
    if pa.types.is_boolean(array.type):
        return _bits(array, 1)
    kind = "f" if pa.types.is_floating(array.type) else "u" if "uint" in str(array.type) else "i"
    size = array.type.bit_width // 8
    return np.frombuffer(array.buffers()[1], f"{kind}{size}", len(array), array.offset * size)


def _bits(array: Any, buffer: int) -> NDArray[np.uint8]:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[first : first + len(array) // 8 + 2]
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + len(array)]


def _merged(codes: NDArray[Any], distinct: list[Any]) -> Encoded:
    """Give one code to values that turn out to be the same label."""
    encoded = encode_objects(distinct)
    return encoded._replace(codes=encoded.codes.take(codes))


def _as_texts(packed: bytes) -> NDArray[Any]:
    return as_ids([text or None for text in unpacked(packed)])


def _as_ids(values: Any, from_file: bool) -> NDArray[Any]:
    if from_file and not pa.types.is_floating(values.type):
        texts = (str(cell).encode() + b"\xff" for cell in values.to_pylist())
        return ids_from_file(b"".join(texts))
    if pa.types.is_dictionary(values.type):  # older pyarrow cannot convert polars' categoricals
        values = values.cast(values.type.value_type)
    return np.asarray(values.to_numpy())
