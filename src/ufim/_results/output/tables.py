"""Columns as tables for people: aligned text and HTML.

`printed` turns values into cells of text, and `aligned` or `as_html` lays the cells out.
"""

import html
import unicodedata
from functools import cache
from operator import add

import numpy as np

from ufim._data.labels import shortened
from ufim._results.output import escaping
from ufim._results.sets import NamedColumns, Sets

_USUAL_PADDING = 70  # one very long set should not push every row's numbers off the screen

# For each column: its heading followed by its cells, and "left" or "right" for their alignment.
Printed = list[tuple[list[str], str]]


def printed(columns: NamedColumns, *, shorten: bool) -> Printed:
    """Turn values into text. With `shorten`, long labels and large sets are shown in part."""
    return [_column(name, values, shorten) for name, values in columns.items()]


def aligned(table: Printed) -> str:
    """Return the table as lines of text."""
    padded = []
    for cells, side in table:
        widths = list(map(_width if side == "left" else len, cells))
        room = min(max(widths), max(_USUAL_PADDING, 2 * sum(widths) // len(widths)))
        gaps = [" " * (room - width) for width in widths]
        padded.append(map(add, cells, gaps) if side == "left" else map(add, gaps, cells))
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def as_html(title: str, table: Printed) -> str:
    """Return a paragraph with the title, and the table."""

    def row(tag: str, at: int) -> str:
        tags = (f'<{tag} style="text-align: {side}">{_escaped(c[at])}</{tag}>' for c, side in table)
        return f"<tr>{''.join(tags)}</tr>"

    body = "".join(row("td", at) for at in range(1, len(table[0][0])))
    tags = f"<p>{_escaped(title)}</p><table><thead>{row('th', 0)}</thead><tbody>{body}</tbody>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{tags}</table></div>'


def _escaped(text: str) -> str:
    # Notebooks typeset $x$ and \(x\) unless an element's edge breaks up the delimiters.
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _column(name: str, values: Sets | np.ndarray, shorten: bool) -> tuple[list[str], str]:
    if isinstance(values, Sets):
        shown = cache(escaping.shown_label)
        whole = ("{" + ", ".join(map(shown, labels)) + "}" for labels in values)
        return [name, *(map(escaping.shown_set, values) if shorten else whole)], "left"
    if values.dtype == object:
        texts = map(escaping.printable, values)
        return [name, *(map(shortened, texts) if shorten else texts)], "left"
    show = escaping.shown_p_value if escaping.is_p_value(name) else escaping.shown_number
    return [name, *map(show if values.dtype.kind == "f" else str, values.tolist())], "right"


def _width(text: str) -> int:
    """Return how many terminal cells printable text takes: two if wide, and none for an accent."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)
