"""Results as tables for people: aligned text and HTML."""

from __future__ import annotations

import html
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ufim._results.output.escaping import printable, shown_label, width
from ufim._results.sets import Sets

if TYPE_CHECKING:
    from ufim._results.result import Result

_ROWS_AT_EACH_END = 10
_ITEMS_IN_PREVIEW = 12
_USUAL_PADDING = 70  # one very long set should not push every row's numbers off the screen


class Column(NamedTuple):
    """A heading with its cells, as printable text."""

    cells: list[str]
    is_text: bool = False


def text_table(result: Result[Any], fields: tuple[str, ...] = ()) -> str:
    """Return every row and item, aligned."""
    return aligned(_columns(result, None, fields))


def text_preview(result: Result[Any]) -> str:
    """Return the title and the first and last rows."""
    title = printable(result._title())
    return f"{title}\n{aligned(_preview(result))}" if len(result) else title


def html_preview(result: Result[Any]) -> str:
    """Return the title and the first and last rows as HTML."""

    def escape(text: str) -> str:
        # Notebooks typeset $x$ and \(x\) unless an element's edge breaks up the delimiters.
        return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")

    def cells(column: Column) -> Iterator[str]:
        side = "left" if column.is_text else "right"
        for i, cell in enumerate(column.cells):
            tag = "td" if i else "th"
            yield f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'

    head, *body = (
        f"<tr>{''.join(row)}</tr>" for row in zip(*map(cells, _preview(result)), strict=True)
    )
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p>{escape(printable(result._title()))}</p>"
        f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table></div>"
    )


def aligned(columns: list[Column]) -> str:
    """Return lines with text to the left and numbers to the right."""
    padded = []
    for cells, is_text in columns:
        widths = list(map(width if is_text else len, cells))
        room = min(max(widths), max(_USUAL_PADDING, 2 * sum(widths) // len(widths)))
        if is_text:
            padded.append([cell + " " * (room - w) for cell, w in zip(cells, widths, strict=True)])
        else:
            padded.append([cell.rjust(room) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def number_cells(values: np.ndarray) -> list[str]:
    """Return integers in full and other numbers to four decimals, never rounding one to zero."""
    if values.dtype.kind != "f":
        return list(map(str, values.tolist()))
    return [f"{x:.4f}" if x == 0 or 1e-3 <= abs(x) < 1e12 else f"{x:.2e}" for x in values.tolist()]


def set_cells(sets: Sets, most_items: int | None = None) -> list[str]:
    """Return each set as ``{a, b}``; longer ones end in a count of the items left out."""
    sets = sets.take(slice(None))
    labels, codes = sets.vocabulary()
    cells = []
    for shown in Sets(tuple(map(shown_label, labels)), sets.offsets, codes):
        if most_items is not None and len(shown) > most_items:
            shown = (*shown[: most_items - 1], f"... {len(shown) - most_items + 1:,} more")
        cells.append("{" + ", ".join(shown) + "}")
    return cells


def _columns(
    result: Result[Any], most_items: int | None, fields: tuple[str, ...] = ()
) -> list[Column]:
    return [
        Column([name, *set_cells(values, most_items)], is_text=True)
        if isinstance(values, Sets)
        else Column([name, *number_cells(values)])
        for name, values in result._columns(fields or result._shown_fields).items()
    ]


def _preview(result: Result[Any]) -> list[Column]:
    n, end = len(result), _ROWS_AT_EACH_END
    if n <= 2 * end:
        return _columns(result, _ITEMS_IN_PREVIEW)
    columns = _columns(result._take(np.r_[:end, n - end : n]), _ITEMS_IN_PREVIEW)
    for column in columns:
        column.cells.insert(1 + end, "...")
    return columns
