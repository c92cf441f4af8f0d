from typing import final

from numpy import ndarray

from ufim._data.vectors import Reducer

@final
class BestRules(Reducer):
    def __init__(self, confidences: ndarray, n_rows: int, k: int) -> None: ...
    def predictions(self, start: int) -> tuple[ndarray, ndarray, ndarray]: ...
