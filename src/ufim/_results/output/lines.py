"""Columns as lines of CSV, TSV, JSON or SPMF's form.

Arrow turns each column of a batch into strings, and joins those and the punctuation between them
row by row. The joined strings lie end to end in one buffer, which is the text of the file. Python
only escapes the labels, once each.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ufim._results.output.arrow import array_of, lists, numbers, strings
from ufim._results.sets import NamedColumns, Sets, is_text, n_rows

# A line is its pieces end to end: the same text in every row, or one string for each.
Pieces = list[str | pa.Array]

_POINT_ZERO = strings(["", ".0"])
_LEAST_WITH_EXPONENT = 1e10  # as Arrow writes floats
# Where the list separator is ";", a spreadsheet starts a new cell after one, quoted or not.
_FORMULA_AFTER_SEMICOLON = re.compile(r';(?=[\s"\\]*[=+\-@])')
_SPMF_WORD = re.compile(r'\w[^\s"#;]*')
_READ_AS_VALUES = {"true", "false", "na", "n/a", "nan", "null", "none", "inf", "infinity"}


class _Labels:
    """Escapes one database's labels, and keeps them for the batches that follow."""

    def __init__(self, escape: Callable[[Any], str]) -> None:
        self._escape = escape
        self._all: pa.Array | None = None

    def joined(self, sets: Sets, separator: str) -> pa.Array:
        """Return each set as one string: its escaped labels, with a separator between them."""
        sets = sets.take(slice(None))
        if self._all is None and len(sets.codes) < len(sets.items):
            # A few rows of data with many items: escape only the labels that they use.
            sets = sets.compacted()
            labels = strings(map(self._escape, sets.items))
        else:
            labels = self._all = self._all or strings(map(self._escape, sets.items))
        return pc.binary_join(lists(sets, labels), _scalar(separator))


def encode(batches: Iterable[NamedColumns], format: str) -> Iterator[bytes | pa.Buffer]:
    """Yield a file's UTF-8 bytes, a whole number of lines at a time."""
    escape, make_lines, header_separator = _FORMATS[format]
    labels = _Labels(escape)
    for position, batch in enumerate(batches):
        if position == 0 and header_separator:
            yield f"{header_separator.join(batch)}\n".encode()
        if n_rows(batch):
            yield _text_of(make_lines(batch, labels))


def _text_of(pieces: Pieces) -> pa.Buffer:
    """Join the pieces of each line, and return the lines end to end."""
    merged: Pieces = [""]
    for piece in pieces:
        if isinstance(piece, str) and isinstance(merged[-1], str):
            merged[-1] += piece  # once here, and not by Arrow in every row
        else:
            merged.append(piece)
    arrays = [_scalar(piece) if isinstance(piece, str) else piece for piece in merged]
    lines = pc.binary_join_element_wise(*arrays, _scalar(""))
    _, offsets, text = lines.buffers()
    return text[: np.frombuffer(offsets, np.int64)[len(lines)]]


def _delimited(separator: str, batch: NamedColumns, labels: _Labels) -> Pieces:
    # A cell that starts with "[" is text to every spreadsheet, whatever the labels in it are.
    pieces: Pieces = []
    for column in batch.values():
        if isinstance(column, Sets):
            pieces += ['"[', labels.joined(column, ", "), ']"', separator]
        else:
            pieces += [*_cells(column, _csv_text, "", np.isnan), separator]
    return [*pieces[:-1], "\n"]


def _json(batch: NamedColumns, labels: _Labels) -> Pieces:
    pieces: Pieces = []
    for name, column in batch.items():
        pieces.append(f"{',' if pieces else '{'}{json.dumps(name)}:")
        if isinstance(column, Sets):
            pieces += ["[", labels.joined(column, ","), "]"]
        else:
            pieces += _cells(column, _json_label, "null", lambda x: ~np.isfinite(x))
    return [*pieces, "}\n"]


def _spmf(batch: NamedColumns, labels: _Labels) -> Pieces:
    pieces: Pieces = []
    for name, column in batch.items():
        if isinstance(column, Sets):
            pieces += [" ==> " if pieces else "", labels.joined(column, " ")]
        else:
            field = name.upper().replace(" ", "_")
            pieces += [f" #{field}: ", *_cells(column, _spmf_label, "NaN", np.isnan)]
    return [*pieces, "\n"]


def _cells(
    values: np.ndarray,
    escape: Callable[[str], str],
    null: str,
    is_null: Callable[[np.ndarray], np.ndarray],
) -> Pieces:
    """Return escaped text, or the fewest digits that read back as the same number and type."""
    if is_text(values):
        return [strings(map(cache(escape), values))]
    digits = pc.cast(array_of(values), pa.large_string())
    if values.dtype.kind != "f":
        return [digits]
    if (are_null := is_null(values)).any():
        digits = pc.if_else(array_of(are_null), _scalar(null), digits)
    # Arrow writes 1.0 as "1". Readers that infer types from the first rows would take the column
    # for integers.
    whole = (values == np.floor(values)) & (np.abs(values) < _LEAST_WITH_EXPONENT)
    if not whole.any():
        return [digits]
    return [digits, _POINT_ZERO.take(numbers(whole.view(np.uint8)))]


def _json_label(label: Any) -> str:
    """Return a label as a JSON number, boolean or string, free of control characters."""
    if isinstance(label, int) or (isinstance(label, float) and math.isfinite(label)):
        return json.dumps(label)
    text = json.encoder.encode_basestring(str(label))
    if not text.isprintable():
        text = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    return _FORMULA_AFTER_SEMICOLON.sub(r"\\u003b", text) if ";" in text else text


def _csv_label(label: Any) -> str:
    """Return a label as JSON inside a quoted CSV field."""
    return _json_label(label).replace('"', '""')


def _csv_text(text: str) -> str:
    """Return a quoted CSV field: text as it is if it can only be read as text, or else as JSON."""
    as_json = _json_label(text)
    is_plain = text[:1].isalpha() and as_json[1:-1] == text and text.lower() not in _READ_AS_VALUES
    return as_json if is_plain else f'"{_csv_label(text)}"'


def _spmf_label(label: Any) -> str:
    """Return a label as one word, or else as JSON."""
    text = str(label)
    return text if _SPMF_WORD.fullmatch(text) and text.isprintable() else _json_label(label)


@cache
def _scalar(text: str) -> pa.Scalar:
    return strings([text])[0]


# For each format: how it escapes a label, how it makes lines, and what separates its header.
_LineMaker = Callable[[NamedColumns, _Labels], Pieces]
_FORMATS: dict[str, tuple[Callable[[Any], str], _LineMaker, str | None]] = {
    "csv": (_csv_label, partial(_delimited, ","), ","),
    "tsv": (_csv_label, partial(_delimited, "\t"), "\t"),
    "jsonl": (_json_label, _json, None),
    "spmf": (_spmf_label, _spmf, None),
}
