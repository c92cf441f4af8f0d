"""The findings' test: against its twin, on dependent rows, and what the title says of those."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from ranking import Everything, assert_rows
from scipy import signal, sparse
from shuffles import Split

import ufim

PAIRS = list(combinations(range(5), 2))


def linked(random, n=900):
    """Rare and common scores, soft and certain, that follow one cause. Item 4 avoids it."""
    cause = random.random(n) < 0.15
    chances = np.where(
        cause[:, np.newaxis], [0.5, 0.3, 0.2, 0.4, 0.03], [0.1, 0.05, 0.02, 0.05, 0.25]
    )
    held = random.random((n, 5)) < chances
    return held * np.where([1, 1, 0, 0, 1], random.beta(6, 1, (n, 5)), 1), cause


def assert_interval(row, split):
    if row.lift > 1e-9:
        ends = np.array([[row.lift_low, row.lift_high], split.interval()])
        # With clusters, Student's quantile is approximate.
        np.testing.assert_allclose(
            *np.log(ends / row.lift), 1e-9 if split.clusters is None else 2e-2
        )


def series(random, n_rows, n_items, autocorrelation):
    noise = random.normal(size=(n_rows + 500, n_items)) * (1 - autocorrelation**2) ** 0.5
    return signal.lfilter([1], [1, -autocorrelation], noise, axis=0)[500:]


@pytest.mark.parametrize("alternative", ["greater", "less"])
@pytest.mark.parametrize("options", ["", "strata", "clusters", "strata clusters existence"])
@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_p_values_and_intervals_are_those_of_the_twin(form, options, alternative):
    random = np.random.default_rng(0)
    matrix, _ = linked(random, 2300)  # more than one tile
    if form == "dense":
        matrix[:, :2] = np.maximum(matrix[:, :2], random.random((2300, 2)) / 20)
    strata = random.integers(3, size=2300) if "strata" in options else None
    clusters = random.integers(40, size=2300) if "clusters" in options else None
    weights = random.choice([0, 0.5, 1, 1], 2300) if "existence" in options else None
    data = sparse.csr_array(matrix) if form == "sparse" else matrix
    found = ufim.evaluate(ufim.Database(data, exclusive=False, existence=weights), PAIRS)
    given = False if clusters is None else clusters
    tested = ufim.significance(found, strata, clusters=given, alternative=alternative)
    assert tested.p_value.min() < 1e-3
    for row in tested:
        split = Split(*matrix[:, row.items].T, weights, strata, clusters)
        p_value = split.p_value(1 if alternative == "greater" else -1)
        assert row.p_value == pytest.approx(p_value, rel=1e-4, abs=0)
        assert_interval(row, split)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(s, marks=pytest.mark.sweep) for s in range(2, 20))]
)
def test_with_clusters_and_amounts_the_best_are_those_of_ranking_everything(seed, sign, tune):
    tune(PILOT_ITEMS=2, FIRST_TESTS=2)
    random = np.random.default_rng(seed)
    matrix, cause = linked(random)
    strata = random.integers(2, size=900) if seed % 2 else None
    clusters = np.argsort(np.argsort(cause + random.random(900) * 1.5)) // 12  # like each other
    everything = Everything.of_matrix(matrix, strata, clusters, sign)
    db = ufim.Database(matrix, exclusive=False)
    given = {
        "strata": strata,
        "clusters": clusters,
        "alternative": "greater" if sign > 0 else "less",
    }
    n_found = 0
    for top_k in (2, 50):
        options = {"top_k": top_k, "alpha": 0.9, "max_len": 2}
        assert_rows(found := ufim.surprising(db, **options, **given), everything.best(**options))
        n_found += len(found)
        for y in (cause, np.exp(2 * cause + random.normal(size=900) / 2)):
            found = ufim.contrast(db, y, distinct=False, **options, **given)
            assert_rows(found, everything.best(y, **options))
            n_found += len(found)
            for row in found:
                split = Split(matrix[:, row.items].prod(axis=1), y, None, strata, clusters)
                assert_interval(row, split)
    assert n_found >= 4


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_certain_data_with_clusters_agrees_with_the_twin(form):
    matrix, cause = linked(np.random.default_rng(0))
    held, clusters = np.ceil(matrix), np.argsort(np.argsort(cause, kind="stable")) // 20
    options = {"top_k": 50, "alpha": 1, "max_len": 3}
    found = ufim.surprising(
        ufim.Database(form(held), exclusive=False), clusters=clusters, **options
    )
    assert_rows(found, Everything.of_matrix(held, None, clusters).best(**options))
    for row in found[found.itemsets.lengths == 2]:
        assert_interval(row, Split(*held[:, row.items].T, clusters=clusters))


def test_a_pair_that_the_clusters_set_aside_leaves_its_place_to_the_next():
    random, clusters = np.random.default_rng(0), np.arange(2000) // 100
    held = random.random((2000, 4)) < 0.3
    held[:, 0], held[:, 1] = clusters < 10, (clusters >= 3) & (clusters < 13)
    held[:, 3] |= held[:, 2] & (random.random(2000) < 0.4)
    assert list(ufim.surprising(held, 1, clusters=False).itemsets) == [(0, 1)]
    assert list(ufim.surprising(held, 1, clusters=clusters).itemsets) == [(2, 3)]


def test_the_saddlepoint_is_no_bolder_than_shuffles():
    random = np.random.default_rng(1)
    a, b = random.beta(0.1, 1.5, (2, 150))
    b[np.argsort(a)[-4:]] = 0.6
    (row,) = ufim.contrast(a[:, np.newaxis], b, alpha=1, clusters=False)
    shuffled = random.permuted(np.tile(b, (40_000, 1)), axis=1) @ a
    assert 5 < np.count_nonzero(shuffled >= a @ b) <= row.p_value * 40_000 < 1000


@pytest.mark.parametrize("n_runs", [40, pytest.param(300, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("is_soft", [False, True])
def test_dependent_rows_seldom_show_anything(is_soft, n_runs):
    random, n_false = np.random.default_rng(2), np.zeros(3)
    patients = np.repeat(np.arange(250), 8)
    for _ in range(n_runs):
        hours = series(random, 2000, 8, 0.95)
        visits = random.normal(size=(250, 8))[patients] + random.normal(size=(2000, 8)) / 2
        hours, visits = (
            1 / (1 + np.exp(2 - 4 * x)) if is_soft else x > 0.5 for x in (hours, visits)
        )
        n_false[0] += len(ufim.surprising(hours, max_len=2)) > 0
        n_false[1] += len(ufim.surprising(visits, max_len=2, clusters=patients)) > 0
        n_false[2] += len(ufim.surprising(hours, max_len=2, clusters=False)) > 0
    assert n_false[0] <= 0.1 * n_runs and n_false[1] <= 0.05 * n_runs
    assert n_false[2] > 0.8 * n_runs


def test_blocks_keep_a_true_pair_and_the_title_counts_what_they_set_aside():
    values = series(np.random.default_rng(3), 4000, 10, 0.95)
    values[:, 1] += values[:, 0]
    found, naive = (ufim.surprising(values > 0, max_len=2, clusters=c) for c in ("auto", False))
    assert list(found.itemsets) == [(0, 1)]
    assert "clusters='blocks', n_clusters=" in repr(found)
    assert f"set aside {len(naive) - 1} findings" in repr(found) and len(naive) > 3
    assert "blocks" not in repr(naive)
    assert repr(ufim.significance(ufim.significance(naive))).count("in blocks") == 1


def test_one_series_among_the_items_and_an_outcome_that_is_one_call_for_blocks():
    random = np.random.default_rng(4)
    values = np.column_stack([series(random, 1000, 2, 0.9), random.normal(size=(1000, 3))])
    assert ufim.contrast(values[:, 1:] > 0, values[:, 0]).parameters["clusters"] == "blocks"
    assert ufim.contrast(values[:, 2:] > 0, values[:, 0]).parameters["clusters"] is None
    assert ufim.surprising(values[:, 1:] > 0).parameters["clusters"] is None


def test_a_slow_drift_under_much_noise_gets_blocks():
    random = np.random.default_rng(9)
    values = random.normal(size=(3000, 6)) + np.sin(np.arange(3000) / 150)[:, np.newaxis] / 2
    assert np.corrcoef(values[1:, 0] > 0, values[:-1, 0] > 0)[0, 1] < 5 / 3000**0.5
    assert ufim.surprising(values > 0, max_len=2).parameters["clusters"] == "blocks"


def test_what_only_looks_like_order_gets_no_blocks():
    random = np.random.default_rng(5)
    held = linked(random)[0] > 0
    site = np.arange(900) // 300
    by_site = random.random((900, 4)) < (0.1 + 0.3 * site)[:, np.newaxis]
    rare = sparse.csr_array(random.random((900, 3000)) < 0.004)
    rows, items = np.nonzero(held)
    long = pd.DataFrame({"transaction": rows, "item": items})
    assert ufim.surprising(by_site).parameters["clusters"] == "blocks"
    for data, strata in [
        (held[np.lexsort(held.T)], None),  # a tally that was written out
        (by_site, site),
        (rare, None),
        (ufim.Database(long, transactions=2000), None),
    ]:
        assert ufim.surprising(data, strata=strata, max_len=2).parameters["clusters"] is None


def test_a_pair_that_never_meets_is_found_and_an_exclusive_group_is_not():
    random = np.random.default_rng(6)
    kind = random.integers(3, size=300)
    held = np.column_stack([random.random((300, 60)) < 0.4, np.eye(3)[kind]])
    held[:, 1] = (random.random(300) < 0.3) > held[:, 0]
    found = ufim.surprising(ufim.Database(held, exclusive=[[60, 61, 62]]), alternative="less")
    (row,) = found
    assert (row.items, row.lift, row.lift_low) == ((0, 1), 0, 0) and 0 < row.lift_high < 0.3
    assert "alternative='less'" in repr(found)
    with pytest.raises(ValueError, match="finds pairs"):
        ufim.surprising(held, alternative="less", max_len=3)


def test_the_length_is_cut_to_what_the_budget_allows():
    held = np.random.default_rng(7).random((200, 500)).round()
    assert "max_len=2" in repr(ufim.surprising(held))
    for max_itemsets, max_len in [(219, 2), (220, 3), (495, 4)]:  # C(12, 3) and C(12, 4)
        found = ufim.surprising(np.tile(held[:, :12], (5, 1)), 9999, 1, max_itemsets=max_itemsets)
        assert found.parameters["max_len"] == found.itemsets.lengths.max() == max_len
        assert ("stopped at" in repr(found)) == (max_len < 4)


@pytest.mark.parametrize("is_soft", [False, True])
def test_the_nearest_is_so_by_its_p_value_and_not_by_its_leverage(is_soft):
    held = np.random.default_rng(8).random((2000, 12)) < [0.5] * 10 + [0, 0]
    held[:12, 10] = held[10:22, 11] = True
    data = ufim.Database(held * (0.99 if is_soft else 1), exclusive=False)
    everything = ufim.surprising(data, 999, 1, max_len=2, clusters=False)
    nearest = everything.itemsets[int(everything.p_value.argmin())]
    assert nearest == (10, 11) != everything.itemsets[0]
    assert "The nearest, {10, 11}" in repr(ufim.surprising(data, max_len=2, clusters=False))


@pytest.mark.parametrize(("n_rows", "least"), [(3000, 7), (None, 19)])
def test_pairs_in_chexnets_scores_hold_in_its_labels(shared, n_rows, least):
    scores = pd.read_csv(shared / "data/real/chexnet_preds.csv", index_col=0)
    labels = pd.read_csv(shared / "data/real/chexnet_labels.csv.gz", index_col=0)[scores.columns]
    found = ufim.surprising(scores[:n_rows], max_len=2)
    truth = ufim.significance(ufim.evaluate(labels, list(found.itemsets)), clusters=False)
    assert truth.lift.min() > 1 and np.count_nonzero(truth.adjusted_p_value <= 0.05) >= least
