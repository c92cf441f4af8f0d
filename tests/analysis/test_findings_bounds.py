"""Every bound of the findings' search, against the true best superset.

Random data seldom comes near a bound, so these tables are built to: their items nearly coincide,
or nearly coincide with a rare outcome. The bounds are reached through private names, since a bound
that is too tight shows in a result only if the bar happens to fall between it and the truth.
"""

import math
from itertools import combinations

import numpy as np
import pytest
from cases import pick
from ranking import Everything

import ufim
from ufim._analysis.contrast_question import Contrast
from ufim._analysis.question import Settings
from ufim._analysis.rank_by import RANKING_MEASURES
from ufim._analysis.row_sums import RowSums
from ufim._analysis.supports import SupportTable
from ufim._analysis.surprise import Surprise
from ufim._analysis.variables import strata_of
from ufim._backends.plan import backend_of
from ufim._base.threads import Threads

N_ITEMS = 4
ITEMSETS = [s for k in range(1, N_ITEMS + 1) for s in combinations(range(N_ITEMS), k)]


def blurred(random, core):
    """Columns that follow the core, each with a few rows of its own and its own softness."""
    held = np.tile(core[:, np.newaxis], N_ITEMS + 1)
    for column in held.T:
        column[random.choice(len(core), pick(random, [0, 1, 1, 2, len(core) // 4]))] = True
    levels = [(0, 1), (0, 1), (0, 0.95), (0.01, 0.99), (0.4, 0.6)]
    low, high = np.transpose([pick(random, levels) for _ in held.T])
    return np.where(held, high, low)


def exact(random, core):
    """An itemset is the core, and needs each of its items for that. The outcome holds the core.

    Few tables with the same counts have a smaller p-value.
    """
    held = np.tile(core[:, np.newaxis], N_ITEMS + 1)
    n_needed = pick(random, [1, 2, 2, 2, 3, 4])
    for row in range(n_needed * pick(random, [1, 2, len(core) // 8])):
        held[-1 - row, :n_needed] = np.arange(n_needed) != row % n_needed
    held[: pick(random, [0, 8]), -1] = True  # a rare outcome, of which the itemset has a part
    return held * pick(random, [1, 1, 1, 0.9])


def faint(random, core):
    """One certain item, which soft ones follow so exactly that Cauchy–Schwarz is an equality."""
    soft = 0.5 + pick(random, [0.05, 0.1, 0.3]) * np.where(core, 1, -1)
    return np.column_stack([*[soft] * (N_ITEMS - 1), core, soft])


def tight_table(random):
    """Return items and an outcome that all follow one core of rows; strata; and existence."""
    n = pick(random, [16, 40, 100])
    core = np.arange(n) < pick(random, [1, 2, 4, n // 4, n // 2, n // 2])
    values = pick(random, [blurred, exact, exact, faint])(random, core).astype(float)
    is_skewed = random.random(n) < np.where(core, 0.8, 0.2)
    strata = pick(random, [None, None, None, np.arange(n) % 4, is_skewed, np.arange(n) % (n // 2)])
    existence = pick(random, [None, None, None, random.choice([1, 1, 0.9, 0.3], n)])
    return values[:, :-1], values[:, -1], strata, existence


class Case:
    """One table and one question, with every itemset's true count, score and p-value."""

    def __init__(self, random, is_contrast, rank_by):
        matrix, y, strata, existence = tight_table(random)
        weights = 1 if existence is None else existence
        truth = Everything(lambda s: matrix[:, s].prod(axis=1) * weights, range(N_ITEMS), strata)
        # The threshold is just the support of the longest itemset, or there is none.
        min_count = pick(random, [1e-9, truth.vector(ITEMSETS[-1]).sum() * (1 - 1e-9)])
        self.findings = {}
        for itemset in ITEMSETS:
            if truth.vector(itemset).sum() < min_count:
                continue
            if is_contrast:
                row, count = truth.contrast(itemset, y), truth.sums(itemset, y).sum()
            elif len(itemset) > 1 and not truth.holds_implied_item(itemset):
                row, count = truth.surprise(itemset), truth.sums(itemset).sum()
            else:
                continue
            if row["lift"] > 1 + 1e-9:
                score = row["lift"] if rank_by == "lift" else row["leverage"] * truth.n
                self.findings[itemset] = count, score, row["p_value"]
        db = ufim.Database(matrix, exclusive=False, existence=existence)
        table = SupportTable(RowSums.of(backend_of(db, Threads(1)), strata_of(db, strata)))
        settings = Settings(N_ITEMS, 1, RANKING_MEASURES[rank_by], min_count)
        self.question = Contrast(table, y, settings) if is_contrast else Surprise(table, settings)

    def check(self, itemset):
        """Set the bar and the level so that the itemset only just gets in. No bound may stop it."""
        (count, score, p_value), question = self.findings[itemset], self.question
        bar, level = score * (1 - 1e-9), math.inf
        if p_value < 0.5:
            level = math.log(p_value) + 1e-6
        question.log_level = lambda length: level
        assert question.least_count_to_score(bar) <= count * (1 + 1e-12)
        assert question.least_count_to_pass(len(itemset)) <= count * (1 + 1e-12)
        rows = np.int32([itemset])
        assert question.appraise(rows, (bar, math.inf))[0, 0] == pytest.approx(score, 1e-9)
        assert level == math.inf or question.log_p(rows, level).max() <= level
        if len(itemset) > 2:
            outlook = question.forecaster(rows[:, :-2], rows[:, -2:])(slice(1), slice(1))
            assert outlook.most_count >= count and outlook.deviates(level, question.n)[1]
            assert outlook.excess > question.settings.measure.least_excess(bar, outlook.chance)
        tightness = 0
        for length in range(1, len(itemset)):
            subsets = np.int32(list(combinations(itemset, length)))
            reach = question.appraise(subsets, (math.inf, bar))[1]
            assert (reach >= bar).all()
            tightness = max(tightness, score / reach.min())
        return tightness, level < math.inf


@pytest.mark.parametrize("n_cases", [40, pytest.param(600, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("rank_by", RANKING_MEASURES)
@pytest.mark.parametrize("is_contrast", [False, True])
def test_no_bound_stops_a_finding_that_only_just_gets_in(is_contrast, rank_by, n_cases):
    random = np.random.default_rng(n_cases)
    cases = (Case(random, is_contrast, rank_by) for _ in range(n_cases))
    checks = [case.check(itemset) for case in cases for itemset in case.findings]
    tightness, is_tested = np.transpose(checks)
    assert np.count_nonzero(tightness > 0.95) > 5 and is_tested.sum() > 20
