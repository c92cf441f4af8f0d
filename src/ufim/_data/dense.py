"""Dense entries from a matrix of scores: one copy, which transposes and checks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.threads import Threads
from ufim._data.entries import BLOCK_CELLS, LEAST_DENSITY, DenseEntries
from ufim._data.limits import check_size
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, Fault, Policy, row_number

_BLOCK_COLUMNS = 128


def suits_dense(sample: NDArray[Any]) -> bool:
    """Whether a matrix with such rows is best held as it is. Only speed and memory depend on it."""
    n_possible = np.count_nonzero(sample)
    is_uncertain = np.count_nonzero(sample == 1) < n_possible
    return bool(is_uncertain and n_possible >= LEAST_DENSITY * sample.size)


def exact_dtype(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """The narrower of the two types of dense entries that loses nothing of these numbers."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def copy_rows(block: NDArray[Any], entries: DenseEntries, first_row: int) -> bool:
    """Write rows into the entries, and return whether all their cells are probabilities."""
    target = entries.matrix[first_row : first_row + len(block)]
    target.T[...] = block.T
    return _holds_probabilities(target)


def from_scores(
    matrix: NDArray[Any], labels: tuple[Any, ...], policy: Policy, n_threads: int
) -> Transactions:
    entries = DenseEntries(*matrix.shape, exact_dtype(matrix.dtype))
    height = max(BLOCK_CELLS // min(matrix.shape[1], _BLOCK_COLUMNS) // 2, 1)
    with Threads(n_threads) as threads:
        are_valid = threads.map(
            lambda start: copy_rows(matrix[start : start + height], entries, start),
            range(0, len(matrix), height),
        )
    return checked_dense(entries, labels, policy, known_valid=all(are_valid))


def checked_dense(
    entries: DenseEntries,
    labels: tuple[Any, ...],
    policy: Policy,
    place: Callable[[Fault], str] = row_number,
    known_valid: bool = False,
) -> Transactions:
    """Check entries that were just filled, and clear the missing ones if the policy allows."""
    faults = []
    for items, block in () if known_valid else entries.blocks():
        if _holds_probabilities(block):
            continue
        block[(block == 0) | (np.isnan(block) & policy.skip_missing)] = 0
        is_bad = ~((block >= 0) & (block <= 1))
        if is_bad.any():
            row = int(is_bad.any(axis=0).argmax())
            code = items.start + int(is_bad[:, row].argmax())
            faults.append(Fault(row, code, code, float(entries.columns[code, row]), False))
    if faults:
        fault = min(faults)
        raise BadEntry(fault.explain(place(fault), labels[fault.code]))
    try:
        check_size(entries.n_rows, len(labels), entries.matrix.size)
    except ValueError:  # only cells above zero count, but counting them takes a pass
        check_size(entries.n_rows, len(labels), entries.n_entries)
    return Transactions(entries, labels)


def _holds_probabilities(block: NDArray[np.floating[Any]]) -> bool:
    """Read as unsigned integers, 0 to 1 come before all other floats, -0.0 and NaN among them."""
    bits = np.dtype(f"u{block.itemsize}")
    return bool(block.view(bits).max(initial=0) <= np.ones((), block.dtype).view(bits))
