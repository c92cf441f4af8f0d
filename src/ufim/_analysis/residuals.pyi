from numpy import ndarray

from ufim._analysis.sample import Fit
from ufim._base.ragged import Floats

def fit_lines(scores: Floats, truth: Floats) -> Floats: ...
def stratum_sums(residuals: Floats, bounds: ndarray) -> Floats: ...
def split_ratios(
    fit: Fit, bounds: ndarray, splits: ndarray, inflation: float, least: float, most: float
) -> Floats: ...
