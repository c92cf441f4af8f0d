"""`evaluate` on many itemsets, on items that the data lacks, and under a model."""

import tracemalloc

import numpy as np
import pytest

import ufim
from ufim._analysis import evaluation

MATRIX = np.random.default_rng(0).random((30, 6))


@pytest.mark.parametrize("form", ["result", "reordered result", "lists", "generator", "matrix"])
def test_runs_of_itemsets_join_up(monkeypatch, form):
    monkeypatch.setattr(evaluation, "_CODES_PER_RUN", 7)
    monkeypatch.setattr(evaluation, "_LISTS_PER_RUN", 3)
    found = ufim.pfim(MATRIX, min_count=1, tau=0.01, min_len=3 if form == "matrix" else 1)
    found = found[np.random.default_rng(0).permutation(len(found))]
    lists = [[*items[::-1], items[0]] for items in found.itemsets]
    if form == "matrix":
        lists = [items for items in lists if len(items) == 4]
    itemsets = {"lists": lists, "generator": iter(lists)}.get(form, found)
    db = ufim.Database(MATRIX)
    if form == "reordered result":
        db = ufim.Database(MATRIX[:, ::-1], items=range(5, -1, -1))
    result = ufim.evaluate(db, np.array(lists) if form == "matrix" else itemsets)
    assert list(map(set, result.itemsets)) == list(map(set, lists))
    means = [MATRIX[:, items[:-1]].prod(axis=1).sum() for items in lists]
    np.testing.assert_allclose(result.expected_support, means, rtol=1e-12)


def test_little_memory_is_taken_beyond_the_columns(monkeypatch):
    monkeypatch.setattr(evaluation, "_CODES_PER_RUN", 1 << 14)
    found = ufim.pfim(np.ones((4, 18)), min_count=1)
    tracemalloc.start()
    try:
        result = ufim.evaluate(found.source, found)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.probabilistic_support == 4).all()
    assert peak < 1.5 * sum(column.nbytes for column in result.columns.values())


def test_the_place_of_an_empty_itemset_is_counted_across_runs(monkeypatch):
    monkeypatch.setattr(evaluation, "_LISTS_PER_RUN", 2)
    with pytest.raises(ValueError, match="itemset 3 is empty"):
        ufim.evaluate(MATRIX, [[0], [1], [2], []])


@pytest.mark.parametrize("data", [[["a", "b"], ["a"]], {"a": [1.0, 1.0], "b": [1.0, 0.0]}])
def test_unknown_items_may_count_as_absent(data):
    db = (
        ufim.Database(np.column_stack([*data.values()]), [*data])
        if isinstance(data, dict)
        else ufim.Database(data)
    )
    elsewhere = ufim.pfim([["a", "z"], ["b", 7]], min_count=1)
    with pytest.raises(ValueError, match='unknown="absent"'):
        ufim.evaluate(db, elsewhere)
    for itemsets in (elsewhere, list(elsewhere.itemsets)):
        result = ufim.evaluate(db, itemsets, min_count=1, unknown="absent")
        rows = {frozenset(s.items): (s.expected_support, s.frequentness) for s in result}
        wanted = dict.fromkeys(map(frozenset, elsewhere.itemsets), (0, 0))
        assert rows == wanted | {frozenset("a"): (2, 1), frozenset("b"): (1, 1)}
    assert db.items == ("a", "b")
    assert len(ufim.evaluate(db, elsewhere[:0])) == 0


def test_members_of_an_exclusive_group_never_meet():
    db = ufim.Database(np.full((10, 3), 0.5), exclusive=[[0, 1]])
    result = ufim.evaluate(db, [[0, 1], [0, 2], [2, 1, 0]], min_count=1)
    assert result.expected_support.tolist() == [0, 2.5, 0]
    assert result.probabilistic_support.tolist() == [0, 1, 0]
    assert result.frequentness.tolist() == pytest.approx([0, 1 - 0.75**10, 0])


def test_an_item_with_its_ancestor_is_an_error():
    db = ufim.Database([["poodle", "ball"]]).with_hierarchy({"poodle": "dog", "dog": "animal"})
    assert ufim.evaluate(db, [["ball", "animal"]]).expected_support == 1
    with pytest.raises(ValueError, match="'poodle' with its own ancestor 'animal'"):
        ufim.evaluate(db, [["ball"], ["animal", "ball", "poodle"]])
