"""The verdict on many itemsets at once, where the transactions are taken in tiles or partitions.

No one place then has an itemset's whole vector, but sketches add over the parts. Each rung costs a
pass over the data: a cheap sketch for all the itemsets, a finer one for those that it leaves open,
and the whole distribution for the rest.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes
from ufim._search import tuning_evaluator as tuning
from ufim._search.levels import VARIANCE, StatsRows
from ufim._stats.criterion import Criterion
from ufim._stats.pooled import PooledJudge

Sums = NDArray[np.float64]  # a sketch in each row: see PooledJudge.settle_sketches


def needs_certain_counts(criterion: Criterion) -> bool:
    """Say whether the verdict needs the number of certain transactions, which no sketch shows."""
    return PooledJudge(criterion).counts_certain


class Ladder(NamedTuple):
    """The functions by which one kind of data gives each rung, for some rows of codes."""

    sketch: Callable[[Codes, int], Sums]  # sketches of the given order, or a higher one
    finish: Callable[[Codes, StatsRows], StatsRows]  # exact stats, from the sketches' own
    most_rows: int  # in one part, which bounds the sums' rounding
    fewest_to_refine: int = 1  # fewer open itemsets do not repay a pass for finer sketches

    def climb(
        self, rows: Codes, sums: Sums, criterion: Criterion, infrequent_too: bool
    ) -> StatsRows:
        """Return each row's stats, given its first sketch in `sums`."""
        pool = PooledJudge(criterion)
        stats, is_open = pool.settle_sketches(sums, self.most_rows, infrequent_too)
        is_wide = stats[:, VARIANCE] > tuning.VARIANCE_WORTH_A_FINER_SKETCH
        hopeful = np.flatnonzero(is_open & is_wide)
        if len(hopeful) >= self.fewest_to_refine and not pool.counts_certain:
            finer = self.sketch(rows[hopeful], pool.order_to_settle(stats[hopeful, VARIANCE].min()))
            settled = pool.settle_sketches(finer, self.most_rows, infrequent_too)
            stats[hopeful], is_open[hopeful] = settled
        if is_open.any():
            stats[is_open] = self.finish(rows[is_open], stats[is_open])
        return stats
