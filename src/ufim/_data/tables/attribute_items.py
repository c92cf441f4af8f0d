"""Make the items that say something of a column: its category, its bin, or a condition."""

from __future__ import annotations

from collections import Counter
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Floats
from ufim._data.aligned import RowMatcher
from ufim._data.arrays import from_blocks
from ufim._data.csr import group_by_row
from ufim._data.entries import BLOCK_CELLS, SparseEntries
from ufim._data.gaussian import bin_masses
from ufim._data.labels import clean_text, declared, shown
from ufim._data.layout import BY_ROW, Layout, is_plain
from ufim._data.limits import check_size
from ufim._data.relations import Relations
from ufim._data.tables import attributes as kinds
from ufim._data.tables.attributes import SCORES, Attribute
from ufim._data.tables.columns import Columns, Numbers, Table, TextKind
from ufim._data.tables.roles import find_columns
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, Policy
from ufim._data.values import as_probabilities

# Entries: their rows, their items' positions among one column's, and their probabilities or None.
Cells = tuple[NDArray[Any], NDArray[Any], Floats | None]


def from_attributes(table: Table, layout: Layout, columns: Columns, policy: Policy) -> Transactions:
    """Make items of the columns, and complete the layout with their cut points and categories."""
    are_conditions = layout.format == "conditions"
    if are_conditions and (layout.sd or policy.fills_missing):
        raise ValueError(
            'conditions are certain, and "age is missing" is one; leave out sd= and '
            'missing="unknown", or pass format="categorical"'
        )
    for name, count in Counter(str(column.name) for column in columns).items():
        if count > 1:
            raise ValueError(f"two columns are named {shown(name)}; rename or remove one")
    attributes = kinds.attributes_of(table, layout, columns)
    parts = [_ColumnItems(table, layout, attribute) for attribute in attributes]
    labels = declared(chain.from_iterable(part.labels for part in parts))
    starts = [0, *accumulate(len(part.labels) for part in parts)]
    if parts and all(part.sd is not None for part in parts) and not policy.fills_missing:
        # Noisy readings fill most of their bins, so they are taken as a matrix.
        height = BLOCK_CELLS // len(labels) + 1
        spans = (slice(start, start + height) for start in range(0, table.n_rows, height))
        blocks = (np.hstack([part.masses(rows) for part in parts]) for rows in spans)
        found = from_blocks(blocks, table.n_rows, labels, policy)
    else:
        entries = _joined([part.cells() for part in parts], starts, table.n_rows)
        found = Transactions(entries, labels)
    spans_of_groups = zip(parts, pairwise(starts), strict=True)
    groups = tuple(tuple(range(*ends)) for part, ends in spans_of_groups if part.is_group)
    named = [(str(attribute.column.name), attribute) for attribute in attributes]
    layout = layout._replace(
        format="conditions" if are_conditions else "categorical",
        bins=tuple((name, a.cuts) for name, a in named if a.cuts is not None),
        sd=tuple((name, sd if sd is None or is_plain(sd) else BY_ROW) for name, sd in layout.sd),
        categories=tuple((name, a.categories) for name, a in named if a.categories is not None),
    )
    found = found._replace(relations=Relations(groups, are_declared=bool(groups)), layout=layout)
    return found if are_conditions or layout.bins else found.among(tuple(sorted(labels)))


def _refuse_other_spellings(name: str, texts: list[str | None], categories: list[str]) -> None:
    """Raise if a column has a category in disguise, such as "male" for "Male", or 1 for True."""

    def plain(text: str) -> str:
        text = clean_text(text).casefold()
        return {"true": "1", "false": "0"}.get(text, text)

    by_plain = {plain(category): category for category in categories}
    for text in sorted(filter(None, {*texts}.difference(categories))):
        if plain(text) in by_plain:
            raise BadEntry(
                f"column {shown(name)} has {shown(text)} where its categories have "
                f"{shown(by_plain[plain(text)])}; spell the values as the categories are"
            )


