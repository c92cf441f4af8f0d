"""What users rely on in `surprising`, `contrast` and `significance`, and their errors."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import ufim


def noise(random, n_rows=600, n_items=8, n_strata=4):
    """Scores that are independent within strata, whose rates they all follow."""
    strata = random.integers(n_strata, size=n_rows)
    rates = np.linspace(0.05, 0.7, n_strata)[strata]
    held = random.random((n_rows, n_items + 1)) < rates[:, np.newaxis]
    scores = np.abs(held[:, 1:] - random.beta(1, 20, (n_rows, n_items)))
    return scores, held[:, 0], strata


@pytest.fixture(scope="module")
def survey():
    scores, outcome, strata = noise(np.random.default_rng(0))
    columns = {"site": np.array(list("nsew"))[strata], "wet": strata > 1, "ill": outcome}
    db = ufim.Database(scores, list("abcdefgh"))
    return ufim.Database._of(db._transactions._replace(metadata=pa.table(columns)))


def test_the_p_values_of_r_arules_on_groceries(shared):
    db = ufim.read(shared / "data/real/groceries.csv")
    rules = ufim.association_rules(ufim.pfim(db, 0.001), 0.5, max_consequent_len=1)
    tested = ufim.significance(rules, correction="bonferroni")
    assert len(tested) == 5668
    assert np.count_nonzero(tested.p_value <= 0.01) == 5594
    assert np.count_nonzero(tested.adjusted_p_value <= 0.01) == 1815


def test_on_certain_data_it_is_fishers_test():
    held = noise(np.random.default_rng(1))[0] > 0.5
    found = ufim.significance(ufim.mine(held, top_k=5, min_len=2, max_len=2))
    for row in found:
        table = stats.contingency.crosstab(*held[:, row.items].T).count
        assert row.p_value == pytest.approx(stats.fisher_exact(table, "greater").pvalue, 1e-10, 0)


@pytest.mark.parametrize("n_shuffles", [5, pytest.param(40, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("is_certain", [False, True])
def test_shuffles_within_strata_seldom_show_anything(is_certain, n_shuffles):
    random, n_false = np.random.default_rng(2), np.zeros(3)
    scores, outcome, strata = noise(random, 300, 6)
    scores = scores.round() if is_certain else scores
    assert len(ufim.surprising(scores)) and len(ufim.contrast(scores, outcome))
    classes = np.where(outcome, "x", random.choice(list("abcdefg"), len(outcome)))
    for _ in range(n_shuffles):
        for stratum in range(4):
            scores[strata == stratum] = random.permuted(scores[strata == stratum], axis=0)
        n_false[0] += len(ufim.surprising(scores, strata=strata)) > 0
        n_false[1] += len(ufim.contrast(scores, outcome, strata=strata)) > 0
        n_false[2] += len(ufim.contrast(scores, classes, max_len=1, strata=strata)) > 0
    assert n_false.max() <= 0.05 * n_shuffles


def test_planted_patterns_are_found_beside_a_confounder():
    random = np.random.default_rng(3)
    scores, outcome, strata = noise(random, 4000, 12)
    scores[np.ix_(random.random(4000) < 0.15, [2, 5, 9])] = 0.95
    outcome |= (scores[:, [0, 1]] > 0.5).all(axis=1)
    found = ufim.surprising(scores, strata=strata)
    assert set(found.itemsets) == {(2, 5), (2, 9), (5, 9), (2, 5, 9)}
    assert len(ufim.surprising(scores, max_len=2)) == 66
    ask = partial(ufim.contrast, scores, outcome, strata=strata)
    assert set(ask(distinct=False).itemsets) == {(0,), (1,), (0, 1)}
    assert list(ask().itemsets) == [(0, 1)]


def test_an_itemset_is_found_though_none_of_its_parts_is():
    first, second = np.random.default_rng(4).random((2, 400)) < 0.5
    table = np.column_stack([first, second, first == second]) * 0.99
    assert list(ufim.surprising(table).itemsets) == [(0, 1, 2)]
    assert list(ufim.contrast(table[:, :2], first == second).itemsets) == [(0, 1)]


def assert_same(found, expected):
    assert list(found.itemsets) == list(expected.itemsets)
    assert len(found)
    for name in ("expected_support", "variance", "leverage", "lift", "adjusted_p_value"):
        np.testing.assert_allclose(found[name], expected[name], 1e-9)


def test_every_form_of_strata(survey):
    frame, ask = survey.metadata.to_pandas(), partial(ufim.surprising, survey, 5, 1)
    vectors = frame.site, list(frame.site), frame.site.astype("category"), survey.metadata["site"]
    for strata in (["site"], ["wet", "site"], frame[["site", "wet"]], *vectors):
        assert_same(ask(strata), ask("site"))
    assert "strata=('site',), n_strata=4" in repr(ask("site"))
    assert_same(ask(np.zeros(600)), ask(None))


def test_every_form_of_outcome(survey):
    ill = survey.metadata["ill"].to_numpy()
    for outcome in (ill, ill.tolist(), list(ill), ill.astype(int), pd.array(ill, "boolean")):
        assert_same(ufim.contrast(survey, outcome), ufim.contrast(survey, "ill"))
    # Only an item shares its scorer's errors with the others, so its p-values are greater.
    by_vector = ufim.contrast(survey, survey.probabilities("a"), 2, exclude="a", distinct=False)
    by_item = ufim.contrast(survey, "a", 2, distinct=False)
    np.testing.assert_allclose(by_item.lift, by_vector.lift)
    assert len(by_item) == 2 and (by_item.p_value > by_vector.p_value).all()


def test_text_compares_each_value_with_the_rest(survey):
    found = ufim.contrast(survey, "site", 3, alpha=1)
    assert found.group.tolist() == list("eeewww")  # in the others every item is rarer
    alone = ufim.contrast(survey, survey.metadata["site"].to_numpy() == "w", 3, alpha=1)
    assert list(found[3:].itemsets) == list(alone.itemsets)
    np.testing.assert_allclose(found[3:].adjusted_p_value, 4 * alone.adjusted_p_value)
    assert pickle.loads(pickle.dumps(found)).to_pandas().equals(found.to_pandas())


def test_an_outcome_item_is_not_explained_by_its_relatives():
    scores, _, strata = noise(np.random.default_rng(5), n_items=2)
    table = np.column_stack([scores, np.eye(4)[strata][:, 2:] * 0.9])
    db = ufim.Database(table, ["a", "b", "cat", "dog"], exclusive=[["cat", "dog"]])
    found = ufim.contrast(db.with_hierarchy({"dog": "pet"}), "dog", alpha=1)
    assert set(found.itemsets) == {("a",), ("b",), ("a", "b")}


def test_significance_agrees_with_surprising(survey):
    found = ufim.surprising(survey, exclude="h")
    assert_same(ufim.significance(found), found)
    tested = ufim.significance(ufim.mine(survey, 0.15, max_len=2), "site", "bh")
    pairs = tested[tested.itemsets.lengths == 2]
    np.testing.assert_allclose(pairs.adjusted_p_value, stats.false_discovery_control(pairs.p_value))


def test_an_empty_result_has_its_columns_and_says_what_came_nearest(survey):
    nothing = ufim.surprising(survey, strata="site")
    (best,) = ufim.surprising(survey, 1, 1, "site", max_len=2)
    assert f"The nearest, {{{', '.join(best.items)}}}, has leverage" in repr(nothing)
    assert nothing.to_arrow().schema.names == ufim.surprising(survey).to_arrow().schema.names
    assert "The nearest" in repr(ufim.contrast(survey, "ill", strata="site"))
    assert len(ufim.significance(nothing)) == 0
    for data in ([], [[]], [["a"]], [["a", "b"]] * 3):
        assert "No itemset that differs from chance" in repr(ufim.surprising(data))


def test_threads_and_progress_change_nothing():
    scores, outcome, strata = noise(np.random.default_rng(6), 3000, 60)
    for ask in (partial(ufim.surprising, scores), partial(ufim.contrast, scores, outcome)):
        for within in (None, strata // 2):
            seen = []
            found = ask(strata=within, max_len=3, n_jobs=3, progress=seen.append)
            assert_same(found, ask(strata=within, max_len=3, n_jobs=1))
            fractions = [progress.fraction for progress in seen]
            assert fractions == sorted(fractions) and 0 < fractions[-1] <= 1


def test_a_hopeless_search_is_refused_with_advice():
    scores = np.random.default_rng(7).random((200, 500)).round()
    with pytest.raises(ufim.TooManyItemsetsError, match=r"3 items.*max_len=2.*max_itemsets=None"):
        ufim.surprising(scores, max_len=4)
    with pytest.raises(ufim.TooManyItemsetsError, match="more than 100 itemsets of 3 items"):
        ufim.surprising(scores[:, :12], max_len=4, max_itemsets=100)
    assert len(ufim.surprising(scores, max_len=2)) == 0


def test_partitions_give_the_same(survey):
    array = pytest.importorskip("dask.array")
    scores, outcome, strata = noise(np.random.default_rng(0))
    partitions = ufim.dask.Partitions(array.from_array(scores, (200, -1)), survey.items)
    assert_same(ufim.surprising(partitions), ufim.surprising(survey))
    options = {"strata": strata, "alpha": 1}
    found = ufim.contrast(partitions, outcome, **options)
    assert_same(found, ufim.contrast(survey, outcome, **options))
    assert found.source is partitions
    checked = ufim.validate(found, scores > 0.5)
    assert list(checked.high) == list(
        ufim.validate(ufim.evaluate(survey, found), scores > 0.5).high
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": [1, 2, 3]}, r"strata has the shape \(3,\), but there are 600"),
        ({"strata": "sight"}, "no metadata column 'sight'; the columns are 'site'"),
        ({"strata": ["site", "a"]}, "'a' is an item"),
        ({"strata": [0.0] * 599 + [np.nan]}, "strata has no value in row 599"),
        ({"strata": pd.array(["a", None] * 300, "string")}, "strata has no value in row 1"),
        ({"strata": np.arange(600)}, "a stratum of its own"),
        ({"outcome": np.ones(600, bool)}, "outcome never varies"),
        ({"outcome": ["x"] * 600}, "outcome never varies"),
        ({"outcome": np.r_[np.ones(599), np.nan]}, "outcome never varies"),
        ({"outcome": np.r_[np.ones(599), np.inf]}, "outcome is infinite in row 599"),
        ({"outcome": np.arange(-9, 591), "rank_by": "lift", "min_count": 5}, "has no lift"),
        ({"outcome": [None] * 600}, "outcome has no value in any row"),
        ({"clusters": "site"}, "clusters: 4 are too few to test anything"),
        ({"clusters": "patient"}, "clusters: there is no metadata column 'patient'"),
        ({"clusters": [*range(599), None]}, "clusters has no value in row 599"),
        ({"clusters": True}, "not True"),
        ({"alternative": "two-sided"}, "alternative must be one of"),
        ({"max_len": "long"}, "max_len must be a number"),
        ({"outcome": ["x", 1] * 300}, "all text, or all bools"),
        ({"outcome": np.ones((600, 2))}, r"has the shape \(600, 2\)"),
        ({"outcome": "il"}, "no item or metadata column 'il'"),
        ({"outcome": "a", "include": "a"}, "include: 'a' is the outcome"),
        ({"alpha": 5}, "alpha is a probability"),
        ({"rank_by": "lift"}, "needs min_support or min_count"),
        ({"rank_by": "rate"}, "rank_by must be one of"),
        ({"top_k": 0}, "top_k must be a whole number"),
        ({"max_itemsets": "many"}, "max_itemsets must be a number"),
    ],
)
def test_bad_input_is_named(survey, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ufim.contrast(survey, **{"outcome": "ill"} | options)


def test_what_cannot_be_tested_is_refused(survey):
    with pytest.raises(ValueError, match="max_len must be a whole number of at least 2"):
        ufim.surprising(survey, max_len=1)
    with pytest.raises(TypeError, match="not a Database"):
        ufim.significance(survey)
    with pytest.raises(ValueError, match="21 items is too long"):
        ufim.significance(ufim.pfcim(np.ones((3, 21)), 0.5))
    rules = pickle.loads(pickle.dumps(ufim.association_rules(ufim.mine(survey, 0.2), 0.5)))
    with pytest.raises(ValueError, match="needs the transactions"):
        ufim.significance(rules)


def test_a_rare_item_that_marks_a_rare_outcome_is_found():
    held = np.random.default_rng(0).random((20_000, 200)) < 0.01
    held[:, 0] = np.isin(np.arange(20_000), [0, 1, 2, 3, 100])
    found = ufim.contrast(held, np.arange(20_000) < 12, max_len=2, clusters=False)
    assert list(found.itemsets) == [(0,)]
    assert found.p_value[0] == pytest.approx(stats.hypergeom.sf(3, 20_000, 12, 5))


def test_strata_do_not_hide_the_extension_of_a_set_that_was_never_measured():
    random, n = np.random.default_rng(0), 8000
    certain = random.random((n, 1)) < 0.5
    followers = 0.4 + 0.2 * certain + random.normal(0, 0.03, (n, 3))
    firsts = random.random((n, 12)) < 0.5
    seconds = firsts ^ (random.random((n, 12)) < 0.47)
    table, strata = np.hstack([followers, certain, firsts, seconds]), random.integers(4, size=n)
    options = {"strata": strata, "alpha": 1}
    everything = ufim.surprising(table, 100_000, **options)
    top_k = list(everything.itemsets).index((0, 1, 2, 3)) + 1
    assert_same(ufim.surprising(table, top_k, **options), everything[:top_k])


def test_the_other_rate_is_adjusted_for_strata():
    # The item doubles the rate in both strata, but is common in the one where that is low.
    sizes, n_hits = [900, 100, 100, 900], [180, 10, 80, 360]
    held, strata = np.repeat([1.0, 0, 1, 0], sizes), np.repeat([0, 0, 1, 1], sizes)
    outcome = np.concatenate([np.arange(n) < k for n, k in zip(sizes, n_hits, strict=True)])
    assert outcome[held == 1].mean() < outcome[held == 0].mean()
    (row,) = ufim.contrast(held[:, np.newaxis], outcome, strata=strata)
    assert (row.rate, row.other_rate) == pytest.approx((0.26, 0.13))
