"""Items that say something of a column: its category, its bin, or a condition that it meets.

These are the formats "categorical" and "conditions". Each column becomes an `_Attribute`, which
finds the cut points or categories that the options leave open. They go into the layout, so that
new rows get the same items.
"""

from __future__ import annotations

import re
from collections import Counter
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.checks import check_whole
from ufim._base.ragged import NO_CODES, Floats
from ufim._data.aligned import RowMatcher
from ufim._data.arrays import from_blocks
from ufim._data.csr import group_by_row
from ufim._data.entries import BLOCK_CELLS, SparseEntries
from ufim._data.gaussian import bin_masses
from ufim._data.labels import declared, listed, shown
from ufim._data.layout import EVERY, Layout, Reading, UnclearLayout, is_plain
from ufim._data.limits import check_size
from ufim._data.relations import Relations
from ufim._data.tables.cell_parser import MISSING_WORDS
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind, cached
from ufim._data.tables.names import KEYS
from ufim._data.tables.roles import find_column, find_columns
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, Policy, explain_entry
from ufim._data.values import as_probabilities, with_means

SCORES = "probabilities"  # in `categories`: the column is itself an item
MOST_CATEGORIES = 12  # a column with more different numbers asks for bins
USUAL_BINS = 5
_DECILES = 10
_MOST_SLIPS = 0.2  # the share of words that a column of numbers may have by mistake
_WHOLE = re.compile(r"^(-?[0-9]+)\.0+$")  # as integers are saved from a column with a gap
_MOST_NEGATED = 100  # among more categories, job!=x would hold in nearly every row

# Entries: their rows, their items' positions among one column's, and their probabilities or 1.
Cells = tuple[NDArray[Any], NDArray[Any], Floats | None]


def from_attributes(table: Table, layout: Layout, columns: Columns, policy: Policy) -> Transactions:
    """Make items of the columns, and complete the layout with their cut points and categories."""
    if layout.format == "conditions" and (layout.sd or policy.fills_missing):
        raise ValueError(
            'conditions are certain, and "age is missing" is one; leave out sd= and '
            'missing="unknown", or pass format="categorical"'
        )
    for name, count in Counter(str(column.name) for column in columns).items():
        if count > 1:
            raise ValueError(f"two columns are named {shown(name)}; rename or remove one")
    given = [settings(table, layout, option) for option in ("bins", "sd", "categories")]
    attributes = [
        _Attribute(table, column, layout, *(by.get(column, by.get(None)) for by in given))
        for column in columns
    ]
    labels = declared(label for attribute in attributes for label in attribute.labels)
    starts = [0, *accumulate(len(attribute.labels) for attribute in attributes)]
    if attributes and all(attribute.deviations is not None for attribute in attributes):
        transactions = _from_masses(attributes, table.n_rows, labels, policy)
    else:
        cells = [attribute.cells() for attribute in attributes]
        transactions = Transactions(_entries(cells, starts, table.n_rows), labels)
    groups = tuple(
        tuple(range(*ends))
        for attribute, ends in zip(attributes, pairwise(starts), strict=True)
        if attribute.is_exclusive and len(attribute.labels) > 1
    )
    found = layout._replace(
        format="conditions" if layout.format == "conditions" else "categorical",
        bins=tuple((a.name, tuple(a.cuts.tolist())) for a in attributes if a.cuts is not None),
        sd=tuple((name, sd) for name, sd in layout.sd if is_plain(sd)),
        categories=tuple((a.name, a.categories) for a in attributes if a.categories is not None),
    )
    transactions = transactions._replace(relations=Relations(groups, are_declared=bool(groups)))
    if found.format == "categorical" and not found.bins:
        transactions = transactions.among(tuple(sorted(labels)))
    return transactions._replace(layout=found)


def fixed_kinds(opening: Table, layout: Layout, columns: Columns) -> Layout:
    """Settle, from a table's first rows, what each column is in all of its partitions.

    Categories may be gathered partition by partition. Cut points and conditions cannot be.
    """
    bins, categories = (settings(opening, layout, option) for option in ("bins", "categories"))
    found = from_attributes(opening, layout, columns, Policy(layout.missing)).layout
    assert found is not None
    cuts, kinds = dict(found.bins), dict(found.categories)
    fixed_bins, fixed_categories = {}, {}
    for column in columns:
        name, given = str(column.name), bins.get(column, bins.get(None))
        has_categories = column in categories or None in categories
        lacks_cuts = name in cuts and (given is None or is_plain(given.value))
        if lacks_cuts or (layout.format == "conditions" and not has_categories):
            raise ValueError(
                f"the items of {shown(name)} depend on all the rows; for partitions, give the "
                "options that a sample finds: `**ufim.Database(sample, ...).layout.options`"
            )
        if kinds.get(name) != SCORES:
            fixed_bins[name] = cuts.get(name, False)
        if kinds.get(name) == SCORES or (has_categories and name in kinds):
            fixed_categories[name] = kinds[name]
    return layout._replace(bins=(*fixed_bins.items(),), categories=(*fixed_categories.items(),))


