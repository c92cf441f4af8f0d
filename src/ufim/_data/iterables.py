"""Transactions from lists, dicts and generators."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sized
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.arrays import from_matrix
from ufim._data.labels import as_ids, shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.objects import Collector, NotAnItem
from ufim._data.transactions import Transactions
from ufim._data.validation import CsrArrays, Policy, checked_and_sorted

_PROBABILITY = re.compile(r"0?\.[0-9]+|[01](?:\.0*)?|[0-9.]+e-[0-9]+")
_MATRIX_ADVICE = (
    "for a matrix of probabilities pass numpy.array(data) or a data frame; otherwise name items "
    "with strings or integers, alone or in (item, probability) pairs"
)


def from_iterable(
    data: Iterable[Any], items: Iterable[Any] | None, format: str | None, policy: Policy
) -> Transactions:
    """Take transactions one by one, or a matrix that comes as nested lists."""
    if isinstance(data, Mapping):
        transactions = _from_rows(iter(data.values()), items, format, policy)
        return transactions._replace(make_ids=partial(np.asarray, as_ids(list(data))))
    if not isinstance(data, Sized):
        data = iter(data)
        first = list(islice(data, 1))
        data = chain(first, data)
        row = _as_matrix(first)
        if format == "wide" or (row is not None and row.size and row.dtype.kind in "bf"):
            data = list(data)
    return _from_rows(data, items, format, policy)


def collected(baskets: Iterable[Any]) -> tuple[CsrArrays, list[Any]]:
    """Return the unchecked entries of transactions, and the labels that their codes stand for."""
    collector = Collector(*_expected_size(baskets))
    try:
        collector.add_transactions(baskets)
    except NotAnItem as error:
        raise ValueError(f"{error}; {_MATRIX_ADVICE}") from None
    return collector.finish(), collector.labels


def _from_rows(
    data: Iterable[Any], items: Iterable[Any] | None, format: str | None, policy: Policy
) -> Transactions:
    doubt = "the rows are not equally long lists of numbers"
    collector = Collector(*_expected_size(data))
    try:
        collector.add_transactions(() if format == "wide" else data)
    except NotAnItem as error:
        doubt = str(error)
    else:
        csr, labels = collector.finish(), collector.labels
        is_plain = format == "baskets" or collector.has_probabilities
        is_plain |= isinstance(data, list) and None in labels and any(row is None for row in data)
        if format != "wide" and (is_plain or _are_baskets(csr, labels)):
            baskets = checked_and_sorted(csr, labels, policy, items=items)
            return baskets._replace(layout=Layout("baskets"))
    matrix = _as_matrix(data) if isinstance(data, Sized) and format != "baskets" else None
    if matrix is None:
        raise ValueError(f"{doubt}; {_MATRIX_ADVICE}")
    return from_matrix(matrix, items, policy)._replace(layout=Layout("wide"))


def _expected_size(data: Iterable[Any]) -> tuple[int, int]:
    """Estimate rows and entries generously, since room that is never written costs nothing."""
    if not isinstance(data, list | tuple) or not data:
        return 0, 0
    sample = data[:: len(data) // 64 + 1]
    lengths = [len(row) for row in sample if isinstance(row, list | tuple | dict | set)]
    return len(data), min(2 * sum(lengths) * len(data) // len(sample), 1 << 25)


def _are_baskets(csr: CsrArrays, labels: list[Any]) -> bool:
    """Equally long rows of 0 and 1 are a matrix if, as baskets, one would repeat an item."""
    are_texts = (isinstance(label, str) and _PROBABILITY.fullmatch(label) for label in labels)
    if all(are_texts) and any("." in label for label in labels):
        raise ValueError(
            f"the items, such as {shown(labels[0])}, are numbers as text; convert them with "
            'float, or pass format="baskets" if they are names'
        )
    lengths = np.diff(csr[0])
    if len(labels) > 3 or not {0, 1, None} >= set(labels) > set() or np.ptp(lengths):
        return True
    rows = csr[1].reshape(len(lengths), -1)
    if None in labels and len(set(labels)) > 1:
        return False
    if rows.shape[1] > 2 or (rows[:, 1:] == rows[:, :-1]).any():
        return None in labels
    if (rows == rows[0]).all():
        return True
    raise UnclearLayout(
        "the rows, of 0 and 1, may be a matrix or lists of items",
        [
            Reading("each column is an item", {"format": "wide"}),
            Reading("0 and 1 are the items", {"format": "baskets"}),
        ],
    )


def _as_matrix(rows: Any) -> NDArray[Any] | None:
    """Masked cells, like None, become NaN."""
    try:
        rows = [row.tolist() if hasattr(row, "filled") else row for row in rows]
        matrix = np.array(rows)
        if matrix.dtype == object and not any(isinstance(cell, str) for cell in matrix.flat):
            matrix = matrix.astype(np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return matrix if matrix.ndim == 2 and matrix.dtype.kind in "biuf" else None
