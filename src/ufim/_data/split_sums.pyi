from typing import Any

from typing_extensions import disjoint_base

from ufim._base.ragged import Floats
from ufim._data.vectors import Reducer

N_NODES: int

class StratumSums(Reducer):
    def __init__(self, part: Any, out: Floats) -> None: ...

@disjoint_base
class Neighbours(Reducer):
    def __init__(self, part: Any, out: Floats) -> None: ...

@disjoint_base
class SplitReducer(Reducer):
    def __init__(self, part: Any, out: Floats, n_turns: int, *arguments: Any) -> None: ...

class Extremes(SplitReducer): ...
class Histograms(SplitReducer): ...

@disjoint_base
class Influences(SplitReducer): ...
