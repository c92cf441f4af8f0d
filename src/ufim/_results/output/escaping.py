"""Labels and numbers as text that people can read, and that no terminal takes for a command."""

import re
from collections.abc import Sequence
from typing import Any

from ufim._data.labels import shortened

ITEMS_IN_PREVIEW = 12
_LEAST_P_VALUE = 1e-300  # smaller floats soon lose their digits, and then become 0
_PUNCTUATION_OF_SETS = re.compile(r"[,{}]|^[\s'\"]|\s$|^$")


def printable(text: str) -> str:
    """Spell out control characters, such as escape codes and line breaks."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def short_repr(value: Any) -> str:
    """Return the repr of a label, or of a tuple of labels, with each label shortened."""
    if type(value) is not tuple:
        return shortened(repr(value))
    return f"({', '.join(map(short_repr, value))}{',' if len(value) == 1 else ''})"


def shown_label(label: Any) -> str:
    """Return a label as people read it in a set: in quotes only if it could be misread."""
    text = str(label)
    return repr(text) if _PUNCTUATION_OF_SETS.search(text) or not text.isprintable() else text


def shown_set(labels: Sequence[Any]) -> str:
    """Return a set as ``{a, b}``. Long labels are shortened, and many end in a count."""
    shown = [shortened(shown_label(label)) for label in labels[:ITEMS_IN_PREVIEW]]
    if len(labels) > ITEMS_IN_PREVIEW:
        shown[-1] = f"... {len(labels) - ITEMS_IN_PREVIEW + 1:,} more"
    return "{" + ", ".join(shown) + "}"


def shown_number(x: float) -> str:
    """Return four decimals, or an exponent where they would show only zeros or fill a line."""
    return f"{x:.4f}" if x == 0 or 1e-3 <= abs(x) < 1e12 else f"{x:.2e}"


def shown_p_value(p: float, digits: str | None = None) -> str:
    """Return a bound for a p-value that is too small for digits; else `digits`, or the usual."""
    if p < _LEAST_P_VALUE:
        return f"<{_LEAST_P_VALUE}"
    return digits or shown_number(p)


def is_p_value(column: str) -> bool:
    """Return whether the column of this name holds p-values."""
    return column.endswith("p_value")
