from typing import Any

from typing_extensions import disjoint_base

from ufim._base.ragged import Floats
from ufim._data.vectors import Reducer

N_NODES: int
N_COPIES: int

@disjoint_base
class SplitReducer(Reducer):
    def __init__(
        self, part: Any, n_turns: int, is_conditional: bool, given: Floats, out: Floats
    ) -> None: ...

class Extremes(SplitReducer): ...
class Influences(SplitReducer): ...
class Histograms(SplitReducer): ...
