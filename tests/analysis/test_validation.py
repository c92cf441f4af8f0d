"""`validate`: true counts beside the exact intervals."""

import numpy as np
import pandas as pd
import pytest

import ufim


@pytest.fixture(scope="module")
def drawn():
    random = np.random.default_rng(0)
    scores = random.beta(0.5, 0.5, (400, 20))
    return scores, random.random(scores.shape) < scores


def test_counts_and_intervals_follow_their_definitions(drawn):
    scores, truth = (matrix[:30, :4] for matrix in drawn)
    for row in ufim.validate(ufim.mine(scores, top_k=12), truth, 0.8):
        masses = np.ones(1)
        for p in scores[:, row.items].prod(axis=1):
            masses = np.convolve(masses, [1 - p, p])
        assert (row.low, row.high) == tuple(np.searchsorted(masses.cumsum(), [0.1, 0.9]))
        assert row.true_count == truth[:, row.items].all(axis=1).sum()
        assert row.held == (row.low <= row.true_count <= row.high)


def test_calibrated_scores_hold_and_inflated_ones_do_not(drawn):
    scores, truth = drawn
    checked = ufim.validate(ufim.mine(scores, 0.1, max_len=2), truth)
    assert checked.held.mean() > 0.85
    assert f"90% interval held the true count for {checked.held.sum()} of 210" in repr(checked)
    assert ufim.validate(ufim.mine(scores**0.6, 0.1, max_len=2), truth).held.mean() < 0.1


def test_the_truth_is_matched_by_label_and_gets_the_hierarchy():
    db = ufim.Database([[0.9, 0.2, 0.7], [0.5, 0.8, 0.9]], ["cat", "dog", "sofa"])
    found = ufim.evaluate(db.with_hierarchy({"cat": "pet", "dog": "pet"}), [["pet", "sofa"], "cat"])
    for truth in ([["sofa", "cat"], ["dog", "sofa", "cup"]], np.array([[1, 0, 1], [0, 1, 1]])):
        assert ufim.validate(found, truth).true_count.tolist() == [2, 1]


def test_transactions_that_did_not_exist_may_be_left_out():
    db = ufim.Database([["a"], ["a"], ["a"]], existence=[0.5, 0.5, 1])
    (row,) = ufim.validate(ufim.evaluate(db, [["a"]]), [["a"]])
    assert (row.low, row.true_count, row.high) == (1, 1, 3)


@pytest.mark.parametrize(
    ("truth", "level", "message"),
    [
        ([["a", "b"]], 0.9, "truth has 1 transactions, but the scores have 2"),
        ([["a"], {"b": 0.5}], 0.9, "row 1 has 0.5 for 'b'"),
        ([["A"], ["B"]], 0.9, "truth has the items 'A', 'B', and the scores have 'a', 'b'"),
        ([["a"], ["b"]], 90, "level is a probability"),
    ],
)
def test_bad_input_is_named(truth, level, message):
    with pytest.raises(ValueError, match=message):
        ufim.validate(ufim.mine([["a", "b"], {"a": 0.5}], top_k=3), truth, level)


def test_an_arrays_columns_are_those_of_the_scores_whatever_their_labels():
    truth = np.random.default_rng(0).random((60, 3)) < [0.3, 0.6, 0.9]
    found = ufim.pfim(ufim.Database(truth * 0.9, items=[2, 1, 0]), 0.1, max_len=1)
    counts = dict(zip(found.itemsets, ufim.validate(found, truth).true_count, strict=True))
    assert counts == {(2 - column,): truth[:, column].sum() for column in range(3)}


@pytest.mark.parametrize(
    "truth",
    [
        [["cat", "sofa"], ["sofa"]],
        pd.DataFrame({"sofa": [True, True], "cat": [True, False]}),
        pd.DataFrame({"transaction": [0, 0, 1], "item": ["cat", "sofa", "sofa"]}),
    ],
    ids=["lists", "wide", "long"],
)
def test_a_class_that_the_truth_lacks_never_occurs(truth):
    db = ufim.Database([[0.9, 0.2, 0.7], [0.5, 0.8, 0.9]], ["cat", "dog", "sofa"])
    checked = ufim.validate(ufim.evaluate(db, [["dog"], ["dog", "sofa"], ["sofa"]]), truth)
    assert checked.true_count.tolist() == [0, 0, 2]
    assert "The truth never has 'dog'." in repr(checked)
    with_parents = db.with_hierarchy({"cat": "pet", "dog": "canine", "canine": "pet"})
    found = ufim.evaluate(with_parents, [["pet"], ["canine"], ["dog"]])
    assert ufim.validate(found, truth).true_count.tolist() == [1, 0, 0]


def test_a_matrix_that_lacks_a_column_is_refused(drawn):
    scores, truth = drawn
    with pytest.raises(ValueError, match="truth has 19 columns, but the scores have 20"):
        ufim.validate(ufim.mine(scores, 0.1, max_len=1), truth[:, 1:])


def test_rules_are_checked_as_their_itemsets_are(drawn):
    scores, truth = drawn[0][:60, :4], drawn[1][:60, :4] & [False, True, True, True]
    found = ufim.mine(scores, min_count=1)
    rules = ufim.association_rules(found, 0.2)[::-1]
    checked, itemsets = ufim.validate(rules, truth), ufim.validate(found, truth)
    assert list(checked) == list(rules)
    assert len(rules) > 20
    for rule in checked:
        whole = itemsets[rule.antecedents + rule.consequents]
        for name in ("true_count", "low", "high", "held"):
            assert getattr(rule, name) == getattr(whole, name)
        holding = truth[truth[:, rule.antecedents].all(axis=1)]
        confidence = holding[:, rule.consequents].all(axis=1).mean() if len(holding) else np.nan
        assert rule.true_confidence == pytest.approx(confidence, nan_ok=True)
    assert ufim.validate(rules[:0], truth).true_count.tolist() == []
