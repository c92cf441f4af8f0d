from typing import final

from typing_extensions import disjoint_base

from ufim._base.runtime import ThreadFlags
from ufim._search.node import SharedNode
from ufim._search.reporter import Reporter
from ufim._search.root import Root
from ufim._stats.criterion import Criterion

TARGETS: tuple[str, ...]

@disjoint_base
class Branch:
    def __init__(self, shared: SharedNode, start: int, stop: int) -> None: ...

@final
class Walker:
    stride: int
    def __init__(
        self,
        root: Root,
        criterion: Criterion,
        target: str,
        min_len: int,
        max_len: int,
        stores: bool,
        needs_frequentness: bool,
        flags: ThreadFlags,
    ) -> None: ...
    @property
    def reporter(self) -> Reporter: ...
    @property
    def share_done(self) -> float: ...
    @property
    def met_small_variance(self) -> bool: ...
    @property
    def idle(self) -> bool: ...
    def set_threshold(self, criterion: Criterion, max_len_at_threshold: int) -> None: ...
    def assign(self, branch: Branch) -> None: ...
    def advance(self, work: float, most_held: int) -> float: ...
    def split(self) -> Branch | None: ...
    def unvisited(self) -> list[tuple[list[int], list[int], list[int], int]]: ...
    def visit_root(self) -> None: ...
