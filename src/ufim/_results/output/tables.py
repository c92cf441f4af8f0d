"""Columns as tables for people: aligned text and HTML.

`printed` turns values into cells of text, and `aligned` or `as_html` lays the cells out.
"""

from __future__ import annotations

import html
import unicodedata
from typing import NamedTuple

import numpy as np

from ufim._data.labels import shortened
from ufim._results.output import escaping
from ufim._results.sets import NamedColumns, Sets, is_text

_USUAL_PADDING = 70  # one very long set should not push every row's numbers off the screen


class PrintedColumn(NamedTuple):
    """A heading followed by its cells, as printable text."""

    cells: list[str]
    is_left_aligned: bool = False


def printed(columns: NamedColumns, *, shorten: bool) -> list[PrintedColumn]:
    """Turn values into text. With `shorten`, long labels and large sets are shown in part."""
    return [
        PrintedColumn([name, *_cells(name, values, shorten)], _has_labels(values))
        for name, values in columns.items()
    ]


def aligned(columns: list[PrintedColumn]) -> str:
    """Return lines with text to the left and numbers to the right."""
    padded = []
    for cells, is_left_aligned in columns:
        widths = list(map(_width if is_left_aligned else len, cells))
        room = min(max(widths), max(_USUAL_PADDING, 2 * sum(widths) // len(widths)))
        if is_left_aligned:
            padded.append([cell + " " * (room - w) for cell, w in zip(cells, widths, strict=True)])
        else:
            padded.append([cell.rjust(room) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def as_html(title: str, columns: list[PrintedColumn]) -> str:
    """Return a paragraph with the title, and a table."""

    def row(tag: str, position: int) -> str:
        cells = (
            f'<{tag} style="text-align: {"left" if column.is_left_aligned else "right"}">'
            f"{_escaped(column.cells[position])}</{tag}>"
            for column in columns
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", position) for position in range(1, len(columns[0].cells)))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{_escaped(title)}</p>'
        f"<table><thead>{row('th', 0)}</thead><tbody>{body}</tbody></table></div>"
    )


def _escaped(text: str) -> str:
    # Notebooks typeset $x$ and \(x\) unless an element's edge breaks up the delimiters.
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _has_labels(values: Sets | np.ndarray) -> bool:
    return isinstance(values, Sets) or is_text(values)


def _cells(name: str, values: Sets | np.ndarray, shorten: bool) -> list[str]:
    if isinstance(values, Sets):
        if shorten:
            return list(map(escaping.shown_set, values))
        # Each label is escaped once, however many sets hold it.
        sets = values.take(slice(None)).compacted()
        shown = Sets(tuple(map(escaping.shown_label, sets.items)), sets.offsets, sets.codes)
        return ["{" + ", ".join(labels) + "}" for labels in shown]
    if is_text(values):
        texts = map(escaping.printable, values)
        return list(map(shortened, texts) if shorten else texts)
    if escaping.is_p_value(name):
        return list(map(escaping.shown_p_value, values.tolist()))
    return list(map(escaping.shown_number if values.dtype.kind == "f" else str, values.tolist()))


def _width(text: str) -> int:
    """Return how many terminal cells printable text takes: two if wide, and none for an accent."""
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
        if unicodedata.category(c) not in ("Mn", "Me")
    )
