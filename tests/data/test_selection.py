"""Selecting transactions, and joining databases."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from contents import contents
from worlds import random_model

from ufim import Database


def facts(db):
    existence = None if db.existence is None else db.existence.tolist()
    return contents(db), db.items, sorted(db.exclusive), db.hierarchy, existence


@pytest.mark.parametrize("seed", range(30))
def test_the_parts_of_a_database_join_to_the_whole(seed):
    db = random_model(np.random.default_rng(seed)).database()
    assert facts(Database.concat([db[:2], db[2:2], db[2:]])) == facts(db)


@pytest.mark.parametrize(
    ("key", "ids"),
    [
        (slice(1, None), "yz"),
        (slice(None, None, -2), "zx"),
        ([2, -3, 2], "zxz"),
        (np.array([True, False, True]), "xz"),
        (pd.Series([False, True, False]), "y"),
        ((np.array([1]), ...), "y"),
        ([], ""),
    ],
)
def test_a_selection_keeps_the_items_and_the_ids(key, ids):
    rows = {"x": {"a": 0.5}, "y": {"b": 1.0}, "z": {}}
    part = Database(rows)[key]
    assert (part.items, "".join(part.transaction_ids)) == (("a", "b"), ids)
    assert contents(part) == [rows[name] for name in ids]


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (1, TypeError, r"db\[\[1\]\] has that one"),
        ("a", TypeError, "select transactions with a slice"),
        ([0.5], TypeError, "select transactions with a slice"),
        ((0, 1), TypeError, "select transactions with a slice"),
        ([True], IndexError, "the mask has 1 values for 2 transactions"),
        ([0, 2], IndexError, "no transaction 2 among 2"),
    ],
)
def test_a_bad_selection(key, error, message):
    with pytest.raises(error, match=message):
        Database([["a"], ["b"]])[key]


def test_items_are_matched_by_label():
    monday = Database({"m": {"tea": 0.5, "jam": 1}}, existence=[0.5]).with_hierarchy({"tea": "cup"})
    tuesday = Database([{"tea": 0.25, "bun": 0.5}]).with_hierarchy({"tea": "cup"})
    both = Database.concat([monday, tuesday])
    assert contents(both) == [
        {"tea": 0.5, "jam": 1, "cup": 0.5},
        {"tea": 0.25, "bun": 0.5, "cup": 0.25},
    ]
    assert both.items == ("bun", "jam", "tea", "cup")
    assert (both.transaction_ids.tolist(), both.existence.tolist()) == (["m", None], [0.5, 1])


def test_a_part_too_small_to_show_a_group_takes_it():
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], 60)
    for sizes in ([55], range(5, 60, 5)):
        parts = [Database(part) for part in np.split(scores, sizes)]
        assert parts[-1].exclusive == ()
        assert Database.concat(parts).exclusive == ((0, 1, 2),)


def test_groups_that_share_an_item_become_one():
    parts = [Database([dict.fromkeys(items, 0.5)], exclusive=True) for items in ("ab", "bc")]
    assert Database.concat(parts).exclusive == (("a", "b", "c"),)


@pytest.mark.parametrize("other", [{"exclusive": False}, {}])
def test_models_that_disagree_are_an_error(other):
    values = np.full((1, 2), 0.5 if other else 0.25)
    with pytest.raises(ValueError, match=r"0, 1 exclude each other .* not in database 1"):
        Database.concat([Database(values, exclusive=True), Database(values, **other)])


def test_concat_takes_databases():
    with pytest.raises(ValueError, match="at least one"):
        Database.concat([])
    with pytest.raises(TypeError, match="not of list"):
        Database.concat([[["a"]]])


def test_a_mask_is_matched_by_id_and_positions_are_not():
    db = Database({"x": ["a"], "y": ["b"], "z": ["c"]})
    assert db[pd.Series([True, False, False], list("zxy"))].transaction_ids.tolist() == ["z"]
    assert db[pd.Series([0, 1, 2], list("zxy"))].transaction_ids.tolist() == list("xyz")
    for values in ([True, True, False], [0, 1, 2]):
        with pytest.raises(ValueError, match="row 1: the selection is missing"):
            db[np.ma.array(values, mask=[0, 1, 0])]


def test_no_item_is_joined_without_its_parents():
    parents = {"poodle": "dog", "beagle": "dog"}
    poodle, beagle = Database([["poodle"]]), Database([["beagle"]])
    with pytest.raises(ValueError, match=r"database 1 has no hierarchy.*'beagle'.*join the"):
        Database.concat([poodle.with_hierarchy(parents), beagle])
    for other in (poodle, beagle.with_hierarchy(parents)):
        both = Database.concat([poodle.with_hierarchy(parents), other])
        assert both.probabilities(["dog"]).tolist() == [1, 1]


def test_times_stay_times_beside_a_database_without_ids():
    times = pd.to_datetime(["2024-01-01"]).as_unit("ns")
    parts = Database(pd.DataFrame({"a": [0.5]}, index=times)), Database([["a"]])
    assert Database.concat(parts).transaction_ids.tolist() == [times[0].to_pydatetime(), None]


def test_a_selection_of_a_selection_keeps_each_rows_values():
    rng = np.random.default_rng(0)
    table = pa.table({"id": [f"t{n}" for n in range(50)], "note": range(50), "a": rng.random(50)})
    chunked = pa.Table.from_batches(table.to_batches(7))
    parts = [Database(part, transaction="id", ignore="note") for part in (chunked[:9], chunked[9:])]
    first, second = rng.integers(50, size=40), rng.integers(40, size=30)
    db, expected = Database.concat(parts)[first][second], table.take(first[second]).to_pydict()
    assert db.transaction_ids.tolist() == expected["id"]
    assert db.metadata["note"].to_pylist() == expected["note"]
    assert db.probabilities(["a"]).tolist() == expected["a"]
    assert Database.concat(parts)[:0].metadata.num_rows == 0


def test_a_chain_of_groups_becomes_one():
    pairs = ["ab", "cd", "ef", "xy", "de", "bc"]
    parts = [Database([dict.fromkeys(pair, 0.5)], exclusive=True) for pair in pairs]
    assert Database.concat(parts).exclusive == (tuple("abcdef"), ("x", "y"))


def test_a_long_label_is_shortened_in_messages():
    label = "".join(np.random.default_rng(0).choice(list("abcdefgh"), 20_000))
    with pytest.raises(ValueError, match=r"did you mean '.*end'") as error:
        Database([[label + "end"]]).codes([label + "and"])
    assert len(str(error.value)) < 200
