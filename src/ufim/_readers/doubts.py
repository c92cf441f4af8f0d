"""Signs that lines were misread as baskets, which any text can be read as.

The checks see all the lines as they were parsed: items numbered by first appearance, repeats and
all. Each raises UnclearLayout with the readings that would settle its doubt.
"""

import re
from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import JOINERS, Layout, Reading, UnclearLayout
from ufim._data.validation import CsrArrays
from ufim._readers.detect import FEWEST_LINES, FEWEST_NUMBERED_LINES
from ufim._readers.grid import header_or_not, is_number
from ufim._readers.text import Line

_MOST_LONELY_SHARE = 1 / 3  # with more lines like it, a line of unique items is nothing special
_HOLDS_PROBABILITY = re.compile(r"(?<![\w.])0\.[0-9]")
_AS_IT_STANDS = Reading("each line is a basket, as it stands", {"format": "baskets"})
_AFTER_IDS = Reading("a line's first cell is no item", {"timestamps": True})


def check_baskets(
    csr: CsrArrays, labels: list[Any], line_of: Callable[[int], int], asked: Layout, found: Layout
) -> None:
    """Ask if the lines may be cells of baskets, have a header, or start with ids or counts."""
    (indptr, codes, _), lengths = csr, np.diff(csr[0])
    opening = [str(labels[code]) for code in codes[:100]]
    line = Line(line_of(0), (found.separator or ",").join(opening[: lengths[0]]))
    if 2 * sum(bool(_HOLDS_PROBABILITY.search(text)) for text in opening) >= len(opening):
        doubt = "seems to hold probabilities in a form that ufim does not know; write a:0.5"
        raise UnclearLayout(f"{line} {doubt}", [_AS_IT_STANDS])
    for mark, label in product(JOINERS, labels if lengths.max() == 1 else ()):
        if mark in str(label) and not asked.item_separator:
            split = Reading("a cell holds a whole basket", {"item_separator": mark})
            doubt = f"each line has one cell, and {shown(label)} may be several items"
            raise UnclearLayout(doubt, [split, _AS_IT_STANDS])
    if asked.header is None and not found.header and _is_first_apart(csr, labels, line_of, asked):
        raise header_or_not(line)
    firsts, has_pattern = codes[indptr[:-1]], len(lengths) >= FEWEST_LINES
    are_counts = (str(labels[code]) == str(n - 1) for code, n in zip(firsts, lengths, strict=True))
    have_counts = all(are_counts) and lengths.min() < lengths.max()
    if has_pattern and (have_counts or (lengths.min() > 1 and _are_ids(firsts, labels, codes))):
        doubt = f"each line seems to start with its id or its length, such as {shown(opening[0])}"
        raise UnclearLayout(doubt, [_AFTER_IDS, _AS_IT_STANDS])


def _is_first_apart(
    csr: CsrArrays, labels: list[Any], line_of: Callable[[int], int], asked: Layout
) -> bool:
    """Return whether the first line has only words that never recur, unlike most other lines."""
    indptr, codes, _ = csr
    n_rows, n_first = len(indptr) - 1, codes[: indptr[1]].max() + 1
    has_numbers = any(map(is_number, map(str, labels[:n_first])))
    if n_rows < 2 or has_numbers or codes[indptr[1] :].min() < n_first:
        return False
    # A column of baskets mostly has a name, and a title is set off by the only blank line.
    is_set_off = line_of(1) > line_of(0) + 1 and line_of(n_rows - 1) == line_of(1) + n_rows - 2
    is_title = n_first == 1 and (asked.item_separator or (is_set_off and n_rows >= FEWEST_LINES))
    if is_title or all(map(is_number, map(str, labels[n_first:]))):
        return True
    commonest = np.maximum.reduceat(np.bincount(codes)[codes], indptr[1:-1])
    return n_rows >= FEWEST_LINES - 1 and bool((commonest == 1).mean() <= _MOST_LONELY_SHARE)


def _are_ids(firsts: Any, labels: list[Any], codes: Any) -> bool:
    """Return whether the first items count up, or have digits and stand nowhere else.

    Those that repeat, as dates do, must be the only items with digits.
    """
    if isinstance(labels[0], int):
        steps = (labels[later] - labels[earlier] for earlier, later in pairwise(firsts))
        return len(firsts) >= FEWEST_NUMBERED_LINES and all(step == 1 for step in steps)
    if not all(_has_digit(labels[code]) for code in firsts):
        return False
    distinct = np.unique(firsts)
    are_only_first = np.bincount(codes)[distinct].sum() == len(firsts)
    return are_only_first and len(distinct) in (len(firsts), sum(map(_has_digit, labels)))


def _has_digit(label: Any) -> bool:
    return any(map(str.isdecimal, str(label)))
