from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ufim._base.ragged import Codes, Floats
from ufim._base.runtime import ThreadFlags

def prefix_steps(paths: Codes, order: NDArray[np.int64]) -> Codes: ...
def columns_of(
    entries: object,
    codes: Codes,
    n_items: int,
    rows: range | NDArray[np.intp] | None = None,
    weights: Floats | None = None,
    dense: bool = False,
) -> ItemColumns: ...

@disjoint_base
class Reducer: ...

@disjoint_base
class ItemColumns:
    def __init__(self, n_rows: int, weights: Floats | None) -> None: ...
    @property
    def lengths(self) -> NDArray[np.int64]: ...
    def walk(self, steps: Codes, reducer: Reducer, flags: ThreadFlags | None = None) -> None: ...

@final
class BitColumns(ItemColumns):
    def __init__(self, entries: object, n_items: int, rows: NDArray[np.intp]) -> None: ...
