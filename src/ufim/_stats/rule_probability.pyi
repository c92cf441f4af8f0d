from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ufim._base.runtime import ThreadFlags

@final
class RuleJudge:
    def __init__(
        self, min_count: float, min_confidence: float, tau: float, flags: ThreadFlags | None = None
    ) -> None: ...
    def reaches(self, probabilities: ArrayLike) -> NDArray[np.bool_]: ...
    def screen(
        self,
        whole_mean: NDArray[np.float64],
        whole_variance: ArrayLike,
        antecedent_mean: ArrayLike,
        antecedent_variance: ArrayLike,
        frequentness: ArrayLike,
    ) -> NDArray[np.float64]: ...
    def probability(self, antecedent: NDArray[np.float64], whole: NDArray[np.float64]) -> float: ...
