"""`surprising`, `contrast` and `significance` against ranking everything."""

from itertools import combinations

import numpy as np
import pytest
from cases import pick
from ranking import Everything, assert_rows, search_factor
from worlds import random_model

import ufim


def random_scores(random):
    """Items that follow a few hidden causes, so that some itemsets are significant."""
    n_rows, n_items = pick(random, [12, 40, 120]), random.integers(2, 8)
    causes = random.random((n_rows, 2)) < random.uniform(0.05, 0.7, 2)
    held = causes[:, random.integers(2, size=n_items)]
    held ^= random.random(held.shape) < random.choice([0, 0.03, 0.2, 0.5], n_items)
    softness = random.random(held.shape) * pick(random, [0, 0, 0.05, 0.5])
    matrix = np.abs(held - softness) * (held | (random.random() < 0.5))
    noisy = causes[:, 0] ^ (random.random(n_rows) < 0.1)
    return matrix, pick(random, [noisy, causes.all(axis=1), np.abs(noisy - softness[:, 0])])


def random_options(random, items):
    options = {
        "top_k": pick(random, [1, 2, 5, 100]),
        "alpha": pick(random, [0.05, 0.9, 1]),
        "max_len": pick(random, [2, 3, 4, None]),
        "include": sorted(random.choice(items, pick(random, [0, 0, 0, 1, 2])).tolist()),
    }
    options["min_len"] = min(pick(random, [1, 1, 2, 3]), options["max_len"] or 3)
    if random.random() < 0.4:
        options |= {"min_count": pick(random, [0.5, 2, 6])}
        options |= {"rank_by": pick(random, ["leverage", "lift", "lift"])}
    return options


def random_strata(random, n_rows):
    return pick(random, [None, None, *(random.integers(k, size=n_rows) for k in (1, 2, 7))])


@pytest.fixture(params=["as it is", "in small steps", "by sweeps"])
def steps(request, tune):
    """Small steps take small data down the paths of large data."""
    if request.param == "in small steps":
        tune(FIRST_ITEMS=4, PILOT_ITEMS=2, PAIRS_BETWEEN_BARS=2, FIRST_TESTS=2)
        tune(SUPPORTS_AT_ONCE=100, MOST_SUPPORTS_KEPT=60)
    if request.param == "by sweeps":
        tune(FEWEST_SWEPT=1, ROUGH_ITEMSET=-1e9, HEADS_AT_ONCE=3, TAILS_AT_ONCE=5)
        tune(BLOCKS_BETWEEN_BARS=1)
    return request.param_index % 2


@pytest.mark.parametrize("n_cases", [20, pytest.param(300, marks=pytest.mark.sweep)])
def test_the_best_are_those_of_ranking_everything(steps, n_cases):
    random, n_found = np.random.default_rng(steps), np.zeros(2)
    for _ in range(n_cases):
        matrix, y = random_scores(random)
        strata, items = random_strata(random, len(matrix)), list(range(matrix.shape[1]))
        excluded = [items.pop()] if random.random() < 0.2 else []
        options = random_options(random, items)
        everything = Everything.of_matrix(matrix[:, items], strata)
        given = options | {"strata": strata, "exclude": excluded, "clusters": False}
        db = ufim.Database(matrix, exclusive=False)
        assert_rows(found := ufim.surprising(db, **given), everything.best(**options))
        n_found[0] += len(found) * (options["alpha"] < 1)
        if y.min() < y.max():
            assert_rows(
                found := ufim.contrast(db, y, distinct=False, **given),
                everything.best(y, **options),
            )
            n_found[1] += len(found) * (options["alpha"] < 1)
    assert n_found.min() > n_cases / 10


def test_a_stratum_without_the_outcome_lends_support_but_no_chance():
    strata, y = np.arange(24) // 12, np.arange(24) < 6
    matrix = np.column_stack([strata == 1, np.arange(24) % 12 < 7]) * 1.0
    matrix[0, 0] = 1
    options = {"top_k": 1, "alpha": 1, "rank_by": "lift", "min_count": 10}
    found = ufim.contrast(matrix, y, strata=strata, **options)
    assert_rows(found, Everything.of_matrix(matrix, strata).best(y, **options))
    assert found.lift.tolist() == [2]


def everything_in(worlds, strata, left_out=()):
    def probabilities(itemset):
        vector = worlds.probabilities(frozenset(itemset))
        return np.array(vector, float) * (not worlds.holds_lineage(itemset))

    items = [item for item in worlds.database().items if item not in left_out]
    return Everything(probabilities, items, strata)


def test_the_model_is_honoured(steps):
    random, n_found = np.random.default_rng(steps), 0
    for _ in range(30):
        worlds = random_model(random, max_rows=25, max_leaves=4)
        db = worlds.database()
        if len(db) < 8:
            continue
        strata, y = random_strata(random, len(db)), random.integers(3, size=len(db)) / 2
        options = random_options(random, db.items) | {"include": (), "min_len": 1}
        everything = everything_in(worlds, strata)
        assert_rows(ufim.surprising(db, strata=strata, **options), everything.best(**options))
        found = ufim.contrast(db, y, strata=strata, distinct=False, **options)
        assert_rows(found, everything.best(y, **options))
        n_found += len(found)

        sets = [s for k in (2, 3) for s in combinations(db.items, k) if not worlds.holds_lineage(s)]
        tested = ufim.significance(ufim.evaluate(db, sets), strata)
        assert_rows(tested, {itemset: everything.surprise(itemset) for itemset in sets})
    assert n_found > 5


def test_significance_of_closed_itemsets_and_of_rules(steps):
    random, n_rules = np.random.default_rng(steps), 0
    for _ in range(15):
        matrix, _ = random_scores(random)
        strata = random_strata(random, len(matrix))
        everything = Everything.of_matrix(matrix, strata)
        found = ufim.pfcim(ufim.Database(matrix, exclusive=False), min_count=2, max_len=4)
        tested = ufim.significance(found, strata)
        is_single = found.itemsets.lengths == 1
        assert np.isnan([tested[is_single][name] for name in ("lift", "adjusted_p_value")]).all()
        longer = tested[~is_single]
        assert_rows(longer, {itemset: everything.surprise(itemset) for itemset in longer.itemsets})

        for rule in ufim.significance(ufim.association_rules(found, 0.7)[:30], strata):
            chance, p_value = everything.split(rule.antecedents, rule.consequents)
            factor = search_factor(matrix.shape[1], len(rule.antecedents + rule.consequents), 0)
            assert rule.lift == pytest.approx(rule.support * len(matrix) / chance)
            assert rule.leverage == pytest.approx(rule.support - chance / len(matrix))
            assert rule.p_value == pytest.approx(p_value, 1e-6, 0)
            assert rule.adjusted_p_value == pytest.approx(min(p_value * factor, 1), 1e-6, 0)
            n_rules += 1
    assert n_rules > 50
