"""Rows of uneven length, held as one flat array and the offsets at which they start."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int32]  # items, as positions in a database's labels
Floats = NDArray[np.float64]
Offsets = NDArray[np.int64]
NO_CODES: Codes = np.empty(0, np.int32)


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Return 0 and the running totals of `lengths`."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def expand(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay the ranges ``starts[i] : starts[i] + lengths[i]`` end to end.

    Return the offset at which each range begins, and all their positions.
    """
    offsets = offsets_of(lengths)
    positions = np.repeat(starts - offsets[:-1], lengths)
    positions += np.arange(len(positions))
    return offsets, positions


def renumber(numbers: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct `numbers`, all below `bound`, and each one's position among them."""
    seen = np.zeros(bound, bool)
    seen[numbers] = True
    used = np.flatnonzero(seen)
    positions = np.empty(bound, np.int32)
    positions[used] = np.arange(len(used))
    return used, positions[numbers]


def runs_of(weights: NDArray[Any], limit: float) -> list[slice]:
    """Cut the weights into slices, each of which adds up to under `limit` but for its last."""
    before = np.cumsum(weights) - weights
    starts = np.flatnonzero(np.diff(before // limit, prepend=-1) > 0).tolist()
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(weights)], strict=False)]
