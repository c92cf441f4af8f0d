"""`evaluate` on many itemsets, on items that the data lacks, and under a model."""

import csv
import datetime
import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest

import ufim

MATRIX = np.random.default_rng(0).random((30, 6))


@pytest.mark.parametrize("form", ["result", "reordered result", "lists", "generator", "matrix"])
def test_runs_of_itemsets_join_up(tune, form):
    tune(CODES_PER_RUN=7)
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


def test_little_memory_is_taken_beyond_the_columns(tune):
    tune(CODES_PER_RUN=1 << 14)
    found = ufim.pfim(np.ones((4, 18)), min_count=1)
    tracemalloc.start()
    try:
        result = ufim.evaluate(found.source, found)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.probabilistic_support == 4).all()
    assert peak < 1.5 * sum(column.nbytes for column in result.columns.values())


def test_the_place_of_an_empty_itemset_is_counted_across_runs(tune):
    tune(CODES_PER_RUN=2)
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
        ufim.evaluate(db, elsewhere, unknown="error")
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


def records_of(path):
    with path.open() as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


READERS = {
    "parquet": [pyarrow.parquet.read_table, pd.read_parquet, pl.read_parquet],
    "csv": [pyarrow.csv.read_csv, pd.read_csv, pl.read_csv, records_of],
    "jsonl": [
        pyarrow.json.read_json,
        lambda path: pd.read_json(path, lines=True),
        pl.read_ndjson,
        records_of,
    ],
}


def tables_of(result, folder):
    yield from (result.to_arrow(), result.to_pandas(), result.to_polars())
    yield result.to_arrow().to_pydict()
    for extension, readers in READERS.items():
        result.write(path := folder / f"result.{extension}")
        yield from (read(path) for read in readers)


@pytest.mark.parametrize("items", [range(4), ["a", "b, c", '["d"]', "7"]])
def test_a_result_that_is_read_back_has_its_supports(tmp_path, items):
    db = ufim.Database(MATRIX[:, :4], items)
    found = ufim.mine(db, top_k=12)
    for table in tables_of(found, tmp_path):
        forms = [table]
        if not isinstance(table, list):
            forms += [table["itemsets"], list(table["itemsets"])]
        for form in forms:
            result = ufim.evaluate(db, form, unknown="absent")
            assert list(result.itemsets) == list(found.itemsets)
            np.testing.assert_allclose(result.expected_support, found.expected_support)
    rules = ufim.association_rules(found, 0.1)
    for table in [rules, *tables_of(rules, tmp_path)]:
        result = ufim.evaluate(db, table, unknown="absent")
        np.testing.assert_allclose(result.expected_support, rules.support * len(db))


class Tensor:
    """Like PyTorch's, whose rows and cells are tensors too, and are hashed by identity."""

    def __init__(self, values):
        self._values = np.array(values)

    def __iter__(self):
        return map(Tensor, self._values)

    def tolist(self):
        return self._values.tolist()


def test_a_tensor_of_items_has_their_supports():
    pairs = Tensor([[0, 1], [2, 5]])
    for form in (pairs, list(pairs), [list(pair) for pair in pairs], [[0, Tensor(1)], [2, 5]]):
        result = ufim.evaluate(MATRIX, form, unknown="absent")
        assert list(result.itemsets) == [(0, 1), (2, 5)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.rename(columns={"itemsets": "sets"}), 'needs the column "itemsets"'),
        (lambda frame: frame.to_numpy(), "a collection where an item should be"),
        (lambda frame: frame.itertuples(), "a collection where an item should be"),
        (lambda frame: frame.astype(str), "none of the itemsets' items is in the data"),
        (lambda frame: [["x", "y"], ["z"]], "none of the itemsets' items is in the data"),
    ],
)
def test_what_is_no_list_of_itemsets_is_an_error(spoil, message):
    frame = ufim.mine(MATRIX, top_k=9).to_pandas()
    with pytest.raises((TypeError, ValueError), match=message):
        ufim.evaluate(MATRIX, spoil(frame), unknown="absent")


@pytest.mark.parametrize("odd", [7, (1, 2), datetime.date(2020, 1, 2)])
def test_a_label_that_was_written_as_text_is_not_taken_for_absent(odd):
    db = ufim.Database(MATRIX[:, :2], ["a", odd])
    with pytest.raises(ValueError, match="give the labels the data's own types"):
        ufim.evaluate(db, ufim.mine(db, top_k=3).to_arrow(), unknown="absent")
