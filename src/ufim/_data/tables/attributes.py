"""Make the items that say something of a column: its category, its bin, or a condition.

First each column gets its cut points or its categories, from the options or else from its cells.
They go into the layout, so that new rows get the same items. Then each item gets a vector, as if
the table had been written out wide.
"""

import re
from collections import Counter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.checks import check_whole
from ufim._data.aligned import RowMatcher
from ufim._data.gaussian import bin_masses
from ufim._data.labels import clean_text, shown
from ufim._data.layout import BY_ROW, EVERY, Layout, Reading, UnclearLayout, is_plain
from ufim._data.limits import check_size
from ufim._data.relations import Relations
from ufim._data.tables.cell_parser import MISSING_WORDS
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind
from ufim._data.tables.names import KEYS
from ufim._data.tables.roles import find_columns, settings
from ufim._data.tables.vectors import ItemVector, as_vector, from_vectors
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry

SCORES = "probabilities"  # in place of a column's categories: it is itself one item
USUAL_BINS = 5
_DECILES = 10
_MOST_CATEGORIES = 12  # a column with more different numbers asks for bins
# Of two categories, each is the other's negation. Among very many, job!=x holds nearly always.
_NEGATED = range(3, 101)
_MOST_SLIPS = 0.2  # the share of words that a column of numbers may have by mistake
_WHOLE = re.compile(r"^(-?[0-9]+)\.0+$")  # as integers are saved from a column with a gap
_MISSING, _OTHER, _FIRST = 0, 1, 2  # a cell's code: for no value, for no item, and for the first


class Attribute(NamedTuple):
    """A column, with what decides its items."""

    column: TableColumn
    cuts: tuple[float, ...] | None
    # Its values, with None for "is missing"; or SCORES; or the names of bins, if they are rounded.
    categories: Any
    sd: Any = None


def from_attributes(table: Table, layout: Layout, columns: Columns) -> Transactions:
    """Make items of the columns, and complete the layout with their cut points and categories."""
    are_conditions = layout.format == "conditions"
    if are_conditions and (layout.sd or layout.missing == "unknown"):
        raise ValueError('conditions are certain, so leave out sd= and missing="unknown"')
    named = {str(each.column.name): each for each in attributes_of(table, layout, columns)}
    labels, vectors, groups = list[str](), list[ItemVector](), []
    for name, attribute in named.items():
        start = len(labels)
        labels += _labels(layout, name, attribute.cuts, attribute.categories)
        vectors += _vectors(table, layout, attribute)
        # Certain categories exclude each other by themselves.
        is_uncertain = any(vector.values.dtype != bool for vector in vectors[start:])
        if len(labels) > start + 1 and (attribute.cuts or is_uncertain) and not are_conditions:
            groups.append(tuple(range(start, len(labels))))
    layout = layout._replace(
        format="conditions" if are_conditions else "categorical",
        bins=tuple((name, a.cuts) for name, a in named.items() if a.cuts is not None),
        sd=tuple((name, sd if sd is None or is_plain(sd) else BY_ROW) for name, sd in layout.sd),
        categories=tuple((x, a.categories) for x, a in named.items() if a.categories is not None),
    )
    found = from_vectors(table, labels, vectors, layout)
    found = found._replace(relations=Relations(tuple(groups), are_declared=bool(groups)))
    found = found if are_conditions or layout.bins else found.among(tuple(sorted(labels)))
    return found._replace(layout=layout)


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
        is_open = categories is None and bins is not False and not is_named
        may_be_scores = is_open and layout.format != "conditions" and not column.has_words
        if may_be_scores and (layout.values or column.could_be_scores):
            attributes.append(Attribute(column, None, SCORES))
        elif (is_named and bins is not False) or (is_open and _needs_cuts(column, layout, bins)):
            cuts, names = _cut(table, layout, column, bins, categories)
            attributes.append(Attribute(column, cuts, names, sd))
        else:
            attributes.append(Attribute(column, None, _categories(column, layout, categories)))
    return attributes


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
    bins = layout._replace(bins=(*layout.bins, (name, n_bins))).keywords["bins"]
    meaning = f"numbers go into {n_bins} bins" if n_bins else "each number is a category"
    return Reading(meaning, {"bins": bins})


