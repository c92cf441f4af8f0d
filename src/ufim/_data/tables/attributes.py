"""What each column is under the formats "categorical" and "conditions".

A column has numbers to cut, or categories, or scores. The options may give its cut points or
categories. Otherwise they are found here, and go into the layout, so that new rows get the same
items. `attribute_items` then makes the entries.
"""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ufim._base.checks import check_whole
from ufim._base.ragged import Floats
from ufim._data.labels import shown
from ufim._data.layout import EVERY, Layout, Reading, UnclearLayout, is_plain
from ufim._data.limits import check_size
from ufim._data.tables.cell_parser import MISSING_WORDS
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind
from ufim._data.tables.names import KEYS
from ufim._data.tables.roles import settings

SCORES = "probabilities"  # in place of a column's categories: it is itself one item
USUAL_BINS = 5
_DECILES = 10
_MOST_CATEGORIES = 12  # a column with more different numbers asks for bins
_MOST_NEGATED = 100  # among more categories, job!=x would hold in nearly every row
_MOST_SLIPS = 0.2  # the share of words that a column of numbers may have by mistake
_WHOLE = re.compile(r"^(-?[0-9]+)\.0+$")  # as integers are saved from a column with a gap


class Attribute(NamedTuple):
    """A column, with what decides its items."""

    column: TableColumn
    cuts: tuple[float, ...] | None
    # Its values, with None for "is missing"; or SCORES; or the names of bins, if they are rounded.
    categories: Any
    sd: Any = None


def attributes_of(table: Table, layout: Layout, columns: Columns) -> list[Attribute]:
    """Decide what each column is, and find what the options leave open."""
    for name, count in Counter(str(column.name) for column in columns).items():
        if count > 1:
            raise ValueError(f"two columns are named {shown(name)}; rename or remove one")
    options = [settings(table, layout, option) for option in ("bins", "sd", "categories")]
    attributes = []
    for column in columns:
        bins, sd, categories = (given.get(column, given.get(None)) for given in options)
        is_named = column in options[0] or column in options[1] or layout.format == "measurements"
        is_open = categories is None and bins is not False
        if bins is not False and is_named:
            attributes.append(_cut(table, layout, column, bins, categories)._replace(sd=sd))
        elif is_open and _holds_scores(column, layout):
            attributes.append(Attribute(column, None, SCORES))
        elif is_open and column.hint not in KEYS and _needs_cuts(column, layout, bins):
            attributes.append(_cut(table, layout, column, bins, None)._replace(sd=sd))
        else:
            attributes.append(Attribute(column, None, _categories(column, layout, categories)))
    return attributes


def _holds_scores(column: TableColumn, layout: Layout) -> bool:
    if layout.format == "conditions" or column.has_words:
        return False
    return bool(layout.values) or column.could_be_scores


def _needs_cuts(column: TableColumn, layout: Layout, bins: Any) -> bool:
    """Return whether a column that no option names has too many numbers to be categories."""
    if layout.format == "conditions" or bins is not None:
        is_count = layout.format != "conditions" and is_plain(bins)
        return has_more_numbers_than(column, check_whole("bins", bins, 2) if is_count else 2)
    if has_more_numbers_than(column, _MOST_CATEGORIES):
        name = str(column.name) if layout.bins else EVERY
        doubt = f"column {shown(column.name)} has over {_MOST_CATEGORIES} different numbers"
        raise UnclearLayout(doubt, [_with_bins(layout, name, n) for n in (USUAL_BINS, False)])
    return False


def _with_bins(layout: Layout, name: str, n_bins: int) -> Reading:
    """Return the reading that adds a number of bins for one column to the option `bins`."""
    meaning = f"numbers go into {n_bins} bins" if n_bins else "each number is a category"
    bins = layout._replace(bins=(*layout.bins, (name, n_bins))).keywords["bins"]
    return Reading(meaning, {"bins": bins})


def has_more_numbers_than(column: TableColumn, count: int) -> bool:
    """Return whether a column holds numbers, but for a slip, and over `count` different ones."""
    if column.opening.is_text:
        return False
    has_numbers = _holds_numbers(column) or np.isnan(column.numbers.values).mean() <= _MOST_SLIPS
    parts = (part.numbers.values for part in (column.opening, column))
    return has_numbers and any(len(np.unique(v[v == v])) > count for v in parts)


def _holds_numbers(column: TableColumn) -> bool:
    """Among numbers, a lone mark such as ? or - stands for a missing one."""
    rows = np.flatnonzero(np.isnan(column.numbers.values)) if column.has_words else ()
    return all(str(column.cell(int(row))).strip() in (*MISSING_WORDS, *"?-.") for row in rows)