def columns_of_items(layout: Layout) -> dict[str, str]:
    """Return, for each item of a table that was read as conditions, the name of its column."""
    bins, categories = dict(layout.bins), dict(layout.categories)
    return {
        label: str(name)
        for name in bins | categories
        for label in _condition_labels(str(name), bins.get(name, ()), categories.get(name, ()))
    }


def holds_scores(column: TableColumn) -> bool:
    """Whether a column beside categories is itself an item."""
    return column.holds_probabilities and column.has_fractions


def has_more_numbers_than(column: TableColumn, count: int) -> bool:
    """Return whether a column holds numbers, but for a slip, and over `count` different ones."""
    if column.opening.is_text:
        return False
    has_numbers = _holds_numbers(column) or np.isnan(column.numbers.values).mean() <= _MOST_SLIPS
    parts = (part.numbers.values for part in dict.fromkeys((column.opening, column)))
    return has_numbers and any(len(np.unique(v[v == v])) > count for v in parts)


def _holds_numbers(column: TableColumn) -> bool:
    """Among numbers, a lone mark such as ? or - stands for a missing one."""
    if not column.numbers.has_words:
        return True
    if column.is_text:
        return False
    rows = np.flatnonzero(np.isnan(column.numbers.values)).tolist()
    words = {str(column.cell(row)).strip() for row in rows}
    return words <= {*MISSING_WORDS, "?", "-", "."}


class _Setting(NamedTuple):
    """The value of `bins`, `sd` or `categories`, and whether it was given for this very column."""

    value: Any
    is_named: bool


def settings(table: Table, layout: Layout, option: str) -> dict[TableColumn | None, _Setting]:
    """Return an option's value for each column that it names, and under None for all others."""
    by_name = {str(column.name): column for column in table.all_columns}
    found: dict[TableColumn | None, _Setting] = {}
    for name, value in getattr(layout, option):
        if name == EVERY:
            found[None] = _Setting(value, is_named=False)
        elif name in by_name:
            found[by_name[name]] = _Setting(value, is_named=True)
        else:  # a pattern gives way to a name
            found = dict.fromkeys(find_columns(table, name, option), _Setting(value, True)) | found
    return found


