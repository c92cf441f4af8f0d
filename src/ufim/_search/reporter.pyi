import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ufim._base.ragged import Codes, Floats
from ufim._search.query import Query

@disjoint_base
class Reporter:
    stores: bool
    n_held: int
    longest: int
    depth: int
    def __init__(self, query: Query, stores: bool) -> None: ...
    def narrow(self, query: Query) -> None: ...
    def report_each(
        self,
        rows: Codes,
        stats: Floats,
        offsets: NDArray[np.int64],
        folded: Codes,
        row: int,
        most_held: int,
    ) -> int: ...
    def have_no_use(
        self,
        rows: Codes,
        stats: Floats,
        others: Codes,
        starts: NDArray[np.int64],
        stops: NDArray[np.int64],
    ) -> NDArray[np.bool_]: ...
    def unwritten(self) -> list[tuple[list[int], list[int]]]: ...
    def take(self) -> list[tuple[Codes, Floats]]: ...
    def take_count(self) -> int: ...

def family_size(length: int, n_free: int, min_len: int, max_len: int) -> int: ...
