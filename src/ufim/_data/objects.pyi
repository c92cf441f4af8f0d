from collections.abc import Iterable
from typing import Any, final

from ufim._data.csr import Builder
from ufim._data.validation import CsrArrays

class NotAnItem(ValueError): ...

@final
class Collector(Builder):
    labels: list[Any]
    has_probabilities: bool
    def collect(self, transactions: Iterable[Any]) -> CsrArrays: ...

def is_null(value: object) -> bool: ...
def cells_by_key(records: Iterable[Any]) -> tuple[int, dict[Any, tuple[list[Any], list[int]]]]: ...
