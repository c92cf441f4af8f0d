from typing import final

from ufim._base.ragged import Floats
from ufim._base.runtime import ThreadFlags

@final
class RuleJudge:
    least_probability: float
    def __init__(
        self, min_count: float, min_confidence: float, tau: float, flags: ThreadFlags | None = None
    ) -> None: ...
    def screen(self, whole: Floats, antecedent: Floats, frequentness: Floats) -> Floats: ...
    def probability(self, antecedent: Floats, whole: Floats) -> float: ...
