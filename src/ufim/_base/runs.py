"""Cut a sequence into runs of about equal weight."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def runs_of(weights: NDArray[Any], limit: float) -> list[slice]:
    """Slices that cover all the weights. Without its last, each adds up to less than `limit`."""
    before = np.cumsum(weights) - weights
    starts = np.flatnonzero(np.diff(before // limit, prepend=-1) > 0).tolist()
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(weights)], strict=False)]
