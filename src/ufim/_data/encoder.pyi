from collections.abc import Iterable

from numpy import ndarray

def number_integers(pieces: Iterable[ndarray], n_labels: int) -> tuple[ndarray, ndarray]: ...
