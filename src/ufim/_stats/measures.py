"""The measures of support, each described by the properties that the rest of ufim asks about.

A new measure takes a row here, a member of the enum in criterion.pxd, its least mean in
criterion.pyx, and its verdict in judge.pyx. No other code compares measures by name.
"""

from typing import NamedTuple

from ufim._base.tolerances import LEAST_THRESHOLD


class SupportMeasure(NamedTuple):
    """One way to turn an itemset's probabilities in the transactions into its support."""

    name: str
    # The support is the whole number of transactions that is reached with probability tau, and
    # comes with a frequentness. Otherwise it is a real number, and tau is not used.
    is_count: bool = True
    is_exact: bool = True  # it is no approximation
    needs_distribution: bool = False  # the mean and the variance do not determine the support
    is_antimonotone: bool = True  # adding an item never raises the support; see _search/normal.py
    variance_is_mean: bool = False  # the support is taken to vary that much, even in certain data

    @property
    def lowest_threshold(self) -> float:
        """The threshold that every itemset with any support reaches."""
        return 1 if self.is_count else LEAST_THRESHOLD

    def typed(self, support: float) -> float:
        """Return a support as an int, rounded down, if this measure counts transactions."""
        return int(support) if self.is_count else float(support)


# In the order of the enum in criterion.pxd.
MEASURES = {
    measure.name: measure
    for measure in [
        SupportMeasure("probabilistic", needs_distribution=True),
        SupportMeasure("expected", is_count=False),
        SupportMeasure("normal", is_exact=False, is_antimonotone=False),
        SupportMeasure("poisson", is_exact=False, variance_is_mean=True),
    ]
}
