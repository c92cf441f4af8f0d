"""Make the items that say something of a column: its category, its bin, or a condition.

Each item gets a vector, as if the table had been written out wide.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats
from ufim._data.aligned import RowMatcher
from ufim._data.gaussian import bin_masses
from ufim._data.labels import clean_text, shown
from ufim._data.layout import BY_ROW, Layout, is_plain
from ufim._data.limits import check_size
from ufim._data.relations import Relations
from ufim._data.tables import attributes as kinds
from ufim._data.tables.attributes import SCORES, Attribute
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind
from ufim._data.tables.roles import find_columns
from ufim._data.tables.vectors import ItemVector, as_vector, from_vectors
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, Policy

_MISSING, _OTHER, _FIRST = 0, 1, 2  # a cell's code: for no value, for no item, and for the first


def from_attributes(table: Table, layout: Layout, columns: Columns, policy: Policy) -> Transactions:
    """Make items of the columns, and complete the layout with their cut points and categories."""
    are_conditions = layout.format == "conditions"
    if are_conditions and (layout.sd or policy.fills_missing):
        raise ValueError(
            'conditions are certain, and "age is missing" is one; leave out sd= and '
            'missing="unknown", or pass format="categorical"'
        )
    attributes = kinds.attributes_of(table, layout, columns)
    labels: list[str] = []
    vectors, groups = [], []
    for attribute in attributes:
        start, name = len(labels), str(attribute.column.name)
        labels += kinds.labels_of(layout, name, attribute.cuts, attribute.categories)
        vectors += _vectors(table, layout, attribute)
        # Certain categories exclude each other by themselves.
        is_uncertain = any(vector.values.dtype != bool for vector in vectors[start:])
        if len(labels) > start + 1 and (attribute.cuts or is_uncertain) and not are_conditions:
            groups.append(tuple(range(start, len(labels))))
    named = {str(attribute.column.name): attribute for attribute in attributes}.items()
    layout = layout._replace(
        format="conditions" if are_conditions else "categorical",
        bins=tuple((name, a.cuts) for name, a in named if a.cuts is not None),
        sd=tuple((name, sd if sd is None or is_plain(sd) else BY_ROW) for name, sd in layout.sd),
        categories=tuple((name, a.categories) for name, a in named if a.categories is not None),
    )
    found = from_vectors(table, labels, vectors, policy)
    found = found._replace(relations=Relations(tuple(groups), are_declared=bool(groups)))
    found = found if are_conditions or layout.bins else found.among(tuple(sorted(labels)))
    return found._replace(layout=layout)


def _vectors(table: Table, layout: Layout, attribute: Attribute) -> list[ItemVector]:
    """Return a vector for each of a column's items, in the order of their labels."""
    column, cuts, categories, sd = attribute
    if categories == SCORES:
        return [as_vector(table, layout, column)]
    if cuts is None:
        values = list(filter(None, categories))
        codes, n_items = _category_codes(layout, column, values), len(values)
        is_missing = codes == _MISSING
    else:
        numbers, n_items = column.numbers.values.astype(np.float64, copy=False), len(cuts) + 1
        is_missing = np.isnan(numbers)
    if layout.format == "conditions":  # of which a missing cell meets none but "is missing"
        if cuts is None:
            negated = range(_FIRST, _FIRST + n_items) if kinds.are_negated(values) else ()
            met = _one_hot(codes, n_items, fills_missing=False)
            met += [ItemVector((codes != code) & ~is_missing) for code in negated]
        else:
            met = [ItemVector(x) for cut in cuts for x in (numbers <= cut, numbers > cut)]
        return [*met, ItemVector(is_missing)] if None in categories else met
    if layout.missing == "error":
        advice = 'pass missing="absent" for no item, or missing="unknown" for the usual shares'
        _refuse(table, column, is_missing, f"the value is missing; fill it in, or {advice}")
    if cuts is not None:
        _refuse(table, column, np.isinf(numbers), "the value is infinite")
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

    def plain(text: str) -> str:
        text = clean_text(text).casefold()
        return {"true": "1", "false": "0"}.get(text, text)

    code_of: dict[Any, int] = {None: _MISSING}
    if column.text_kind is TextKind.UNTYPED:
        code_of["NA"] = _MISSING
    code_of |= {value: code for code, value in enumerate(values, _FIRST)}
    texts = kinds.category_texts(column, layout)
    others = [str(text) for text in texts if text not in code_of]
    by_plain = {plain(value): value for value in values if others}
    for text in others:
        if plain(text) in by_plain:
            raise BadEntry(
                f"column {shown(column.name)} has {shown(text)} where its categories have "
                f"{shown(by_plain[plain(text)])}; spell the values as the categories are"
            )
    return np.array([code_of.get(text, _OTHER) for text in texts], np.intp)[column.encoded.codes]


def _deviations(table: Table, column: TableColumn, sd: Any) -> Floats:
    """Return each reading's error, from a number, a column's name or a vector."""
    if isinstance(sd, str):
        sd = find_columns(table, sd, "sd")[0].numbers.values
    elif sd is not None and not is_plain(sd):
        sd = RowMatcher(table.n_rows, table.make_ids).numbers("sd", sd)
    deviations = np.broadcast_to(np.asarray(sd, np.float64), table.n_rows)
    is_valid = (np.isfinite(deviations) & (deviations >= 0)) | np.isnan(column.numbers.values)
    _refuse(table, column, ~is_valid, "sd must be a finite number of at least 0")
    return deviations


def _refuse(table: Table, column: TableColumn, is_bad: NDArray[np.bool_], cause: str) -> None:
    if is_bad.any():
        raise BadEntry(f"{table.place(int(is_bad.argmax()))}, column {shown(column.name)}: {cause}")
