"""Make transactions from lists, dicts and generators.

Rows are collected as baskets, and the result is then checked: what looks like a matrix is read as
one, and what may be the rows of a long table raises a question.
"""

import re
from collections.abc import Iterable, Mapping, Sized, ValuesView
from operator import length_hint
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ufim._data import tuning
from ufim._data.arrays import from_array
from ufim._data.foreign import as_array
from ufim._data.labels import Items, native, shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.objects import Collector, NotAnItem
from ufim._data.transactions import Transactions
from ufim._data.validation import CsrArrays, as_probabilities, checked

Header = list[Any] | None  # of the rows' columns, if they have any

_PROBABILITY = re.compile(r"0?\.[0-9]+|[01](?:\.0*)?|[0-9.]+e-[0-9]+")
_BINARY_CELLS = {0, 1, None}
_FEWEST_GROUPED_ROWS = 20  # fewer pairs may well be grouped by their first items by chance
_NO_MATRIX = "the rows are not equally long lists of numbers"
_MATRIX_ADVICE = (
    "for a matrix of probabilities pass numpy.array(data) or a data frame; otherwise name items "
    "with strings or integers, alone or in (item, probability) pairs"
)


def from_iterable(
    rows: Iterable[Any], first: Any, names: Header, items: Items, asked: Layout
) -> Transactions:
    """Take baskets, or a matrix that comes as nested lists.

    `first` is the first of the rows.
    """
    # A dict's values are neither a matrix nor a long table.
    is_open = asked.format is None and not isinstance(rows, ValuesView)
    if is_open:
        _refuse_matrices(first)
        _ask_about_triples(first, names)
    has_matrix_options = is_open and (asked.values or asked.transpose)
    if asked.format == "wide" or (has_matrix_options and _starts_matrix(first, "biuf")):
        return from_array(_matrix_or_raise(list(rows), _NO_MATRIX), items, asked)
    if asked.transpose:
        raise ValueError("transpose=True is for a matrix or a table, and these rows are baskets")
    if not isinstance(rows, Sized) and _starts_matrix(first, "bf"):
        rows = list(rows)  # to be read a second time
    second_reading = rows if is_open and isinstance(rows, Sized) else []
    collector = Collector(length_hint(rows), tuning.ENTRIES_PER_BASKET * length_hint(rows))
    try:
        csr, labels = collector.collect(rows), collector.labels
    except NotAnItem as error:
        return from_array(_matrix_or_raise(second_reading, str(error)), items, asked)
    if collector.has_probabilities:
        csr[2][:] = as_probabilities(csr[2], asked.values)
    elif asked.values == "logits":
        raise ValueError('values="logits" needs a number for each item; leave it out')
    elif asked.format is None:
        has_null_row = None in labels and isinstance(rows, list) and any(r is None for r in rows)
        if not has_null_row and not _are_baskets(csr, labels):
            return from_array(_matrix_or_raise(second_reading, _NO_MATRIX), items, asked)
        if is_open:
            _ask_about_pairs(csr, labels, first, names)
    baskets = checked(csr, labels, asked, items=items)
    return baskets._replace(layout=asked._replace(format="baskets"))


def _refuse_matrices(first: Any) -> None:
    """Refuse a list of matrices of scores, unless they are (item, probability) pairs."""
    is_nested = isinstance(first, list) and first and isinstance(first[0], list)
    matrix = as_matrix(first) if is_nested or getattr(first, "ndim", 0) == 2 else None
    if matrix is None or matrix.dtype.kind != "f" or not matrix.size:
        return
    has_whole_items = matrix.shape[1] == 2 and not (matrix[:, 0] % 1).any()
    are_votes = not is_nested and len(matrix) > 1 and (matrix.sum(axis=1) == 1).all()
    if are_votes or not has_whole_items:
        raise ValueError(
            f"the data is a list of matrices, the first of shape {matrix.shape}; if each is one "
            "label's (absent, present), as scikit-learn's multi-output predict_proba gives, pass "
            "numpy.column_stack([numpy.array(p)[:, 1] for p in data]); if each is one output's "
            "classes, numpy.hstack(data); if each is a batch of rows, numpy.vstack(data)"
        )


def _as_long(names: Header, *roles: str) -> Reading:
    """Return the reading in which the rows' cells have these roles in a long table."""
    columns = dict(zip(roles, names or range(len(roles)), strict=True))
    return Reading(f"each row is ({', '.join(roles)})", {"format": "long", **columns})


def pair_readings(names: Header = None) -> list[Reading]:
    """Return the two ways to read rows of two labels."""
    as_baskets = Reading("each row is a basket of two items", {"format": "baskets"})
    return [_as_long(names, "transaction", "item"), as_baskets]


