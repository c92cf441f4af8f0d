"""Make dense entries from a matrix of scores.

The search reads columns, and a matrix usually comes in rows. One copy both transposes it and checks
that its cells are probabilities; only if some are not does a second pass look for them.
"""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.runtime import ThreadFlags
from ufim._base.threads import Threads
from ufim._data import tuning
from ufim._data.csr import ROUNDING
from ufim._data.entries import BLOCK_CELLS, LEAST_DENSITY, DenseEntries
from ufim._data.limits import check_size
from ufim._data.transactions import Transactions
from ufim._data.transpose import ROWS_AT_ONCE, transpose
from ufim._data.validation import ROW_NUMBER, BadEntry, PlaceOf, Policy, explain_entry

# Read as unsigned integers, the numbers from 0 to 1 come before all others of their type.
_BITS_OF_ONE = {
    dtype: np.ones(1, dtype).view(f"u{dtype.itemsize}")[0] for dtype in map(np.dtype, "bBhHiIqQefd")
}


def are_probabilities(values: NDArray[Any]) -> bool:
    """Check in one pass over their bits that all values are from 0 to 1. -0.0 and NaN fail."""
    if (one := _BITS_OF_ONE.get(values.dtype)) is None:
        return values.dtype.kind == "b"
    return bool(values.view(one.dtype).max(initial=0) <= one)


def suits_dense(sample: NDArray[Any]) -> bool:
    """Return whether a matrix with such rows is quicker and smaller dense than as CSR arrays."""
    n_possible = np.count_nonzero(sample)
    is_uncertain = np.count_nonzero(sample == 1) < n_possible
    return bool(is_uncertain and n_possible >= LEAST_DENSITY * sample.size)


def exact_dtype(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """Return float32 if it holds every number of this type exactly, and otherwise float64."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def _transpose(block: NDArray[Any], target: NDArray[Any], flags: ThreadFlags) -> bool:
    """Write a block of the matrix into its columns, and return whether it is all probabilities."""
    n_rows, n_items = block.shape
    n_streamed, valid = 0, True
    is_native = block.dtype == target.dtype and block.flags.aligned
    if is_native and block.strides[1] == block.itemsize:
        n_streamed = n_rows - n_rows % ROWS_AT_ONCE
        one = _BITS_OF_ONE[block.dtype]
        valid = transpose(block[:n_streamed].view(one.dtype), target.view(one.dtype), one, flags)
    # NumPy copies all else. It is quickest along columns, and transposes best in small pieces.
    is_by_columns = abs(block.strides[0]) < abs(block.strides[1])
    height = min(n_rows, BLOCK_CELLS if is_by_columns else tuning.COPY_PIECE_ROWS)
    width = BLOCK_CELLS // height
    for row, item in product(range(n_streamed, n_rows, height), range(0, n_items, width)):
        piece = target[item : item + width, row : row + height]
        piece[...] = block[row : row + height, item : item + width].T
        valid &= are_probabilities(piece)
    return valid


def from_scores(
    matrix: NDArray[Any], labels: tuple[Any, ...], policy: Policy, n_threads: int
) -> Transactions:
    """Copy a matrix into dense entries, a block at a time.

    Threads share out the columns first, so that each is alone in the pages that it fills.
    """
    n_rows, n_items = matrix.shape
    entries = DenseEntries(n_rows, n_items, exact_dtype(matrix.dtype), pads=False)
    n_parts = min(n_threads, 1 + matrix.size // tuning.COPY_CELLS_PER_THREAD)
    n_across = max(min(n_parts, n_items // tuning.COPY_FEWEST_COLUMNS), 1)
    width = min(-(-n_items // n_across), tuning.COPY_MOST_COLUMNS)
    height = min(-(-n_rows * n_across // n_parts), tuning.COPY_CELLS_PER_JOB // width)
    height += -height % ROWS_AT_ONCE

    def copy(corner: tuple[int, int]) -> bool:
        row, item = corner
        rows, items = slice(row, row + height), slice(item, item + width)
        return _transpose(matrix[rows, items], entries.matrix.T[items, rows], threads.flags)

    with Threads(n_parts) as threads:
        corners = product(range(0, n_rows, height), range(0, n_items, width))
        valid = all(threads.map(copy, list(corners)))
    entries.pad()
    return checked_dense(entries, labels, policy, known_valid=valid)


def checked_dense(
    entries: DenseEntries,
    labels: tuple[Any, ...],
    policy: Policy,
    place: PlaceOf = ROW_NUMBER,
    known_valid: bool = False,
) -> Transactions:
    """Check entries that were just filled, and clear the missing ones if allowed."""
    faults = []
    for items, block in () if known_valid else entries.blocks():
        if are_probabilities(block):
            continue
        block[(block == 0) | (np.isnan(block) & policy.skip_missing)] = 0
        is_bad = ~((block >= -ROUNDING) & (block <= 1 + ROUNDING))
        np.clip(block, 0, 1, out=block, where=~is_bad)
        if is_bad.any():
            row = int(is_bad.any(axis=0).argmax())
            code = items.start + int(is_bad[:, row].argmax())
            faults.append((row, code))
    if faults:
        row, code = min(faults)
        value = float(entries.columns[code, row])
        raise BadEntry(explain_entry(place(row, code), labels[code], value))
    try:
        check_size(entries.n_rows, len(labels), entries.matrix.size)
    except ValueError:  # only cells above zero count, but counting them takes a pass
        check_size(entries.n_rows, len(labels), entries.n_entries)
    return Transactions(entries, labels)
