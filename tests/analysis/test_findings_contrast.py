"""`contrast` on raw tables, with amounts and gaps for an outcome, and with distinct rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import ufim

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": RANDOM.integers(20, 70, 3000),
        "job": RANDOM.choice(["clerk", "cook", "smith", "nurse"], 3000),
        "town": RANDOM.choice(["Aden", "Bern"], 3000),
    }
)
COOKS = (FRAME.job == "cook") & (FRAME.town == "Bern")
OLD = FRAME.age > FRAME.age.quantile(0.8, "lower")
WRONG = RANDOM.random(3000) < np.where(COOKS | OLD, 0.6, 0.1)
LOSS = RANDOM.normal(size=3000) + 2 * COOKS


def slices(found):
    return [found.source.probabilities(itemset) > 0 for itemset in found.itemsets]


def test_two_planted_slices_of_a_raw_frame_are_two_rows():
    found = ufim.contrast(FRAME, WRONG)
    np.testing.assert_array_equal(slices(found), [OLD, COOKS])
    assert found.rate == pytest.approx([WRONG[OLD].mean(), WRONG[COOKS].mean()])
    assert found.other_rate == pytest.approx([WRONG[~OLD].mean(), WRONG[~COOKS].mean()])
    assert len(ufim.contrast(FRAME, WRONG, distinct=False)) == 20
    assert list(ufim.contrast(FRAME.assign(wrong=WRONG), "wrong")) == list(found)
    with pytest.raises(ValueError, match="the columns are 'age', 'job', 'town'"):
        ufim.contrast(FRAME, "Town")


def test_a_rough_slice_gives_way_to_the_true_one():
    # The rough one also holds half of another slice, and so at first has the most leverage.
    kind = np.repeat([0, 1, 2, 3], [6000, 1000, 800, 800])
    y = np.arange(len(kind)) % 10 < np.array([1, 9, 5, 5])[kind]
    held = np.column_stack([np.isin(kind, [1, 2]), kind == 1, kind > 1])
    ask = partial(ufim.contrast, held, y, max_len=1, clusters=False)
    assert list(ask(top_k=1).itemsets) == [(0,)]
    assert set(ask().itemsets) == {(1,), (2,)}


@pytest.mark.parametrize("softness", [0, 0.2])
def test_distinct_rows_are_the_same_among_listed_findings_as_by_searches(softness, tune):
    random = np.random.default_rng(1)
    held = random.random((4000, 9)) < 0.4
    y = random.random(4000) < 0.1 + 0.25 * sum(held[:, i] & held[:, i + 1] for i in (0, 2, 4))
    scores, answers = held * (1 - softness * random.random(held.shape)), []
    for most in (0, 10**6):
        tune(LISTED_PER_SET_MET=most)
        answers.append(list(ufim.contrast(scores, y, strata=np.arange(4000) % 3)))
    assert answers[0] == answers[1] and len(answers[0]) >= 3


def test_amounts_have_means_and_no_lift_if_some_are_negative():
    (row,) = found = ufim.contrast(FRAME, LOSS)
    np.testing.assert_array_equal(slices(found), [COOKS])
    assert (row.mean, row.other_mean) == pytest.approx((LOSS[COOKS].mean(), LOSS[~COOKS].mean()))
    assert row.leverage == pytest.approx((COOKS * (LOSS - LOSS.mean())).mean())
    assert np.isnan([row.lift, row.lift_low]).all()
    (lowering,) = ufim.contrast(FRAME, 1000 - 50 * LOSS, alternative="less")
    assert lowering.items == row.items and lowering.p_value == pytest.approx(row.p_value, 1e-6, 0)
    assert lowering.lift_low < lowering.lift < lowering.lift_high < 1


def test_whole_numbers_are_classes_only_if_they_are_few():
    assert set(ufim.contrast(FRAME, 5 + 2 * WRONG, 1).group) == {"5", "7"}
    assert "mean" in ufim.contrast(FRAME, np.round(10 * LOSS), 1).columns


@pytest.mark.parametrize("outcome", [WRONG, LOSS, np.where(WRONG, "bad", "good")])
def test_rows_without_an_outcome_are_left_out_and_counted(outcome):
    db, is_known = ufim.Database(FRAME, format="conditions"), np.arange(3000) % 3 > 0
    found = ufim.contrast(db, pd.Series(outcome).where(is_known), 2, strata=FRAME.index % 2)
    strata = np.flatnonzero(is_known) % 2
    expected = ufim.contrast(db[is_known], np.asarray(outcome)[is_known], 2, strata=strata)
    assert "leaves out 1,000 transactions without an outcome" in repr(found)
    assert list(found.itemsets) == list(expected.itemsets) != []
    for name in ("expected_support", "leverage", "lift_low", "p_value"):
        np.testing.assert_allclose(found[name], expected[name], 1e-6)


def test_scores_are_not_taken_for_a_raw_frame():
    scores = pd.DataFrame(RANDOM.random((3000, 3)), columns=list("abc"))
    assert ufim.contrast(scores.assign(loss=LOSS), "loss").source.items == tuple("abc")
    assert ufim.contrast(scores.assign(job=FRAME.job), WRONG, 1).itemsets[0] == ("job=cook",)
    scores.loc[7, "b"] = np.nan
    with pytest.raises(ValueError, match="missing="):
        ufim.contrast(scores, WRONG)


def test_findings_are_tested_again_over_their_own_rows_alone():
    found = ufim.contrast(FRAME[:2000], WRONG[:2000])
    again = ufim.evaluate(FRAME[2000:], found, outcome=WRONG[2000:])
    everything = ufim.contrast(again.source, WRONG[2000:], 9999, 1, max_len=2, distinct=False)
    p_values = dict(zip(everything.itemsets, everything.p_value, strict=True))
    assert again.p_value == pytest.approx([p_values[items] for items in found.itemsets], 1e-9, 0)
    assert again.adjusted_p_value.min() == len(found) * again.p_value.min()


def test_conditions_on_one_column_are_not_set_against_each_other():
    db = ufim.Database(FRAME, format="conditions")
    assert not len(ufim.surprising(db, max_len=3)) + len(ufim.surprising(db, alternative="less"))
    assert not len(ufim.contrast(db, "job=cook", max_len=2))
    tested = ufim.significance(ufim.evaluate(db, [db.items[0:3:2], ["job=cook", "town=Bern"]]))
    assert np.isnan(tested.p_value).tolist() == [True, False]


@pytest.mark.parametrize("n_empty", [0, 50])
def test_partitions_give_the_same(n_empty, tune):
    dd = pytest.importorskip("dask.dataframe")
    tune(USUAL_PARTITION_SIZE=-1, LEAST_TASK_SIZE=1)
    random = np.random.default_rng(2)
    drift = np.cumsum(random.normal(size=(600, 1)), axis=0) / 3
    scores = 1 / (
        1 + np.exp(random.normal(size=(600, 4)) - drift - 2 * random.normal(size=(600, 1)))
    )
    frame = pd.DataFrame(scores, columns=list("abcd"))
    options = {"transactions": 600 + n_empty} if n_empty else {}
    both = (
        ufim.dask.Partitions(dd.from_pandas(frame, 3), **options),
        ufim.Database(frame, **options),
    )
    loss = np.where(np.arange(600) % 7, random.normal(size=600) + 4 * scores[:, 0], np.nan)
    by_row = {"strata": np.arange(600) % 2, "clusters": random.integers(30, size=600)}
    asks = [lambda data: ufim.surprising(data, max_len=3)]
    if not n_empty:
        asks.append(lambda data: ufim.contrast(data, loss, max_len=2, **by_row))
    for ask in asks:
        found, expected = map(ask, both)
        assert found.parameters == expected.parameters and found.parameters["n_clusters"]
        assert list(found.itemsets) == list(expected.itemsets) != []
        for name, column in expected.columns.items():
            np.testing.assert_allclose(found[name], column, 1e-6)


def test_two_planted_slices_of_adult_are_two_rows(shared):
    adult = pd.read_csv(shared / "data/real/adult.csv.gz", skipinitialspace=True)
    women = (adult.age > 50) & (adult.sex == "Female")
    sellers = (adult.occupation == "Sales") & (adult["hours-per-week"] > 40)
    y = np.random.default_rng(0).random(len(adult)) < np.where(women | sellers, 0.4, 0.1)
    # The second search finds sellers who work over 35 hours, whom the third makes needless.
    np.testing.assert_array_equal(slices(ufim.contrast(adult, y, max_len=2)), [women, sellers])
