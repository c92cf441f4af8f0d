import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ufim._base.runtime import ThreadFlags

@disjoint_base
class SplitScorer:
    def __init__(
        self,
        supports: NDArray[np.float64],
        parts: NDArray[np.int32],
        has_existence: bool,
        flags: ThreadFlags,
    ) -> None: ...
    def prospects(
        self, min_count: float, of_supersets: bool, without_implied: bool
    ) -> NDArray[np.float64]: ...
    def may_pass(
        self, chosen: NDArray[np.intp], level: float, of_supersets: bool
    ) -> NDArray[np.bool_]: ...

def largest_log_p(
    supports: NDArray[np.float64],
    hits: NDArray[np.float64],
    parts: NDArray[np.int32],
    tests: NDArray[np.int32],
    flags: ThreadFlags,
    level: float | None = None,
    sign: float = 1.0,
    allowance: float = 0.0,
    is_binary: bool = False,
) -> NDArray[np.float64]: ...
def least_log_p_within(
    supports: NDArray[np.float64], hits: NDArray[np.float64], is_binary: bool
) -> NDArray[np.float64]: ...
