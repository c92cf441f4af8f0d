import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ufim._base.ragged import Codes, Floats
from ufim._data.vectors import Reducer
from ufim._stats.rule_probability import RuleJudge

@disjoint_base
class DenseFeatures(Reducer):
    def __init__(self, out: Floats, start: int = 0) -> None: ...

def row_products(entries: object, codes: Codes, n_items: int) -> Floats: ...

@disjoint_base
class SparseFeatures(Reducer):
    def __init__(
        self,
        cursors: NDArray[np.int64],
        rows: Codes | None = None,
        values: Floats | None = None,
        start: int = 0,
    ) -> None: ...

@disjoint_base
class RoughProducts(Reducer):
    def __init__(self, n_heads: NDArray[np.int64]) -> None: ...
    def sums(self) -> Floats: ...

@disjoint_base
class RuleProbabilities(Reducer):
    def __init__(self, out: Floats, judge: RuleJudge, n_rows: int) -> None: ...