class _Attribute:
    """One column's items.

    With `cuts`, its numbers are binned or compared. Otherwise it has `categories`, in which None
    stands for a missing cell; or `categories` is SCORES, and the column is one uncertain item.
    """

    def __init__(
        self,
        table: Table,
        column: TableColumn,
        layout: Layout,
        bins: _Setting | None,
        sd: _Setting | None,
        categories: _Setting | None,
    ) -> None:
        self._table, self._column, self._layout = table, column, layout
        self._are_conditions = layout.format == "conditions"
        self.name = str(column.name)
        self.cuts: Floats | None = None
        self.deviations: Floats | None = None
        self.categories: Any = None if categories is None else categories.value
        if self._is_cut(bins, sd):
            self._cut(bins, sd)
        elif self._is_scores(bins):
            self.categories, self.labels = SCORES, [self.name]
            self._is_missing = np.isnan(column.numbers.values)
        else:
            self._categorize()
        if self._are_conditions:
            cuts = () if self.cuts is None else self.cuts.tolist()
            self.labels = _condition_labels(self.name, cuts, self.categories or ())
        self._check_missing("value")

    def _check_missing(self, what: str) -> None:
        if self._layout.missing == "error" and not self._are_conditions:
            advice = 'pass missing="absent" for no item, or missing="unknown" for the usual shares'
            self._refuse(self._is_missing, f"the {what} is missing; fill it in, or {advice}")

    @property
    def is_exclusive(self) -> bool:
        """Whether the items must be declared a group. Certain categories need none."""
        is_uncertain = self._layout.missing == "unknown" and self._is_missing.any()
        return not self._are_conditions and bool(self.cuts is not None or is_uncertain)

    def _is_cut(self, bins: _Setting | None, sd: _Setting | None) -> bool:
        column = self._column
        if bins is not None and bins.value is False:
            return False
        if self._layout.format == "measurements" or any(s and s.is_named for s in (bins, sd)):
            return True
        if self.categories is not None or column.hint in KEYS:
            return False
        if self._are_conditions:
            return has_more_numbers_than(column, 2)
        if self._layout.values or holds_scores(column):
            return False
        if bins is not None:
            return has_more_numbers_than(column, bins.value if is_plain(bins.value) else 2)
        if has_more_numbers_than(column, MOST_CATEGORIES):
            binned, as_they_are = (self._with_bins(value) for value in (USUAL_BINS, False))
            raise UnclearLayout(
                f"column {shown(self.name)} has over {MOST_CATEGORIES} different numbers",
                [
                    Reading(f"numbers go into {USUAL_BINS} bins", binned),
                    Reading("each number is a category", as_they_are),
                ],
            )
        return False

    def _with_bins(self, value: Any, is_for_all: bool = True) -> dict[str, Any]:
        """Return the option `bins` as it was given, with this value added for the column."""
        if is_for_all and not self._layout.bins:
            return {"bins": value}
        given = self._layout.keywords.get("bins", {})
        return {"bins": (given if isinstance(given, dict) else {EVERY: given}) | {self.name: value}}

    def _is_scores(self, bins: _Setting | None) -> bool:
        if self._are_conditions or self.categories is not None:
            return not self._are_conditions and self.categories == SCORES
        if bins is not None and bins.value is False:
            return False
        if self._layout.values:
            return not self._column.numbers.has_words
        return holds_scores(self._column)

    def _cut(self, bins: _Setting | None, sd: _Setting | None) -> None:
        column = self._column
        if not _holds_numbers(column):
            row = column.numbers.first_word
            raise UnclearLayout(
                f"{self._place(row)}: {shown(column.cell(row))} is not a number to bin",
                [Reading(f"{shown(self.name)} has categories", self._with_bins(False, False))],
            )
        self._numbers = numbers = column.numbers.values.astype(np.float64, copy=False)
        self._is_missing = np.isnan(numbers)
        self._check_missing("reading")
        self._refuse(np.isinf(numbers), "the reading is infinite")
        if bins is None and not self._are_conditions:
            raise ValueError(f"column {shown(self.name)} has sd= but no bins=; give both")
        given = _DECILES if bins is None else bins.value
        if np.ndim(given):
            self.cuts = shown_cuts = _checked_cuts(given, self.name)
        else:
            n_bins, known = check_whole("bins", given, least=2), numbers[~self._is_missing]
            check_size(n_items=n_bins)
            if self._layout.format == "measurements":
                self.cuts, shown_cuts = _even_cuts(known, n_bins, self.name)
            else:
                self.cuts = shown_cuts = _quantile_cuts(known, n_bins, self._are_conditions)
        if self._are_conditions:
            if self.categories is None:
                self.categories = (None,) if self._has_missing_condition() else ()
            return
        self.labels = _bin_labels(self.name, self.cuts.tolist())
        if self.categories is not None and len(self.categories) == len(self.labels):
            self.labels = list(self.categories)
        elif not np.array_equal(shown_cuts, self.cuts):  # so new rows need the names as well
            self.labels = _bin_labels(self.name, shown_cuts.tolist())
            self.categories = tuple(self.labels)
        if sd is not None:
            self._set_deviations(sd.value)
        elif self._layout.format == "measurements":
            raise ValueError(f"sd has {listed([*dict(self._layout.sd)])}, but not {self.name!r}")

    def _set_deviations(self, sd: Any) -> None:
        if isinstance(sd, str):
            sd = find_column(self._table, sd, "sd").numbers.values
        elif not is_plain(sd):
            sd = RowMatcher(self._table.n_rows, self._table.make_ids).numbers("sd", sd)
        self.deviations = np.broadcast_to(np.asarray(sd, np.float64), self._numbers.shape)
        is_valid = np.isfinite(self.deviations) & (self.deviations >= 0)
        self._refuse(~is_valid & ~self._is_missing, "sd must be a finite number of at least 0")

    def _categorize(self) -> None:
        """Match values by their text, so that a file's 7 is a frame's, and JSON can store them."""
        encoded = self._column.encoded
        texts = list(map(_as_text, encoded.labels()))
        if self._column.text_kind is TextKind.UNTYPED and not self._column.opening.is_text:
            texts = [text and _WHOLE.sub(r"\1", text) for text in texts]
        has_na = self._are_conditions or self._layout.missing != "error"
        if has_na and self._column.text_kind is TextKind.UNTYPED:
            texts = [None if text == "NA" else text for text in texts]
        self._is_missing = np.array([text is None for text in texts], bool)[encoded.codes]
        if self.categories is None:
            self.categories = tuple(sorted({text for text in texts if text is not None}))
            self.categories += (None,) if self._has_missing_condition() else ()
        elif not isinstance(self.categories, tuple):
            raise TypeError(f"categories must be lists of values, not {shown(self.categories)}")
        self.categories = tuple(map(_as_text, self.categories))
        known = [text for text in self.categories if text is not None]
        position = dict(zip(known, range(len(known)), strict=True))
        self._codes = np.array([position.get(text, -1) for text in texts], np.int32)[encoded.codes]
        self.labels = [f"{self.name}={text}" for text in known]

    def _has_missing_condition(self) -> bool:
        return self._are_conditions and self._layout.missing == "error" and self._is_missing.any()

    def cells(self) -> Cells:
        """Return the column's entries."""
        if self._are_conditions:
            return self._conditions()
        if self.deviations is not None:
            return _nonzero(self.masses(slice(None)))
        if self.categories == SCORES:
            return _nonzero(self._scores()[:, np.newaxis])
        if self.cuts is None:
            codes = self._codes
        else:
            codes = np.where(self._is_missing, -1, self.cuts.searchsorted(self._numbers, "right"))
        rows = np.flatnonzero(codes >= 0)
        if self._layout.missing != "unknown" or not self._is_missing.any():
            return rows, codes[rows], None
        unknown = np.flatnonzero(self._is_missing)
        shares = np.bincount(codes[rows]) / max(len(codes) - len(unknown), 1)
        check_size(n_entries=len(unknown) * len(shares))
        at, items, values = _nonzero(np.broadcast_to(shares, (len(unknown), len(shares))))
        ones = np.ones(len(rows))
        return np.append(rows, unknown[at]), np.append(codes[rows], items), np.append(ones, values)

    def masses(self, rows: slice) -> Floats:
        """Return the probability of each bin, for these rows of noisy readings."""
        assert self.deviations is not None and self.cuts is not None
        masses = bin_masses(self._numbers[rows], self.deviations[rows], self.cuts)
        if self._is_missing[rows].any():
            masses[self._is_missing[rows]] = self._missing_masses
        return masses

    @cached
    def _missing_masses(self) -> Any:
        assert self.deviations is not None and self.cuts is not None
        is_known = ~self._is_missing
        if self._layout.missing != "unknown" or not is_known.any():
            return 0
        known = bin_masses(self._numbers[is_known], self.deviations[is_known], self.cuts)
        return known.mean(axis=0)

    def _scores(self) -> Floats:
        column = self._column
        if column.numbers.has_words:
            raise BadEntry(self._table.explain_word(column))
        scores = as_probabilities(column.numbers.values, self._layout.values).astype(np.float64)
        for row in np.flatnonzero((scores < 0) | (scores > 1))[:1]:
            raise BadEntry(explain_entry(self._table.place(row), self.name, float(scores[row])))
        return with_means(scores) if self._layout.missing == "unknown" else np.nan_to_num(scores)

    def _conditions(self) -> Cells:
        """A missing cell meets no condition but "is missing"."""
        if self.cuts is not None:
            numbers, cuts = self._numbers, self.cuts
            parts = [np.flatnonzero(met) for cut in cuts for met in (numbers <= cut, numbers > cut)]
        else:
            n_values = len(self.categories) - (None in self.categories)
            order = self._codes.argsort(kind="stable")
            parts = np.split(order, self._codes[order].searchsorted(np.arange(n_values)))[1:]
            if _are_negated(n_values):
                is_known = ~self._is_missing
                parts += [np.flatnonzero((self._codes != at) & is_known) for at in range(n_values)]
        if None in (self.categories or ()):
            parts.append(np.flatnonzero(self._is_missing))
        codes = np.arange(len(parts), dtype=np.int32).repeat(list(map(len, parts)))
        return np.concatenate([NO_CODES, *parts], dtype=np.int32), codes, None

    def _place(self, row: int) -> str:
        return f"{self._table.place(row)}, column {shown(self._column.name)}"

    def _refuse(self, is_bad: NDArray[np.bool_], cause: str) -> None:
        if is_bad.any():
            raise BadEntry(f"{self._place(int(is_bad.argmax()))}: {cause}")


