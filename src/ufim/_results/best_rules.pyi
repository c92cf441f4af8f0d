from typing import Any, final

from ufim._base.ragged import Floats
from ufim._data.vectors import Reducer

@final
class BestRules(Reducer):
    def __init__(self, confidences: Floats, n_rows: int, k: int) -> None: ...
    def predictions(self) -> tuple[Any, Any, Any]: ...
