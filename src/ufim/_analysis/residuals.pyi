from numpy import ndarray

from ufim._base.ragged import Floats

def fit_lines(scores: Floats, truth: Floats, n: int) -> Floats: ...
def split_ratios(
    counts: Floats,
    residuals: Floats,
    bounds: ndarray,
    splits: ndarray,
    inflation: float,
    least: float,
    most: float,
) -> Floats: ...