def _as_text(label: Any) -> str | None:
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return None if label is None else str(label)


def _nonzero(masses: Floats) -> tuple[NDArray[Any], NDArray[Any], Floats]:
    rows, codes = np.nonzero(masses)
    return rows, codes, masses[rows, codes]


def _entries(cells: list[Cells], starts: list[int], n_rows: int) -> SparseEntries:
    check_size(n_rows, starts[-1], sum(len(rows) for rows, _, _ in cells))
    rows = np.concatenate([NO_CODES, *(rows for rows, _, _ in cells)], dtype=np.int32)
    shifted = (codes + start for (_, codes, _), start in zip(cells, starts, strict=False))
    codes = np.concatenate([NO_CODES, *shifted], dtype=np.int32)
    if all(values is None for _, _, values in cells):
        values = np.broadcast_to(1.0, len(rows))
    else:
        values = np.concatenate([np.ones(len(r)) if p is None else p for r, _, p in cells])
    return SparseEntries(*group_by_row(rows, codes, values, n_rows))


def _from_masses(
    attributes: list[_Attribute], n_rows: int, labels: tuple[Any, ...], policy: Policy
) -> Transactions:
    """Noisy readings fill most of their bins, so they are taken as a matrix."""
    height = BLOCK_CELLS // len(labels) + 1
    blocks = (
        np.hstack([attribute.masses(slice(start, start + height)) for attribute in attributes])
        for start in range(0, n_rows, height)
    )
    return from_blocks(blocks, n_rows, labels, policy)


