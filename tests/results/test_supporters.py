import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ufim

SCORES = pd.DataFrame(
    {"cat": [0.5, 1e-30, 0.0, 1.0, 0.5], "dog": [0.5, 0.5, 1.0, 0.75, 0.5]}, list("vwxyz")
)


def test_the_likeliest_come_first_and_no_score_is_too_small():
    db = ufim.Database(SCORES, existence=[1, 1, 1, 0.5, 1])
    metadata = pa.table({"site": list("abcde"), "id": range(5)})
    found = ufim.mine(ufim.Database._of(db._transactions._replace(metadata=metadata)), min_count=9)
    assert found.supporters({"dog", "cat"}).to_pydict() == {
        "position": [3, 0, 4, 1],
        "id": ["y", "v", "z", "w"],
        "probability": [0.375, 0.25, 0.25, 5e-31],
        "site": ["d", "a", "e", "b"],
        "id_": [3, 0, 4, 1],
    }


def test_rows_rules_and_single_labels_name_an_itemset():
    found = ufim.mine(SCORES.to_numpy(), min_count=1, measure="expected")
    rules = ufim.association_rules(found, 0)
    assert found.supporters(found[2], 2)["id"].to_pylist() == [3, 0]
    assert rules.supporters(rules[0], k=2) == found.supporters(found[2], 2)
    assert found.supporters(1, k=None)["position"].to_pylist() == [2, 3, 0, 1, 4]


def test_items_that_exclude_each_other_have_none():
    found = ufim.mine(ufim.Database([{"a": 0.5, "b": 0.5}], exclusive=True), min_count=1)
    assert found.supporters(["a", "b"]).shape == (0, 3)
    assert len(ufim.mine(found.source[:0], min_count=1).supporters("a", None)) == 0


def test_bad_arguments():
    found = ufim.mine(SCORES, min_count=1, measure="expected")
    for arguments, message in ((("cow",), "cow"), (([],), "empty"), (("cat", 0), "k must")):
        with pytest.raises(ValueError, match=message):
            found.supporters(*arguments)
    with pytest.raises(ValueError, match="supporters needs the transactions"):
        pickle.loads(pickle.dumps(ufim.association_rules(found))).supporters("cat")


@pytest.mark.parametrize("k", [1, 3, 40, 200])
def test_the_likeliest_are_those_of_a_stable_sort(k, tune):
    tune(RESULT_ROWS_AT_ONCE=7)
    p = np.random.default_rng(k).integers(0, 20, 100) / 20
    order = sorted(np.flatnonzero(p), key=lambda i: -p[i])
    likeliest = ufim.mine(p[:, np.newaxis], min_count=1).supporters(0, k)
    assert likeliest["position"].to_pylist() == order[:k]
