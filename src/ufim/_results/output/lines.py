"""Columns as lines of CSV, TSV, JSON or SPMF's form.

Arrow turns each column of a batch into strings, and joins those and the punctuation between them
row by row. The joined strings lie end to end in one buffer, which is the text of the file. Python
only escapes the labels, once each.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ufim._results.output.arrow import array_of, lists, strings
from ufim._results.sets import NamedColumns, Sets

# A line is its pieces end to end: the same text in every row, or one string for each.
Pieces = list[str | pa.Array]

_BETWEEN_COLUMNS = {"csv": ",", "tsv": "\t", "spmf": " ==> "}
# What opens a set, parts its labels and closes it, where that is not as in CSV. There a cell
# starts with "[", and so is text to every spreadsheet, whatever the labels in it are.
_SET_MARKS = {"jsonl": ("[", ",", "]"), "spmf": ("", " ", "")}
_NULLS = {"jsonl": "null", "spmf": "NaN"}
_LEAST_WITH_EXPONENT = 1e10  # as Arrow writes floats
# Where the list separator is ";", a spreadsheet starts a new cell after one, quoted or not.
_FORMULA_AFTER_SEMICOLON = re.compile(r';(?=[\s"\\]*[=+\-@])')
_SPMF_WORD = re.compile(r'\w[^\s"#;]*')
_READ_AS_VALUES = {"true", "false", "na", "n/a", "nan", "null", "none", "inf", "infinity"}


def encode(batches: Iterable[NamedColumns], format: str) -> Iterator[bytes | pa.Buffer]:
    """Yield a file's UTF-8 bytes, a whole number of lines at a time."""
    escape: Any = {"jsonl": _json_label, "spmf": _spmf_label}.get(format)
    in_set, alone = cache(escape or _csv_label), cache(escape or _csv_text)
    opening, between, closing = _SET_MARKS.get(format, ('"[', ", ", ']"'))
    for position, batch in enumerate(batches):
        if position == 0 and format in ("csv", "tsv"):
            yield f"{_BETWEEN_COLUMNS[format].join(batch)}\n".encode()
        pieces: Pieces = []
        for name, column in batch.items():
            if format == "jsonl":
                pieces.append(f"{',' if pieces else '{'}{json.dumps(name)}:")
            elif format == "spmf" and not isinstance(column, Sets):
                pieces.append(f" #{name.upper().replace(' ', '_')}: ")
            elif pieces:
                pieces.append(_BETWEEN_COLUMNS[format])
            if isinstance(column, Sets):
                pieces += [opening, _joined(column, in_set, between), closing]
            elif column.dtype == object:
                pieces.append(strings(map(alone, column)))
            else:
                pieces += _digits(column, format)
        yield _text_of([*pieces, "}\n" if format == "jsonl" else "\n"])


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


def _joined(column: Sets, escape: Callable[[Any], str], separator: str) -> pa.Array:
    """Return each set as one string. A set that many rules share is joined once."""
    sets, places = column.distinct()
    sets = sets.compacted()
    texts = pc.binary_join(lists(sets, strings(map(escape, sets.items))), _scalar(separator))
    return texts if isinstance(places, slice) else texts.take(array_of(places))


def _digits(values: np.ndarray, format: str) -> Pieces:
    """Return the fewest digits that read back as the same number, of the same type."""
    digits = pc.cast(array_of(values), pa.large_string())
    if values.dtype.kind != "f":
        return [digits]
    are_null = ~np.isfinite(values) if format == "jsonl" else np.isnan(values)
    if are_null.any():
        digits = pc.if_else(array_of(are_null), _scalar(_NULLS.get(format, "")), digits)
    # Arrow writes 1.0 as "1". Readers that infer types from the first rows would take the column
    # for integers.
    whole = (values == np.floor(values)) & (np.abs(values) < _LEAST_WITH_EXPONENT)
    return [digits, strings(["", ".0"]).take(array_of(whole.view(np.uint8))) if whole.any() else ""]


def _json_label(label: Any) -> str:
    """Return a label as a JSON number, boolean or string, free of control characters."""
    if isinstance(label, int) or (isinstance(label, float) and np.isfinite(label)):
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


def _scalar(text: str) -> pa.Scalar:
    return strings([text])[0]
