"""Any text can be read as baskets, so ask where all the lines together fit something else too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.labels import shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.validation import CsrArrays
from ufim._readers.header import is_number
from ufim._readers.sample import BLANKS

_LEAST_LINES = 4  # fewer show no pattern
_LEAST_NUMBERED_LINES = 10  # and integers fall into one by chance more easily than names do
_AS_BASKETS = Reading("each line is a basket", {"format": "baskets"})


def check_baskets(
    csr: CsrArrays, labels: list[Any], asked: Layout, found: Layout, line_of: Callable[[int], int]
) -> None:
    """Take the lines as they were parsed: items numbered by first appearance, repeats and all."""
    indptr, codes, _ = csr
    lengths = np.diff(indptr)
    if found.timestamps or not len(lengths):
        return
    first = [labels[code] for code in codes[: lengths[0]]]
    is_first_new = not found.header and asked.header is None and _is_new(csr, first)
    start = f"line {line_of(0)}, {shown(str(found.separator or ',').join(map(str, first)))},"
    if lengths.max() == 1:
        _check_cells(labels, is_first_new and not any(mark in str(first[0]) for mark in ",;|"))
    if len(lengths) < _LEAST_LINES - is_first_new:
        return
    later = labels[len(first) * is_first_new :]
    are_integers = isinstance(later[0], int) or all(str(label).isdecimal() for label in later)
    grid = codes.reshape(len(lengths), -1) if lengths.min() == lengths.max() > 1 else None
    if is_first_new and _stands_apart(csr, labels, grid, are_integers, line_of):
        marks = " (if marks such as x or Y and N follow, write 1 and 0)" * (len(later) <= 2)
        raise UnclearLayout(f"{start} may be a title or a header{marks}", _with_header(first, grid))
    if grid is not None and _has_columns(grid, labels, are_integers, found.separator):
        as_columns = {"format": "categorical", "header": bool(found.header)}
        as_long = {"header": False, "transaction": 0, "item": grid.shape[1] - 1}
        raise UnclearLayout(
            f"{start} and all the other lines have {grid.shape[1]} cells, as a table's rows do",
            [
                *([] if found.header else [Reading("a line is an id and an item", as_long)]),
                *_as_ids(codes[indptr[:-1]]),
                Reading("each cell is an item column=value", as_columns),
                _AS_BASKETS,
            ],
        )
    for n_above in range(is_first_new and are_integers, 1 + is_first_new):
        starts = indptr[n_above:]
        if _start_with_ids((starts, codes, csr[2]), labels, are_integers):
            above = {"header": True} if n_above else {}
            example = shown(labels[codes[starts[0]]])
            raise UnclearLayout(
                f"the lines each start with something of their own, such as {example}",
                [*_as_ids(codes[starts[:-1]], **above), _AS_BASKETS],
            )


def _is_new(csr: CsrArrays, first: list[Any]) -> bool:
    """Whether the first line has only words, of which none comes again."""
    later = csr[1][len(first) :]
    if any(is_number(str(label)) for label in first) or not len(later):
        return False
    return bool(later.min() > csr[1][: len(first)].max())


def _check_cells(labels: list[Any], may_have_header: bool) -> None:
    for mark in ",;|":
        if joined := next((x for x in labels if isinstance(x, str) and mark in x), None):
            split = {"item_separator": mark}
            readings = [Reading("a cell holds a whole basket", split)]
            if may_have_header:
                readings = [
                    Reading("a cell holds a basket, below a header", split | {"header": True}),
                    Reading("every cell holds a basket", split | {"header": False}),
                ]
            raise UnclearLayout(
                f"each line has one cell, and {shown(joined)} may be several items",
                [*readings, Reading("a cell is one item", {"format": "baskets"})],
            )


def _stands_apart(
    csr: CsrArrays, labels: list[Any], grid: Any, are_integers: bool, line_of: Callable[[int], int]
) -> bool:
    """Whether a first line of new words is unlike the rest in some other way too."""
    n_rows, width = len(csr[0]) - 1, int(csr[0][1])
    n_later, n_kinds = len(csr[1]) - width, len(labels) - width
    if are_integers or (grid is not None and n_kinds < n_later):
        return True
    if n_kinds <= 2 <= width and n_later >= n_rows:  # marks: x, or Y and N
        return True
    is_set_off = line_of(1) - line_of(0) > 1 and line_of(n_rows - 1) - line_of(1) == n_rows - 2
    return width == 1 and is_set_off


def _with_header(first: list[Any], grid: Any) -> list[Reading]:
    readings = []
    if grid is not None:
        if len(first) == 2:
            options = {"transaction": first[0], "item": first[1]}
            readings.append(
                Reading(f"the rows of one {shown(first[0])} are a transaction", options)
            )
        readings.append(Reading("each cell is an item column=value", {"format": "categorical"}))
    return [
        *readings,
        Reading("baskets follow it", {"format": "baskets", "header": True}),
        Reading("it is a basket too", {"format": "baskets", "header": False}),
    ]


def _has_columns(
    grid: NDArray[np.int32], labels: list[Any], are_integers: bool, separator: str | None
) -> bool:
    """Whether equally long lines keep each kind of value in a place of its own."""
    n_rows, width = grid.shape
    if are_integers:  # FIMI's benchmarks have such places; ids beside items come in runs
        n_runs = 1 + np.count_nonzero(grid[1:, 0] != grid[:-1, 0])
        is_long = width == 2 and n_rows >= _LEAST_NUMBERED_LINES
        return bool(is_long and 1 < n_runs == len(np.unique(grid[:, 0])) <= 0.75 * n_rows)
    if separator == BLANKS or len(labels) == width or all("=" in str(x) for x in labels):
        return False
    column_of = np.empty(len(labels), np.int32)
    column_of[grid] = np.arange(width)
    ordered = np.sort(grid, axis=1)
    repeats_an_item = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
    return bool((column_of[grid] == np.arange(width)).all() or repeats_an_item.mean() > 0.5)


def _start_with_ids(csr: CsrArrays, labels: list[Any], are_integers: bool) -> bool:
    indptr, codes, _ = csr
    if len(labels) < len(indptr) - 1 or np.diff(indptr).min() < 2:
        return False
    firsts = codes[indptr[:-1]]
    if are_integers:
        numbers = np.array([int(labels[code]) for code in firsts], object)
        return len(firsts) >= _LEAST_NUMBERED_LINES and bool((np.diff(numbers) == 1).all())
    is_once = (np.bincount(codes)[firsts] == 1).all()
    return bool(is_once) and all(any(map(str.isdecimal, str(labels[code]))) for code in firsts)


def _as_ids(firsts: NDArray[np.int32], **more: Any) -> list[Reading]:
    reading = Reading("a line starts with its id or timestamp", {"timestamps": True} | more)
    return [reading] if len(np.unique(firsts)) == len(firsts) else []
