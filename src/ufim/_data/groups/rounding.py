"""How far from 1 a group's probabilities may add up, given how coarsely they were written down.

The rounding is told from the values: decimal places, significant digits, half precision, or the
steps of a byte.
"""

import numpy as np

from ufim._base.ragged import Floats

SOFTMAX_ERROR = 1e-5  # by which a softmax in single precision may miss 1

_FEWEST_ROUNDED_ROWS = 20  # fewer different rows of tenths are more likely exact than rounded
_MOST_VALUES = 256  # that tell the rounding, from the least to the greatest
_BFLOAT, _HALF, _SINGLE = 2.0**-8, 2.0**-11, 2.0**-23  # the relative errors of these floats
_UNITS = np.array([1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1 / 255, 1 / 256])


def rounding_of(block: Floats) -> tuple[float, float]:
    """Return the error of each value, as with decimal places, and of a sum, as with floats."""
    values = np.sort(block[(block > SOFTMAX_ERROR) & (block < 1)])
    values = values[:: len(values) // _MOST_VALUES + 1]
    # Values that were rounded may then have been stored in half precision.
    stored = _HALF if (values.astype(np.float16) == values).all() else _SINGLE
    by_places = _half_unit(values, _UNITS, stored)
    # To so many significant digits, a value is off in proportion to its power of ten.
    by_digits = _half_unit(values / 10 ** np.floor(np.log10(values)), _UNITS[:4])
    if max(by_places, by_digits) == 0.05 and len(set(map(bytes, block.T))) < _FEWEST_ROUNDED_ROWS:
        by_places, by_digits = min(by_places, 0.005), min(by_digits, 0.005)
    # A softmax in half precision rounds twice, and a mantissa is as little as one half.
    by_bits = 4 * _half_unit(np.frexp(values)[0], np.array([_BFLOAT, _HALF]))
    # Decimal places imply as many digits, so digits count only if they are coarser.
    of_sum = max(by_digits * (by_digits > 11 * by_places), by_bits)
    return by_places * (1 + stored), of_sum + SOFTMAX_ERROR


def _half_unit(values: Floats, units: Floats, relative_error: float = _SINGLE) -> float:
    """Return half of the largest unit of which all values are multiples, or 0 if there is none."""
    multiples = values / units[:, np.newaxis]
    divides = (np.abs(np.rint(multiples) - multiples) <= multiples * relative_error).all(axis=1)
    return float(units[divides].max(initial=0)) / 2
