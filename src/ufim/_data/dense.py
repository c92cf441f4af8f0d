"""Make dense entries from a matrix of scores.

The search reads columns, and a matrix usually comes in rows. One copy both transposes it and checks
that its cells are probabilities; only if some are not does a second pass look for them.
"""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.threads import Threads
from ufim._data import tuning
from ufim._data.csr import ROUNDING
from ufim._data.entries import LEAST_DENSITY, DenseEntries
from ufim._data.limits import check_size
from ufim._data.transactions import Transactions
from ufim._data.transpose import SIDE, transpose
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


def from_scores(
    matrix: NDArray[Any], labels: tuple[Any, ...], policy: Policy, n_threads: int
) -> Transactions:
    """Copy a matrix into dense entries, a tile at a time.

    A matrix that lies in columns is copied along them. Any other is cut across, so that each
    thread has columns, and so pages of memory, of its own.
    """
    n_rows, n_items = matrix.shape
    entries = DenseEntries(n_rows, n_items, exact_dtype(matrix.dtype), pads=False)
    share = 1 if matrix.strides[0] == matrix.itemsize else max(-(-n_items // n_threads), SIDE)
    width = min(max(share, tuning.TILE_CELLS // n_rows), n_items, tuning.TILE_COLUMNS)
    height = tuning.TILE_CELLS // width // SIDE * SIDE
    corners = product(range(0, n_rows, height), range(0, n_items, width))
    tiles = [np.s_[row : row + height, item : item + width] for row, item in corners]
    with Threads(n_threads) as threads:
        valid = all(threads.map(lambda tile: _copy(matrix[tile], entries.matrix[tile]), tiles))
    entries.pad()
    return checked_dense(entries, labels, policy, known_valid=valid)


def _copy(tile: NDArray[Any], target: NDArray[Any]) -> bool:
    """Write a tile into its columns, and return whether it is all probabilities."""
    n_turned, valid = 0, True
    if tile.strides[1] == tile.itemsize and len(tile) >= SIDE:
        n_turned, one = len(tile) // SIDE * SIDE, _BITS_OF_ONE[target.dtype]
        rows = np.require(tile[:n_turned], target.dtype, "A")
        valid = transpose(rows.view(one.dtype), target.T.view(one.dtype), one)
    target[n_turned:] = tile[n_turned:]  # the last few rows, or a tile that is in columns already
    return valid and are_probabilities(target[n_turned:])


def checked_dense(
    entries: DenseEntries,
    labels: tuple[Any, ...],
    policy: Policy,
    place: PlaceOf = ROW_NUMBER,
    known_valid: bool = False,
) -> Transactions:
    """Check entries that were just filled, and clear the missing ones if allowed."""
    valid = True
    for _, block in () if known_valid else entries.blocks():
        if not are_probabilities(block):
            is_zero = (block <= 0) & (block >= -ROUNDING)
            block[is_zero | (np.isnan(block) & policy.skip_missing)] = 0
            block[(block > 1) & (block <= 1 + ROUNDING)] = 1
            valid &= are_probabilities(block)
    if not valid:
        cells = entries.matrix
        row, code = divmod(int(((cells >= 0) & (cells <= 1)).argmin()), len(labels))
        raise BadEntry(explain_entry(place(row, code), labels[code], float(cells[row, code])))
    try:
        check_size(entries.n_rows, len(labels), entries.matrix.size)
    except ValueError:  # only cells above zero count, but counting them takes a pass
        check_size(entries.n_rows, len(labels), entries.n_entries)
    return Transactions(entries, labels)
