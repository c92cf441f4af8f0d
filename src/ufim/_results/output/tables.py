"""Columns as tables for people: aligned text and HTML.

`printed` turns values into cells of text, and `aligned` or `as_html` lays the cells out.
"""

import html
import unicodedata
from functools import cache

import numpy as np

from ufim._data.labels import shortened
from ufim._results.output import escaping
from ufim._results.sets import NamedColumns, Sets

_USUAL_PADDING = 70  # one very long set should not push every row's numbers off the screen

# For each column: its heading followed by its cells, and "left" or "right" for their alignment.
Printed = list[tuple[list[str], str]]


def printed(columns: NamedColumns, *, shorten: bool) -> Printed:
    """Turn values into text. With `shorten`, long labels and large sets are shown in part."""
    table = []
    for name, values in columns.items():
        has_labels = isinstance(values, Sets) or values.dtype == object
        table.append(([name, *_cells(name, values, shorten)], "left" if has_labels else "right"))
    return table


def aligned(table: Printed) -> str:
    """Return the table as lines of text."""
    padded = []
    for cells, side in table:
        widths = list(map(_width if side == "left" else len, cells))
        room = min(max(widths), max(_USUAL_PADDING, 2 * sum(widths) // len(widths)))
        if side == "left":
            padded.append([cell + " " * (room - w) for cell, w in zip(cells, widths, strict=True)])
        else:
            padded.append([cell.rjust(room) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def as_html(title: str, table: Printed) -> str:
    """Return a paragraph with the title, and the table."""

    def row(tag: str, at: int) -> str:
        tags = (f'<{tag} style="text-align: {side}">{_escaped(c[at])}</{tag}>' for c, side in table)
        return f"<tr>{''.join(tags)}</tr>"

    body = "".join(row("td", at) for at in range(1, len(table[0][0])))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{_escaped(title)}</p>'
        f"<table><thead>{row('th', 0)}</thead><tbody>{body}</tbody></table></div>"
    )


def _escaped(text: str) -> str:
    # Notebooks typeset $x$ and \(x\) unless an element's edge breaks up the delimiters.
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _cells(name: str, values: Sets | np.ndarray, shorten: bool) -> list[str]:
    if isinstance(values, Sets) and shorten:
        return list(map(escaping.shown_set, values))
    if isinstance(values, Sets):
        shown = cache(escaping.shown_label)
        return ["{" + ", ".join(map(shown, labels)) + "}" for labels in values]
    if values.dtype == object:
        texts = map(escaping.printable, values)
        return list(map(shortened, texts) if shorten else texts)
    if escaping.is_p_value(name):
        return list(map(escaping.shown_p_value, values.tolist()))
    return list(map(escaping.shown_number if values.dtype.kind == "f" else str, values.tolist()))


def _width(text: str) -> int:
    """Return how many terminal cells printable text takes: two if wide, and none for an accent."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)
