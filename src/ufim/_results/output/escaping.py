"""Labels as text that a terminal, a spreadsheet or a parser cannot take for anything else."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

ITEMS_IN_PREVIEW = 12

# Where the list separator is ";", a spreadsheet starts a new cell after one, quoted or not.
_FORMULA_AFTER_SEMICOLON = re.compile(r';(?=[\s"\\]*[=+\-@])')
_PUNCTUATION_OF_SETS = re.compile(r"[,{}]|^[\s'\"]|\s$|^$")
_SPMF_WORD = re.compile(r'\w[^\s"#;]*')
_READ_AS_VALUES = {"true", "false", "na", "n/a", "nan", "null", "none", "inf", "infinity"}


def printable(text: str) -> str:
    """Spell out control characters, such as escape codes and line breaks."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shown_label(label: Any) -> str:
    """Return a label as people read it in a set."""
    text = str(label)
    return repr(text) if _PUNCTUATION_OF_SETS.search(text) or not text.isprintable() else text


def shown_set(labels: Sequence[Any], most_items: int = ITEMS_IN_PREVIEW) -> str:
    """Return a set as ``{a, b}``; a longer one ends in a count of the items left out."""
    return braced(list(map(shown_label, labels)), most_items)


def braced(shown: Sequence[str], most_items: int | None) -> str:
    if most_items is not None and len(shown) > most_items:
        shown = (*shown[: most_items - 1], f"... {len(shown) - most_items + 1:,} more")
    return "{" + ", ".join(shown) + "}"


def json_label(label: Any) -> str:
    """Return a label as a JSON number, boolean or string, free of control characters."""
    if isinstance(label, int) or (isinstance(label, float) and math.isfinite(label)):
        return json.dumps(label)
    text = json.encoder.encode_basestring(str(label))
    if not text.isprintable():
        text = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    return _FORMULA_AFTER_SEMICOLON.sub(r"\\u003b", text) if ";" in text else text


def csv_label(label: Any) -> str:
    """Return a label as JSON inside a quoted CSV field."""
    return json_label(label).replace('"', '""')


def csv_text(text: str) -> str:
    """Return a quoted CSV field: text as it is if it can only be read as text, or else as JSON."""
    as_json = json_label(text)
    is_plain = text[:1].isalpha() and as_json[1:-1] == text and text.lower() not in _READ_AS_VALUES
    return as_json if is_plain else f'"{csv_label(text)}"'


def spmf_label(label: Any) -> str:
    """Return a label as one word, or else as JSON."""
    text = str(label)
    return text if _SPMF_WORD.fullmatch(text) and text.isprintable() else json_label(label)


def width(text: str) -> int:
    """Return how many terminal cells printable text takes."""
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
        if unicodedata.category(c) not in ("Mn", "Me")
    )