def _ask_about_triples(first: Any, names: Header) -> None:
    """Ask about rows such as (7, "tea", 0.9), which are neither baskets nor a matrix's."""
    if isinstance(first, Mapping | set | str) or not isinstance(first, Sized) or len(first) != 3:
        return
    *labels, score = cells = tuple(map(native, cast(Any, first)))
    are_labels = all(isinstance(label, str | int) for label in labels)
    if are_labels and isinstance(score, float) and 0 <= score <= 1 and set(labels) - {0, 1}:
        reading = _as_long(names, "transaction", "item", "probability")
        raise UnclearLayout(f"the rows, such as {shown(cells)}, are no baskets", [reading])


def _ask_about_pairs(csr: CsrArrays, labels: list[Any], first: Any, names: Header) -> None:
    """Ask about baskets of two that may be (id, item) rows, as a database query gives them."""
    indptr, codes, _ = csr
    if len(indptr) < 3 or isinstance(first, set | frozenset) or (np.diff(indptr) != 2).any():
        return
    ids, items = codes[0::2], codes[1::2]
    id_codes, item_codes = set(np.unique(ids).tolist()), set(np.unique(items).tolist())
    id_types = {type(labels[code]) for code in id_codes} - {type(None)}
    item_types = {type(labels[code]) for code in item_codes} - {type(None)}
    may_be_long: Any = id_types and item_types and id_types.isdisjoint(item_types)
    # Lists are how people write baskets, so only other rows are looked at more closely.
    if not may_be_long and not isinstance(first, list) and len(id_codes) < len(ids):
        n_runs = np.count_nonzero(ids[1:] != ids[:-1]) + 1
        is_grouped = n_runs == len(id_codes) and len(ids) >= _FEWEST_GROUPED_ROWS
        may_be_long = names or is_grouped or id_codes.isdisjoint(item_codes) or (ids == items).any()
    if may_be_long:
        pair = shown((labels[ids[0]], labels[items[0]]))
        raise UnclearLayout(f"every row is a pair, such as {pair}", pair_readings(names))


def collected(baskets: Iterable[Any]) -> tuple[CsrArrays, list[Any]]:
    """Return the unchecked entries of transactions, and the labels that their codes stand for."""
    collector = Collector()
    try:
        return collector.collect(baskets), collector.labels
    except NotAnItem as error:
        raise ValueError(f"{error}; {_MATRIX_ADVICE}") from None


def _matrix_or_raise(rows: Iterable[Any], doubt: str) -> NDArray[Any]:
    if (matrix := as_matrix(rows)) is None:
        raise ValueError(f"{doubt}; {_MATRIX_ADVICE}") from None
    return matrix


def _are_baskets(csr: CsrArrays, labels: list[Any]) -> bool:
    """Tell baskets from a matrix of 0 and 1, or ask.

    Equally long rows of 0 and 1 are a matrix if, as baskets, one would repeat an item.
    """
    are_texts = (isinstance(label, str) and _PROBABILITY.fullmatch(label) for label in labels)
    if all(are_texts) and any("." in label for label in labels):
        raise ValueError(
            f"the items, such as {shown(labels[0])}, are numbers as text; convert them with "
            'float, or pass format="baskets" if they are names'
        )
    indptr, codes, _ = csr
    are_binary = all(label in _BINARY_CELLS for label in labels) and (0 in labels or 1 in labels)
    if not are_binary or np.ptp(np.diff(indptr)):
        return True
    rows = codes.reshape(len(indptr) - 1, -1)
    if None in labels or rows.shape[1] > 2 or (rows[:, 1:] == rows[:, :-1]).any():
        return False
    if (rows == rows[0]).all():
        return True
    as_wide = Reading("each column is an item", {"format": "wide"})
    as_baskets = Reading("0 and 1 are the items", {"format": "baskets"})
    raise UnclearLayout("the rows, of 0 and 1, may be a matrix or baskets", [as_wide, as_baskets])


def _starts_matrix(row: Any, kinds: str) -> bool:
    """Return whether a row holds only numbers, of one of these of NumPy's kinds."""
    matrix = as_matrix([row])
    return matrix is not None and matrix.size > 0 and matrix.dtype.kind in kinds


def as_matrix(rows: Any) -> NDArray[Any] | None:
    """Return rows of numbers as a matrix, and None for others. Missing cells become NaN."""
    try:
        rows = [row.tolist() if hasattr(row, "filled") else row for row in rows]
        matrix = np.array([as_array(row) if hasattr(row, "__array__") else row for row in rows])
        if matrix.dtype == object and not any(isinstance(cell, str) for cell in matrix.flat):
            matrix = matrix.astype(np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return matrix if matrix.ndim == 2 and matrix.dtype.kind in "biuf" else None