class _ColumnItems:
    """One column's labels and entries. Making one checks the cells."""

    def __init__(self, table: Table, layout: Layout, attribute: Attribute) -> None:
        self._table, self._layout = table, layout
        column, cuts, categories, sd = attribute
        self._column, self._cuts, self._categories = column, cuts, categories
        name = str(column.name)
        if cuts is None and categories != SCORES:
            self._values = list(filter(None, categories))
            position: dict[Any, int] = {text: code for code, text in enumerate(self._values)}
            position[None] = -2
            if column.text_kind is TextKind.UNTYPED:
                position.setdefault("NA", -2)
            texts = kinds.category_texts(column, layout)
            codes = [position.get(text, -1) for text in texts]
            if -1 in codes:
                _refuse_other_spellings(name, texts, self._values)
            self._codes = np.array(codes, np.int32)[column.encoded.codes]  # -1 for no category
            self._is_missing = self._codes == -2
            self.labels = [f"{name}={text}" for text in self._values]
        else:
            self._numbers = column.numbers.values.astype(np.float64, copy=False)
            self._is_missing = np.isnan(self._numbers)
            self.labels = [name]
        if layout.format == "conditions":
            self.labels = kinds.condition_labels(name, cuts or (), categories)
        elif layout.missing == "error":
            advice = 'pass missing="absent" for no item, or missing="unknown" for the usual shares'
            self._refuse(self._is_missing, f"the value is missing; fill it in, or {advice}")
        if cuts is not None and layout.format != "conditions":
            self._refuse(np.isinf(self._numbers), "the value is infinite")
            has_names = categories is not None and len(categories) == len(cuts) + 1
            self.labels = list(categories if has_names else kinds.bin_labels(name, cuts))
        needs_sd = cuts is not None and (sd is not None or layout.format == "measurements")
        self.sd = self._deviations(sd) if needs_sd else None
        # Certain categories exclude each other by themselves.
        is_uncertain = layout.missing == "unknown" and self._is_missing.any()
        are_bins = cuts is not None and layout.format != "conditions"
        self.is_group = len(self.labels) > 1 and (are_bins or is_uncertain)

    def _deviations(self, sd: Any) -> Floats:
        if isinstance(sd, str):
            sd = find_columns(self._table, sd, "sd")[0].numbers.values
        elif sd is not None and not is_plain(sd):
            sd = RowMatcher(self._table.n_rows, self._table.make_ids).numbers("sd", sd)
        deviations = np.broadcast_to(np.asarray(sd, np.float64), self._numbers.shape)
        is_valid = np.isfinite(deviations) & (deviations >= 0)
        self._refuse(~is_valid & ~self._is_missing, "sd must be a finite number of at least 0")
        return deviations

    def masses(self, rows: slice) -> Floats:
        """Return the probability of each bin, for these rows of noisy readings."""
        assert self.sd is not None
        masses = bin_masses(self._numbers[rows], self.sd[rows], np.array(self._cuts, np.float64))
        masses[self._is_missing[rows]] = 0
        return masses

    def cells(self) -> Cells:
        """Return the entries. An unknown cell has each item with its mean over the known ones."""
        if self._layout.format == "conditions":
            return self._conditions()
        rows, codes, values = self._known_cells()
        unknown = np.flatnonzero(self._is_missing)
        if self._layout.missing != "unknown" or not len(unknown) or not len(rows):
            return rows, codes, values
        values = np.ones(len(rows)) if values is None else values
        means = np.minimum(np.bincount(codes, values) / (self._table.n_rows - len(unknown)), 1)
        check_size(n_entries=len(unknown) * len(means))
        at, more_codes, more = _nonzero(np.broadcast_to(means, (len(unknown), len(means))))
        return np.append(rows, unknown[at]), np.append(codes, more_codes), np.append(values, more)

    def _known_cells(self) -> Cells:
        if self.sd is not None:
            return _nonzero(self.masses(slice(None)))
        if self._categories == SCORES:
            if self._column.numbers.has_words:
                raise BadEntry(self._table.explain_word(self._column))
            scores = as_probabilities(self._numbers, self._layout.values).astype(np.float64)
            self._refuse(Numbers(scores).are_out_of_range, "the score is not from 0 to 1")
            return _nonzero(np.nan_to_num(scores).clip(0, 1)[:, np.newaxis])
        if self._cuts is None:
            rows = np.flatnonzero(self._codes >= 0)
            return rows, self._codes[rows], None
        rows = np.flatnonzero(~self._is_missing)
        return rows, np.searchsorted(self._cuts, self._numbers[rows], "right"), None

    def _conditions(self) -> Cells:
        """A missing cell meets no condition but "is missing"."""
        if self._cuts is not None:
            numbers = self._numbers
            met = [np.flatnonzero(x) for cut in self._cuts for x in (numbers <= cut, numbers > cut)]
        else:
            order, codes = self._codes.argsort(kind="stable"), range(len(self._values))
            met = np.split(order, self._codes[order].searchsorted(codes))[1:]
            if kinds.are_negated(self._values):
                met += [np.flatnonzero((self._codes != code) & ~self._is_missing) for code in codes]
        if None in self._categories:
            met.append(np.flatnonzero(self._is_missing))
        items = np.arange(len(met), dtype=np.int32).repeat(list(map(len, met)))
        return np.concatenate([NO_CODES, *met], dtype=np.int32), items, None

    def _refuse(self, is_bad: NDArray[np.bool_], cause: str) -> None:
        if is_bad.any():
            place = self._table.place(int(is_bad.argmax()))
            raise BadEntry(f"{place}, column {shown(self._column.name)}: {cause}")


def _nonzero(masses: Floats) -> tuple[NDArray[Any], NDArray[Any], Floats]:
    rows, codes = np.nonzero(masses)
    return rows, codes, masses[rows, codes]


def _joined(cells: list[Cells], starts: list[int], n_rows: int) -> SparseEntries:
    """Join the columns' entries. Each column's first item has its position in `starts`."""
    check_size(n_rows, starts[-1], sum(len(rows) for rows, _, _ in cells))
    rows = np.concatenate([NO_CODES, *(rows for rows, _, _ in cells)], dtype=np.int32)
    shifted = (codes + start for (_, codes, _), start in zip(cells, starts, strict=False))
    codes = np.concatenate([NO_CODES, *shifted], dtype=np.int32)
    if all(values is None for _, _, values in cells):
        values = np.broadcast_to(1.0, len(rows))
    else:
        values = np.concatenate([np.ones(len(r)) if p is None else p for r, _, p in cells])
    return SparseEntries(*group_by_row(rows, codes, values, n_rows))
