from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ufim._stats.criterion import Criterion

STEPS: tuple[str, ...]
WANTS: tuple[str, ...]

def verdict(p: ArrayLike, criterion: Criterion, want: str) -> dict[str, Any]: ...
def sketched_tails(
    p: ArrayLike, order: int, counts: Sequence[int]
) -> tuple[list[float], float]: ...
