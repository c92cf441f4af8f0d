"""Turn a source's numbers into checked probabilities, as every kind of input must end by doing."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data import limits
from ufim._data.csr import ROUNDING, tidy
from ufim._data.entries import DenseEntries, SparseEntries
from ufim._data.labels import ItemLabels, Items, arrange, shown
from ufim._data.layout import Layout
from ufim._data.transactions import Transactions

CsrArrays = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]

# What messages call an entry's place, from its row and its position among the row's entries.
PlaceOf = Callable[[int, int], str]
ROW_NUMBER: PlaceOf = "row {}".format

# Read as unsigned integers, the numbers from 0 to 1 come before all others of their type.
_BITS_OF_ONE = {
    dtype: np.ones(1, dtype).view(f"u{dtype.itemsize}")[0] for dtype in map(np.dtype, "bBhHiIqQefd")
}


class BadEntry(ValueError):
    """A value in the data is out of range, missing or repeated."""


def as_probabilities(numbers: NDArray[Any], values: str | None) -> NDArray[Any]:
    """Apply the option `values`, without writing to the numbers. NaN stays NaN."""
    if values == "presence":
        if numbers.min(initial=0) >= 0:
            return numbers > 0
        return np.where(numbers > 0, 1.0, numbers)  # the checks then name a negative or missing one
    if values == "logits":
        odds = np.negative(numbers, dtype=np.result_type(numbers, np.float32))
        with np.errstate(over="ignore"):
            np.exp(odds, out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)
    return numbers


def are_probabilities(values: NDArray[Any]) -> bool:
    """Check in one pass over their bits that all values are from 0 to 1. -0.0 and NaN fail."""
    if (one := _BITS_OF_ONE.get(values.dtype)) is None:
        return values.dtype.kind == "b"
    return bool(values.view(one.dtype).max(initial=0) <= one)


def explain_entry(place: str, label: Any, value: float, advises: bool = True) -> str:
    """Give the place, the cause and the remedy. A valid probability is at fault as a repeat."""
    if label is None:
        return f'{place}: an item is missing; fill it in, or pass missing="absent" to skip it'
    if 0 <= value <= 1:
        cause = (
            'it occurs twice in one transaction; pass duplicates="max" to keep the higher '
            'probability, or duplicates="noisy_or" to combine independent sightings'
        )
    elif math.isnan(value):
        cause = (
            "the probability is missing (empty or NaN); fill it in, or pass "
            'missing="absent" to read it as 0, or missing="unknown" to give it the item\'s mean'
        )
    else:
        cause = f"{value!r} is not a probability from 0 to 1"
        if advises:
            cause += (
                '; divide percentages by 100, or pass values="presence" for quantities, or '
                'values="logits" for logits'
            )
    return f"{place}, item {shown(label)}: {cause}"


def checked(
    csr: CsrArrays,
    labels: Sequence[Any],
    asked: Layout,
    place: PlaceOf = ROW_NUMBER,
    items: Items = None,
) -> Transactions:
    """Check and compact arrays that we own, whose indices are positions in `labels`.

    The items are the labels, sorted, unless they are given.
    """
    indptr, indices, data = csr
    items, recode = arrange(labels, items)
    if asked.missing == "unknown":
        _fill_with_means(csr, recode)
    if fault := tidy(csr, recode, len(items), asked.missing == "absent", str(asked.duplicates)):
        row, position, code, value = fault
        raise BadEntry(explain_entry(place(row, position), labels[code], value))
    n_entries = int(indptr[-1])
    limits.check_size(len(indptr) - 1, len(items), n_entries)
    indices, data = indices[:n_entries], data[:n_entries]
    if 2 * n_entries < len(csr[1]):  # views would keep alive much that is unused
        indices, data = indices.copy(), data.copy()
    return Transactions(SparseEntries(indptr, indices, data), items)


def _fill_with_means(csr: CsrArrays, recode: NDArray[np.int32]) -> None:
    """Give each missing entry its item's mean over the other transactions, absences included."""
    indptr, indices, data = csr
    values, codes = data[: indptr[-1]], recode[indices[: indptr[-1]]] + 1  # no item has -1
    is_missing = np.isnan(values)
    if is_missing.any():
        sums = np.bincount(codes, np.where(is_missing, 0, values.clip(0, 1)))
        n_known = len(indptr) - 1 - np.bincount(codes, is_missing)
        values[is_missing] = np.minimum(sums / np.maximum(n_known, 1), 1)[codes[is_missing]]


def checked_dense(
    entries: DenseEntries, labels: ItemLabels, asked: Layout, place: PlaceOf, is_valid: bool
) -> Transactions:
    """Check columns that were just filled, unless they are known to be valid."""
    if not is_valid and sum(not _mend(block, asked) for block in entries.blocks()):
        cells = entries.matrix
        row, code = divmod(int(((cells >= 0) & (cells <= 1)).argmin()), len(labels))
        raise BadEntry(explain_entry(place(row, code), labels[code], float(cells[row, code])))
    # Only the cells above zero count, but counting them takes a pass.
    if entries.n_rows + entries.matrix.size > limits.MAX_TRANSACTIONS_AND_ENTRIES:
        limits.check_size(entries.n_rows, len(labels), entries.n_entries)
    return Transactions(entries, labels)


def _mend(columns: NDArray[Any], asked: Layout) -> bool:
    """Fill missing cells if allowed, and undo a scaler's rounding. Return whether that is all."""
    if are_probabilities(columns):
        return True
    is_missing = np.isnan(columns) & (asked.missing != "error")
    columns[is_missing | ((columns <= 0) & (columns >= -ROUNDING))] = 0
    columns[(columns > 1) & (columns <= 1 + ROUNDING)] = 1
    if asked.missing == "unknown":
        n_known = np.maximum((~is_missing).sum(axis=1), 1)
        means = columns.clip(0, 1).sum(axis=1, dtype=np.float64) / n_known
        np.copyto(columns, means[:, np.newaxis], where=is_missing)
    return are_probabilities(columns)
