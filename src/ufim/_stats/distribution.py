"""The Poisson-binomial distribution of one support, or of one for each row of a matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ufim._base.checks import check_tau, check_whole
from ufim._stats.single import frequentness_of_rows, masses_of_rows, supports_of_rows


def _first_masked(p: Any) -> list[int] | None:
    """The place of the first masked value in an array, or in a sequence of rows or of numbers."""
    if isinstance(p, np.ma.MaskedArray):
        return np.argwhere(p.mask)[0].tolist() if np.ma.is_masked(p) else None
    kinds = set(map(type, p)) if isinstance(p, Sequence) and not isinstance(p, str) else set()
    if any(issubclass(kind, np.ma.MaskedArray | Sequence) for kind in kinds):
        for i, row in enumerate(p):
            if (place := _first_masked(row)) is not None:
                return [i, *place]
    return None


def _checked(p: ArrayLike) -> NDArray[np.float64]:
    """Return a vector or a matrix of probabilities as contiguous doubles, or raise."""
    if (place := _first_masked(p)) is not None:  # NumPy's conversion would drop the mask
        raise ValueError(f"p{place} is masked, and so missing; if it means absent, fill it with 0")
    array = np.asarray(p)
    if array.dtype.kind not in "fiubO":
        raise TypeError(f"p must hold real numbers, not {array.dtype}")
    if array.ndim not in (1, 2):
        raise ValueError(f"p must be a vector or a matrix, but has shape {array.shape}")
    array = np.require(array, np.float64, ["C", "A"])
    if array.size and not (array.min() >= 0 and array.max() <= 1):
        place = np.argwhere(~((array >= 0) & (array <= 1)))[0].tolist()
        raise ValueError(f"p{place} is {array[tuple(place)]}, but probabilities are from 0 to 1")
    return array


def frequentness(p: ArrayLike, min_count: int) -> Any:
    """Return P(S >= min_count), where S counts independent events with probabilities `p`.

    The relative error is under 1e-9 for results down to 1e-300.

    Parameters
    ----------
    p : array_like, shape (n,) or (m, n)
    min_count : int

    Returns
    -------
    float, or an array with one for each row
    """
    count, p = check_whole("min_count", min_count, least=0), _checked(p)
    tails = frequentness_of_rows(np.atleast_2d(p), min(count, 2**62))
    return float(tails[0]) if p.ndim == 1 else tails


def probabilistic_support(p: ArrayLike, tau: float = 0.9) -> Any:
    """Return the largest i with P(S >= i) >= tau, for a vector `p` or for each row of a matrix.

    Probabilities in float32 are taken as stored, so ``np.float32(0.9)`` is just under 0.9.
    """
    p = _checked(p)
    supports = supports_of_rows(np.atleast_2d(p), check_tau(tau)).astype(np.int64)
    return int(supports[0]) if p.ndim == 1 else supports


def support_distribution(p: ArrayLike) -> NDArray[np.float64]:
    """Return P(S = i) for i from 0 to n, for a vector `p` or for each row of a matrix.

    No value is negative, and each is accurate relative to its own size.
    """
    p = _checked(p)
    masses = masses_of_rows(np.atleast_2d(p))
    masses /= masses.sum(axis=1, keepdims=True)  # cancels the rounding that the cells share
    return masses[0] if p.ndim == 1 else masses
