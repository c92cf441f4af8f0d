"""Turn a source's numbers into probabilities, as the options `values` and `missing` say."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.layout import Layout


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


def with_means(cells: NDArray[Any]) -> NDArray[Any]:
    """Replace each NaN by the mean of its column's known cells, or by 0 if there are none."""
    is_missing = np.isnan(cells)
    if not is_missing.any():
        return cells
    n_known = len(cells) - is_missing.sum(axis=0)
    means = np.where(is_missing, 0, cells).sum(axis=0, dtype=np.float64) / np.maximum(n_known, 1)
    # A cell that is out of range must be the one that the checks name.
    return np.where(is_missing, np.nan_to_num(means).clip(0, 1), cells)


def prepared(matrix: NDArray[Any], asked: Layout) -> NDArray[Any]:
    """Apply `transpose`, `values` and ``missing="unknown"`` to a dense matrix of numbers."""
    matrix = matrix.T if asked.transpose else matrix
    has_work = asked.values is not None or asked.missing == "unknown"
    if not has_work or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        return matrix
    if np.ma.isMaskedArray(matrix):
        matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
    matrix = as_probabilities(np.asarray(matrix), asked.values)
    return with_means(matrix) if asked.missing == "unknown" else matrix