def _cut(table: Table, layout: Layout, column: TableColumn, bins: Any, names: Any) -> Attribute:
    """Find a column's cut points. Equal widths are for measurements, and quantiles for the rest."""
    (numbers, row, _), name = column.numbers, str(column.name)
    if not _holds_numbers(column):
        cell = f"{table.place(row)}, column {shown(name)}: {shown(column.cell(row))}"
        raise UnclearLayout(f"{cell} is not a number to bin", [_with_bins(layout, name, False)])
    are_conditions = layout.format == "conditions"
    if are_conditions and names is None:
        names = (None,) if layout.missing == "error" and np.isnan(numbers).any() else ()
    if np.ndim(bins):
        cuts = np.asarray(bins, np.float64)
        if cuts.ndim != 1 or np.isnan(cuts).any() or not (cuts[1:] > cuts[:-1]).all():
            raise ValueError(
                f"bins for column {shown(name)} must be a number of bins or a list of "
                f"ascending cut points, not {shown(bins)}"
            )
        return Attribute(column, tuple(cuts[np.isfinite(cuts)].tolist()), names)
    n_bins = check_whole("bins", _DECILES if are_conditions and bins is None else bins, least=2)
    check_size(n_items=n_bins)
    known = numbers[np.isfinite(numbers)].astype(np.float64)
    has_range = len(known) and known.min() < known.max()
    if layout.format != "measurements":
        quantiles = _quantile_cuts(np.sort(known), n_bins, are_conditions) if has_range else ()
        return Attribute(column, quantiles, names)
    if not has_range:
        raise ValueError(f"column {shown(name)} has no range to divide; give cut points")
    cuts = np.unique(np.linspace(known.min(), known.max(), n_bins + 1)[1:-1])
    rounded = cuts.round(3 - int(np.floor(np.log10(np.ptp(known) / n_bins))))  # to 1/1000 of a bin
    labels = labels_of(layout, name, rounded.tolist(), None)
    return Attribute(column, tuple(cuts.tolist()), tuple(labels))


def _quantile_cuts(ordered: Floats, n_bins: int, includes_cut: bool) -> tuple[float, ...]:
    """Return the shortest decimals that part the sorted numbers as their quantiles do.

    `includes_cut` says whether a number that equals a cut point is below it. Each cut point has
    numbers on both sides, so ties make fewer bins, and none is empty.
    """
    ranks = np.linspace(0, len(ordered) - 1, n_bins + 1)[1:-1]
    quantiles = ordered[(np.floor(ranks) if includes_cut else np.ceil(ranks)).astype(np.intp)]
    counts_below = ordered.searchsorted(quantiles, "right" if includes_cut else "left")
    fewest, most = ordered.searchsorted(ordered[0], "right"), ordered.searchsorted(ordered[-1])
    cuts = []
    for n_below in np.unique(counts_below.clip(fewest, most)):
        low, high = ordered[n_below - 1 : n_below + 1].tolist()
        exact = low if includes_cut else high
        short = (round(x, digits) for digits in range(17) for x in (exact, (low + high) / 2))
        cuts.append(next((cut for cut in short if cut == exact or low < cut < high), exact))
    return tuple(cuts)


def _categories(column: TableColumn, layout: Layout, given: Any) -> Any:
    """Return the categories that were given, or else those that the column has."""
    if given is None:
        texts = set(category_texts(column, layout))
        has_gaps = None in texts and layout.format == "conditions" and layout.missing == "error"
        return (*sorted(filter(None, texts)), *([None] if has_gaps else []))
    if not isinstance(given, tuple) and (given != SCORES or layout.format == "conditions"):
        raise TypeError(f"categories must be lists of values, not {shown(given)}")
    return given if given == SCORES else tuple(map(_as_text, given))


def category_texts(column: TableColumn, layout: Layout) -> list[str | None]:
    """Return the text of each distinct cell, by which a file's 7 is a frame's; None if missing."""
    texts = list(map(_as_text, column.encoded.labels()))
    if column.text_kind is not TextKind.UNTYPED:
        return texts
    is_na_missing = layout.format == "conditions" or layout.missing != "error"
    is_na_missing |= "NA" in texts and not column.has_words  # the others are numbers
    return [None if t == "NA" and is_na_missing else t and _WHOLE.sub(r"\1", t) for t in texts]


def _as_text(label: Any) -> str | None:
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return None if label is None else str(label) or None


def are_negated(values: list[str]) -> bool:
    """Return whether categories get != too. Of two, each is the other's negation already."""
    return 2 < len(values) <= _MOST_NEGATED


def labels_of(layout: Layout, name: str, cuts: Any, categories: Any) -> list[str]:
    """Name a column's items. Conditions come in the order: cut points, =, != and "is missing"."""
    if categories == SCORES:
        return [name]
    texts = [repr(cut + 0.0).removesuffix(".0") for cut in cuts or ()]
    values = list(filter(None, categories or ()))
    if layout.format == "conditions":
        labels = [f"{name}{sign}{cut}" for cut in texts for sign in ("<=", ">")]
        labels += [f"{name}={value}" for value in values if cuts is None]
        labels += [f"{name}!={value}" for value in values if cuts is None and are_negated(values)]
        return [*labels, f"{name} is missing"] if None in categories else labels
    if cuts is None:
        return [f"{name}={value}" for value in values]
    if len(values) == len(cuts) + 1:  # the bins' own names
        return values
    inner = (f"{low}<={name}<{high}" for low, high in pairwise(texts))
    return [f"{name}<{texts[0]}", *inner, f"{name}>={texts[-1]}"] if cuts else [f"{name} is known"]


def columns_of_items(layout: Layout) -> dict[str, str]:
    """Return, for each item of a table that was read as conditions, the name of its column."""
    bins, categories = dict(layout.bins), dict(layout.categories)
    return {x: c for c in categories for x in labels_of(layout, c, bins.get(c), categories[c])}