def has_more_numbers_than(column: TableColumn, count: int) -> bool:
    """Return whether a column is no id, and has over `count` different numbers and few slips."""
    if column.hint in KEYS or column.opening.is_text:
        return False
    has_numbers = _holds_numbers(column) or np.isnan(column.numbers.values).mean() <= _MOST_SLIPS
    parts = (part.numbers.values for part in (column.opening, column))
    return has_numbers and any(len(np.unique(v[v == v])) > count for v in parts)


def _holds_numbers(column: TableColumn) -> bool:
    """Among numbers, a lone mark such as ? or - stands for a missing one."""
    rows = np.flatnonzero(np.isnan(column.numbers.values)) if column.has_words else ()
    return all(str(column.cell(int(row))).strip() in (*MISSING_WORDS, *"?-.") for row in rows)


def _cut(table: Table, layout: Layout, column: TableColumn, bins: Any, names: Any) -> Any:
    """Return a column's cut points, and what stands for its categories.

    Equal widths are for measurements, and quantiles for the rest.
    """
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
            raise ValueError(f"bins of {shown(name)} must be a number, or ascending cut points")
        return tuple(cuts[np.isfinite(cuts)].tolist()), names
    n_bins = check_whole("bins", _DECILES if are_conditions and bins is None else bins, least=2)
    check_size(n_items=n_bins)
    known = numbers[np.isfinite(numbers)].astype(np.float64)
    has_range = len(known) and known.min() < known.max()
    if layout.format != "measurements":
        return _quantile_cuts(np.sort(known), n_bins, are_conditions) if has_range else (), names
    if not has_range:
        raise ValueError(f"column {shown(name)} has no range to divide; give cut points")
    cuts = np.unique(np.linspace(known.min(), known.max(), n_bins + 1)[1:-1])
    rounded = cuts.round(3 - int(np.floor(np.log10(np.ptp(known) / n_bins))))  # to 1/1000 of a bin
    return tuple(cuts.tolist()), tuple(_labels(layout, name, rounded.tolist(), None))


def _quantile_cuts(ordered: NDArray[Any], n_bins: int, includes_cut: bool) -> tuple[float, ...]:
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
        texts = set(_distinct_texts(column, layout))
        has_gaps = None in texts and layout.format == "conditions" and layout.missing == "error"
        return (*sorted(filter(None, texts)), *([None] if has_gaps else []))
    if not isinstance(given, tuple) and (given != SCORES or layout.format == "conditions"):
        raise TypeError(f"categories must be lists of values, not {shown(given)}")
    return given if given == SCORES else tuple(map(_as_text, given))


def _distinct_texts(column: TableColumn, layout: Layout) -> list[str | None]:
    """Return the text of each distinct cell, by which a file's 7 is a frame's; None if missing."""
    texts = list(map(_as_text, column.encoded.labels()))
    if column.text_kind is not TextKind.UNTYPED:
        return texts
    is_na_missing = layout.format == "conditions" or layout.missing != "error"
    is_na_missing |= "NA" in texts and not column.has_words  # the others are numbers
    return [None if t == "NA" and is_na_missing else t and _WHOLE.sub(r"\1", t) for t in texts]


def _as_text(label: Any) -> str | None:
    text = label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
    return None if label is None else text or None


def _labels(layout: Layout, name: str, cuts: Any, categories: Any) -> list[str]:
    """Name a column's items. Conditions come in the order: cut points, =, != and "is missing"."""
    if categories == SCORES:
        return [name]
    texts = [repr(cut + 0.0).removesuffix(".0") for cut in cuts or ()]
    values = list(filter(None, categories or ()))
    labels = [f"{name}={value}" for value in values if cuts is None]
    if layout.format == "conditions":
        labels += [f"{name}!={value}" for value in values if len(labels) in _NEGATED]
        labels += [f"{name}{sign}{cut}" for cut in texts for sign in ("<=", ">")]
        return [*labels, f"{name} is missing"] if None in categories else labels
    if cuts is None or len(values) == len(cuts) + 1:  # then they are the bins' own names
        return labels or values
    inner = (f"{low}<={name}<{high}" for low, high in pairwise(texts))
    return [f"{name}<{texts[0]}", *inner, f"{name}>={texts[-1]}"] if cuts else [f"{name} is known"]


def columns_of_items(layout: Layout) -> dict[str, str]:
    """Return, for each item of a table that was read as conditions, the name of its column."""
    bins, categories = dict(layout.bins), dict(layout.categories)
    return {x: c for c in categories for x in _labels(layout, c, bins.get(c), categories[c])}


