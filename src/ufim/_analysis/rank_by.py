"""The measures by which findings can be ranked, each with its score and its bounds.

Every question gives an itemset a *count*, and a *chance*: the count that it would have if there
were no association. A measure turns those two into a score, and tells the search what it may skip.
A score is positive where the count exceeds chance, and rises with the count.
"""

from typing import Any, NamedTuple

import numpy as np

from ufim._base.ragged import Floats


class SupersetLimits(NamedTuple):
    """What a question can prove about all the supersets of each of some itemsets."""

    most_count: Floats
    most_excess: Floats  # of the count over chance
    most_lift: Floats
    least_chance: float  # of any itemset that reaches the threshold; 0 if nothing is known


class Leverage:
    """The count less chance. A result shows it as a share of the transactions."""

    needs_threshold = False  # or else the rarest itemsets would win

    def score(self, counts: Floats, chances: Floats) -> Floats:
        """Score itemsets whose chances are above 0 and below their counts."""
        return counts - chances

    def bound(self, limits: SupersetLimits) -> Floats:
        """Return the most that a superset of each itemset can score."""
        return limits.most_excess

    def least_excess(self, score: float, least_chance: Any) -> Any:
        """Return the least excess with which an itemset reaches a score, for one chance or many."""
        return score


class Lift:
    """The count over chance."""

    needs_threshold = True

    def score(self, counts: Floats, chances: Floats) -> Floats:
        return counts / chances

    def bound(self, limits: SupersetLimits) -> Floats:
        if limits.least_chance == 0:
            return limits.most_lift
        return np.minimum(limits.most_lift, limits.most_count / limits.least_chance)

    def least_excess(self, score: float, least_chance: Any) -> Any:
        return max(score - 1, 0) * least_chance


RankingMeasure = Leverage | Lift
# By the value of `rank_by`, which is also the name of a result's column.
RANKING_MEASURES: dict[str, RankingMeasure] = {"leverage": Leverage(), "lift": Lift()}