def _checked_cuts(given: Any, name: str) -> Floats:
    cuts = np.asarray(given, np.float64)
    if cuts.ndim != 1 or np.isnan(cuts).any() or not (cuts[1:] > cuts[:-1]).all():
        raise ValueError(
            f"bins for column {shown(name)} must be a number of bins or a list of "
            f"ascending cut points, not {shown(given)}"
        )
    return cuts[np.isfinite(cuts)]


def _even_cuts(known: Floats, n_bins: int, name: str) -> tuple[Floats, Floats]:
    """Return cut points at equal distances, and the same to a thousandth of a bin, for names."""
    if not len(known) or known.min() == known.max():
        raise ValueError(f"column {shown(name)} has no range to divide; give cut points as bins")
    cuts = np.unique(np.linspace(known.min(), known.max(), n_bins + 1)[1:-1])
    return cuts, cuts.round(3 - int(np.floor(np.log10(np.ptp(known) / n_bins))))


def _quantile_cuts(known: Floats, n_bins: int, includes_cut: bool) -> Floats:
    """Return the shortest decimals that part the numbers as their quantiles do.

    `includes_cut` says whether a number that equals a cut point is below it. Each cut point has
    numbers on both sides, so ties make fewer bins, and none is empty.
    """
    ordered = np.sort(known)
    if not len(ordered) or ordered[0] == ordered[-1]:
        return np.empty(0)
    side: Any = "right" if includes_cut else "left"
    ranks = np.linspace(0, len(ordered) - 1, n_bins + 1)[1:-1]
    quantiles = ordered[(np.floor(ranks) if includes_cut else np.ceil(ranks)).astype(np.intp)]
    fewest, most = ordered.searchsorted(ordered[0], "right"), ordered.searchsorted(ordered[-1])
    cuts = []
    for n_below in np.unique(ordered.searchsorted(quantiles, side).clip(fewest, most)):
        low, high = ordered[n_below - 1 : n_below + 1].tolist()
        exact = low if includes_cut else high
        short = (
            round(point, digits) for digits in range(17) for point in (exact, (low + high) / 2)
        )
        cuts.append(next((cut for cut in short if cut == exact or low < cut < high), exact))
    return np.array(cuts)


def _spelled(cuts: Any) -> list[str]:
    return [repr(cut + 0.0).removesuffix(".0") for cut in cuts]


def _bin_labels(name: str, cuts: list[float]) -> list[str]:
    texts = _spelled(cuts)
    if not texts:
        return [f"{name} is known"]
    inner = (f"{low}<={name}<{high}" for low, high in pairwise(texts))
    return [f"{name}<{texts[0]}", *inner, f"{name}>={texts[-1]}"]


def _are_negated(n_values: int) -> bool:
    """Of two categories, each is the other's negation already."""
    return 2 < n_values <= _MOST_NEGATED


def _condition_labels(name: str, cuts: Any, categories: Any) -> list[str]:
    """Name a column's conditions, in the order in which `_Attribute` makes them."""
    values = [value for value in categories if value is not None]
    labels = [f"{name}{sign}{cut}" for cut in _spelled(cuts) for sign in ("<=", ">")]
    labels += [f"{name}={value}" for value in values]
    if _are_negated(len(values)):
        labels += [f"{name}!={value}" for value in values]
    if None in categories:
        labels.append(f"{name} is missing")
    return labels
