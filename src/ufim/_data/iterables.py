"""Rows from lists, dicts and generators of transactions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sized
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.arrays import from_matrix
from ufim._data.labels import shown
from ufim._data.objects import Collector, NotAnItem
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy, checked_and_sorted

_PROBABILITY = re.compile(r"0?\.[0-9]+|[01](?:\.0*)?|[0-9.]+e-[0-9]+")
MATRIX_ADVICE = (
    "for a matrix of probabilities pass numpy.array(data) or a data frame; otherwise name items "
    "with strings or integers, alone or in (item, probability) pairs"
)


def from_iterable(data: Iterable[Any], items: Iterable[Any] | None, policy: Policy) -> Transactions:
    """Take transactions one by one, or a matrix that comes as nested lists."""
    if isinstance(data, Mapping):
        ids = partial(np.fromiter, list(data), object)
        return _from_transactions(iter(data.values()), items, policy)._replace(make_ids=ids)
    if not isinstance(data, Sized):
        data = iter(data)
        first = list(islice(data, 1))
        data = chain(first, data)
        if (row := _as_matrix(first)) is not None and row.dtype.kind in "bf" and row.size:
            data = list(data)
    return _from_transactions(data, items, policy)


def _from_transactions(
    data: Iterable[Any], items: Iterable[Any] | None, policy: Policy
) -> Transactions:
    collector = Collector(*_expected_size(data))
    try:
        collector.add_transactions(data)
    except NotAnItem as error:
        doubt = str(error)
    else:
        csr, labels = collector.finish(), collector.labels
        if not collector.has_probabilities and _are_written_fractions(labels):
            raise ValueError(
                f"the items, such as {shown(labels[0])}, are numbers as text; convert them with "
                "float, or give each as an (item, 1) pair if they are names"
            )
        if collector.has_probabilities or not _is_zero_one_matrix(csr[0], labels):
            return checked_and_sorted(csr, labels, policy, items=items)
        doubt = "every row is a run of 0 and 1 of the same length"
    matrix = _as_matrix(data) if isinstance(data, Sized) else None
    if matrix is None:
        raise ValueError(f"{doubt}; {MATRIX_ADVICE}")
    return from_matrix(matrix, items, policy)


def _expected_size(data: Iterable[Any]) -> tuple[int, int]:
    """Estimate rows and entries generously, since room that is never written costs nothing."""
    if not isinstance(data, list | tuple) or not data:
        return 0, 0
    sample = data[:: len(data) // 64 + 1]
    lengths = [len(row) for row in sample if hasattr(row, "__len__")]
    return len(data), min(2 * sum(lengths) * len(data) // len(sample), 1 << 25)


def _is_zero_one_matrix(indptr: NDArray[np.int64], labels: list[Any]) -> bool:
    """Tell [[1, 0, 1], [0, 1, 1]] from baskets, which would not all repeat an item."""
    if not 1 < len(labels) <= 3 or not set(labels) <= {0, 1, None}:
        return False
    lengths = np.diff(indptr)
    return bool((lengths == lengths[0]).all() and (lengths[0] > 2 or None in labels))


def _are_written_fractions(labels: list[Any]) -> bool:
    """Recognise the rows of a csv.reader that were never converted."""
    return all(
        isinstance(label, str) and _PROBABILITY.fullmatch(label) for label in labels
    ) and any("." in label for label in labels)


def _as_matrix(rows: Any) -> NDArray[Any] | None:
    try:
        matrix = np.array(list(rows))
        if matrix.dtype == object and not any(isinstance(cell, str) for cell in matrix.flat):
            matrix = matrix.astype(np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return matrix if matrix.ndim == 2 and matrix.dtype.kind in "biuf" else None