def _vectors(table: Table, layout: Layout, attribute: Attribute) -> list[ItemVector]:
    """Return a vector for each of a column's items, in the order of their labels."""
    column, cuts, categories, sd = attribute
    if categories == SCORES:
        return [as_vector(table, layout, column)]
    if cuts is None:
        values = list(filter(None, categories))
        codes, n_items = _category_codes(layout, column, values), len(values)
    else:
        numbers, n_items = column.numbers.values.astype(np.float64, copy=False), len(cuts) + 1
    is_missing = codes == _MISSING if cuts is None else np.isnan(numbers)
    if layout.format == "conditions":  # of which a missing cell meets none but "is missing"
        met = [ItemVector(x) for cut in cuts or () for x in (numbers <= cut, numbers > cut)]
        met += _one_hot(codes, n_items, fills_missing=False) if cuts is None else []
        if cuts is None and n_items in _NEGATED:
            met += [ItemVector((codes != _FIRST + at) & ~is_missing) for at in range(n_items)]
        return [*met, ItemVector(is_missing)] if None in categories else met
    if layout.missing == "error":
        advice = 'pass missing="absent" for no item, or missing="unknown" for the usual shares'
        table.refuse(column, is_missing, f"the value is missing; fill it in, or {advice}")
    if cuts is not None:
        table.refuse(column, np.isinf(numbers), "the value is infinite")
        if sd is not None or layout.format == "measurements":
            masses = bin_masses(numbers, _deviations(table, column, sd), np.array(cuts, np.float64))
            masses[is_missing] = np.nan
            return list(map(ItemVector, masses.T))
        codes = np.where(is_missing, _MISSING, _FIRST + np.searchsorted(cuts, numbers, "right"))
    return _one_hot(codes, n_items, layout.missing == "unknown")


def _one_hot(codes: NDArray[Any], n_items: int, fills_missing: bool) -> list[ItemVector]:
    """Return the rows that have each item's code. A missing cell may count for every item."""
    order = codes.astype(np.min_scalar_type(_FIRST + n_items)).argsort(kind="stable")
    stops = np.bincount(codes, minlength=_FIRST + n_items).cumsum()
    missing, _, *of_items = np.split(order, stops[:-1])
    if not (fills_missing and len(missing)):
        return [ItemVector(np.ones(len(rows), bool), rows) for rows in of_items]
    check_size(n_entries=len(missing) * n_items)
    of_items = [np.append(rows, missing) for rows in of_items]
    return [ItemVector(np.where(codes[rows] == _MISSING, np.nan, 1), rows) for rows in of_items]


def _category_codes(layout: Layout, column: TableColumn, values: list[str]) -> NDArray[Any]:
    """Return each cell's code. Refuse a category in disguise: "male" for "Male", or 1 for True."""
    code_of = {None: _MISSING} | ({"NA": _MISSING} if column.text_kind is TextKind.UNTYPED else {})
    code_of |= {value: code for code, value in enumerate(values, _FIRST)}
    texts = _distinct_texts(column, layout)
    others = {_plain(text): text for text in texts if text and text not in code_of}
    for value in (value for value in values if others and _plain(value) in others):
        found = f"column {shown(column.name)} has {shown(others[_plain(value)])}"
        raise BadEntry(f"{found} where its categories have {shown(value)}; spell them alike")
    return np.array([code_of.get(text, _OTHER) for text in texts], np.intp)[column.encoded.codes]


def _plain(text: str) -> str:
    text = clean_text(text).casefold()
    return {"true": "1", "false": "0"}.get(text, text)


def _deviations(table: Table, column: TableColumn, sd: Any) -> NDArray[Any]:
    """Return each reading's error, from a number, a column's name or a vector."""
    if isinstance(sd, str):
        sd = find_columns(table, sd, "sd")[0].numbers.values
    elif sd is not None and not is_plain(sd):
        sd = RowMatcher(table.n_rows, table.make_ids).numbers("sd", sd)
    deviations = np.broadcast_to(np.asarray(sd, np.float64), table.n_rows)
    is_valid = (np.isfinite(deviations) & (deviations >= 0)) | np.isnan(column.numbers.values)
    table.refuse(column, ~is_valid, "sd must be a finite number of at least 0")
    return deviations
