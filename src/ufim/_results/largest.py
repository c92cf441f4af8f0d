"""The few largest of many values, without sorting or copying them all."""

import numpy as np

from ufim._results import tuning


def largest(values: np.ndarray, n: int) -> np.ndarray:
    """Return the positions of the `n` largest values, largest first. Ties keep their order.

    NaN is never chosen.
    """
    best, step = np.empty(0, np.intp), max(n, tuning.RESULT_ROWS_AT_ONCE)
    for start in range(0, len(values), step):
        # Only values that beat the n-th best so far are sorted.
        floor = values[best[-1]] if len(best) == n else -np.inf
        best = np.append(best, start + np.flatnonzero(values[start : start + step] > floor))
        best = best[np.argsort(-values[best], kind="stable")[:n]]
    return best
