from typing import Any, TypeVar

from typing_extensions import disjoint_base

from ufim._stats.measures import MEASURES as MEASURES
from ufim._stats.measures import SupportMeasure

_Support = TypeVar("_Support")

@disjoint_base
class Criterion:
    measure: SupportMeasure
    recurrence_only: bool
    counts_certain: bool
    min_count: float
    tau: float
    z: float
    mean_floor: float
    least_support: float
    def __init__(
        self, measure: str, min_count: float, tau: float, recurrence_only: bool = False
    ) -> None: ...
    def __reduce__(self) -> tuple[Any, ...]: ...
    def with_min_count(self, min_count: float) -> Criterion: ...
    def least_tie(self, support: _Support) -> _Support: ...
