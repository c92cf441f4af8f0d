from typing_extensions import disjoint_base

from ufim._base.ragged import Codes, Floats
from ufim._base.runtime import ThreadFlags

@disjoint_base
class SplitScorer:
    def __init__(self, supports: Floats, parts: Codes, has_existence: bool) -> None: ...
    def prospects(
        self,
        min_count: float,
        of_supersets: bool,
        least_excess: float,
        level: float,
        next_level: float,
        flags: ThreadFlags,
    ) -> Floats: ...

def largest_log_p(
    tester: object, parts: Codes, tests: Codes, level: float | None, flags: ThreadFlags
) -> Floats: ...
def least_log_p_within(supports: Floats, hits: Floats, is_binary: bool) -> Floats: ...
