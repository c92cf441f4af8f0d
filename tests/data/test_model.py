"""Exclusive groups, existence, counts and hierarchies, against the worlds that they allow."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cases import strategy, tiny_question
from oracle import assert_rows
from worlds import random_model, sampled

import ufim
from ufim import Database


def check_questions(random, model, n_questions=20, **fixed):
    db = model.database()
    for _ in range(n_questions):
        question = tiny_question(random, model.matrix)
        options = question | strategy(random, question) | fixed
        include = tuple(question.get("include", ()))
        try:
            if model.holds_lineage(include) or not model.is_possible(include):
                with pytest.raises(ValueError, match="include: no itemset holds"):
                    ufim.mine(db, **options)
                continue
            rows = model.answer(**question)
            assert_rows(ufim.mine(db, **options), rows)
            assert ufim.count(db, **options) == len(rows)
        except Exception as error:
            error.add_note(f"{vars(model) | {'memory': None, 'matrix': None}}, {options}")
            raise


@pytest.mark.parametrize("seed", sampled(20, 3))
@pytest.mark.parametrize("feature", ["groups", "existence", "counts", "parents"])
def test_each_part_of_the_model_alone(feature, seed):
    random = np.random.default_rng([seed, len(feature)])
    check_questions(random, random_model(random, features=[feature]))


@pytest.mark.parametrize("seed", sampled(100, 20))
def test_the_parts_in_combination(seed):
    random = np.random.default_rng(seed)
    check_questions(random, random_model(random))


@pytest.mark.parametrize("density", [0.1, 1], ids=["sparse", "dense"])
def test_a_parent_is_present_if_any_of_its_independent_children_is(density):
    random = np.random.default_rng(0)
    matrix = random.random((300, 30)) * (random.random((300, 30)) < density)
    db = ufim.Database(matrix, exclusive=False).with_hierarchy(dict.fromkeys(range(10), "parent"))
    assert db.probabilities(["parent"]) == pytest.approx(1 - (1 - matrix[:, :10]).prod(axis=1))


@pytest.mark.parametrize("seed", sampled(6, 1))
def test_an_executor_keeps_the_model(seed):
    random = np.random.default_rng([seed, 2])
    with ThreadPoolExecutor(2) as executor:
        check_questions(random, random_model(random), 8, executor=executor)


@pytest.mark.parametrize("seed", sampled(20, 5))
def test_each_transactions_probabilities(seed):
    model = random_model(np.random.default_rng([seed, 3]))
    db = model.database()
    for length in (1, 2, 3):
        for itemset in combinations(range(model.n_items), length):
            if model.holds_lineage(itemset):
                with pytest.raises(ValueError, match="with its own ancestor"):
                    db.probabilities(itemset)
            else:
                assert db.probabilities(itemset).tolist() == model.probabilities(itemset)


@pytest.mark.parametrize("seed", sampled(12, 2))
@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
def test_both_searches_agree_on_a_sparse_forest(seed, target):
    """Large enough for sparse rows and bits, with children that are all of their parent."""
    random = np.random.default_rng([seed, 4])
    matrix = (random.random((1500, 120)) < 0.02) * 1.0
    matrix[:, 1::4] = np.maximum(matrix[:, 1::4], matrix[:, ::4])
    matrix[:, :: 1 + seed % 5] *= 1 if seed % 2 else 0.9
    parents = {item: 120 + item * item // 400 for item in range(0, 120)}
    parents |= {parent: 200 + parent % 12 for parent in set(parents.values()) if parent % 3}
    db = Database(matrix).with_hierarchy(parents)
    ours, theirs = (
        [(s.items, s.probabilistic_support) for s in ufim.mine(db, 0.008, target=target, **how)]
        for how in ({"algorithm": "depth-first"}, {"algorithm": "apriori"})
    )
    assert ours == theirs
    assert max(len(items) for items, _ in ours) > 2


def test_a_child_and_its_parent_that_are_both_certain_never_meet():
    db = Database([["poodle", "lead"]] * 3).with_hierarchy({"poodle": "dog", "dog": "animal"})
    pairs = [("lead", "poodle"), ("lead", "animal"), ("lead", "dog")]
    for target in ("closed", "maximal"):
        assert list(ufim.mine(db, min_count=3, target=target).itemsets) == pairs
    assert ufim.count(db, min_count=3) == 7


def test_closed_sets_of_one_hot_groups_are_still_folded():
    rows = np.tile(np.eye(2), (5, 40))
    db = Database(rows, exclusive=np.arange(80).reshape(40, 2))
    assert ufim.pfcim(db, min_count=2).itemsets.lengths.tolist() == [40, 40]


def test_petersons_generalised_itemsets(shared):
    db = ufim.read(shared / "data/real/peterson_chess.dat")
    db = db.with_hierarchy(pd.read_csv(shared / "data/real/peterson_chess_taxonomy.csv"))
    lines = (shared / "expected/authors_pgfim_peterson_chess_1000_0.9.txt").read_text().splitlines()
    found = ufim.pfim(db, min_count=1000, tau=0.9)
    assert len(found) == 284
    assert set(map(frozenset, found.itemsets)) == {frozenset(map(int, x.split())) for x in lines}


def test_shares_are_of_the_transactions_expected_to_exist():
    db = Database([["a"], ["a"], ["b"], ["b"]], existence=[1, 1, 0.25, 0.25])
    found = ufim.pfim(db, 0.8)
    assert (found.parameters["min_count"], found.support.tolist()) == (2, [0.8])
    assert "2.5 transactions expected to exist" in repr(db)


def test_counts_repeat_ids_and_existence():
    db = Database({"x": ["a"], "y": ["b"], "z": []}, counts=[2, 0, 1], existence=[0.5, 1, 0.25])
    assert (db.transaction_ids.tolist(), db.existence.tolist()) == (list("xxz"), [0.5, 0.5, 0.25])


def test_a_database_keeps_its_model_unless_given_another():
    db = Database(np.full((2, 2), 0.5), exclusive=True, existence=[0.5, 1])
    assert (Database(db).exclusive, Database(db).existence.tolist()) == (((0, 1),), [0.5, 1])
    assert Database(db, items=[1, 0, 2]).exclusive == ((0, 1),)
    assert Database(db, exclusive=False).exclusive == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"existence": [1, 1.5]}, "row 1: existence is 1.5, and must be from 0 to 1"),
        ({"existence": [None, 1]}, "row 0: existence is missing"),
        ({"existence": np.ma.array([1, 1], mask=[0, 1])}, "row 1: existence is missing"),
        ({"existence": [1]}, "there are 2 transactions"),
        ({"existence": ["x", "y"]}, "existence must hold numbers"),
        ({"existence": "real"}, "existence='real' names no column"),
        ({"counts": [1, 2.5]}, "row 1: counts is 2.5, and must be a whole number"),
        ({"counts": [-1, 2]}, "row 0: counts is -1"),
        ({"counts": [np.inf, 2]}, "row 0: counts is inf"),
        ({"counts": [10**12, 1]}, "the limit is 2,147,483,647"),
        ({"counts": [1e308, 1e308]}, "the limit is 2,147,483,647"),
        ({"counts": [2 * 10**9, 1]}, "transactions and entries"),
        ({"exclusive": "yes"}, 'exclusive must be "auto", True, False or a list'),
        ({"exclusive": None}, 'exclusive must be "auto", True, False or a list'),
        ({"exclusive": ["a", "b"]}, "a list of groups"),
        ({"exclusive": [["a", "B"]]}, "exclusive: unknown item 'B'; did you mean 'b'"),
        ({"exclusive": [["a", "b"], ["b", "c"]]}, "'b' is in two groups"),
        ({"exclusive": True}, "row 1: the exclusive group 'a', 'b', 'c' adds up to 1.1"),
    ],
)
def test_a_bad_model_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Database([{"a": 0.5, "b": 0.5}, {"b": 0.6, "c": 0.5}], **options)


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ({"a": "x", "x": "y", "y": "x"}, "cycle: 'x' is its own ancestor"),
        ([("a", "x", "y"), ("b", "x", "z")], "'x' has two parents, 'y' and 'z'"),
        ([("a", "x"), ("a", "y")], "'a' has two parents, 'x' and 'y'"),
        ({"a": ["x", "y"]}, "'a' must have one parent"),
        ({"a": "c"}, "'c' is both an item of the data and a parent"),
        ({"A": "x"}, "none of the hierarchy's children"),
        ({"a": "x", "c": "x", "b": "y", "d": "y"}, "neither independent nor exclusive"),
        ({"a": "x", "c": "x"}, "'x' is the parent of 'a' .* not of 'b'"),
        ("parents.csv", "a hierarchy is a"),
    ],
)
def test_a_bad_hierarchy_names_the_item(parents, message):
    db = Database([dict.fromkeys("abcd", 0.5)], exclusive=[["a", "b"]])
    with pytest.raises((ValueError, TypeError), match=message):
        db.with_hierarchy(parents)


def test_a_hierarchy_may_come_in_parts_and_name_other_items():
    db = Database([{"poodle": 0.5, "cat": 0.5}])
    whole = db.with_hierarchy(pd.Series({"poodle": "dog", "dog": "pet", "cat": "pet", "pet": None}))
    parts = db.with_hierarchy({"poodle": "dog", "cod": "fish"})
    parts = parts.with_hierarchy([("dog", "pet"), ("cat", "pet")])
    assert whole.items == parts.items == ("cat", "poodle", "dog", "pet")
    assert whole.hierarchy == parts.hierarchy
    assert parts.probabilities("pet").tolist() == [0.75]
    with pytest.raises(ValueError, match="before with_hierarchy"):
        Database(whole, exclusive=True)


def test_a_deep_hierarchy():
    db = Database([[0]]).with_hierarchy({item: item + 1 for item in range(5000)})
    assert ufim.count(db, min_count=1) == 5001


@pytest.mark.parametrize("dtype", ["string", "category", object])
def test_an_empty_cell_makes_a_root(dtype):
    links = pd.DataFrame({"c": ["cat", "dog", "pet"], "p": ["pet", "pet", None]}, dtype=dtype)
    for given in (links, links.set_index("c").p):
        db = Database([["cat"], ["dog"]]).with_hierarchy(given)
        assert db.hierarchy == {"cat": "pet", "dog": "pet"}


def test_counts_beyond_the_input_limits_are_refused():
    with pytest.raises(ValueError, match="5,000,000,000 transactions and entries"):
        Database([["a", "b"], ["c"]], counts=[10**9] * 2)


def test_a_parent_may_have_the_name_of_its_child():
    db = Database([{"sausage": 0.5, "ham": 0.5}, {"ham": 1}])
    links = [("sausage", "sausage"), ("ham", "sausage")]
    assert db.with_hierarchy(dict(links)).probabilities("sausage*").tolist() == [0.75, 1]
    grown = db.with_hierarchy([*links, ("sausage", "meat")])
    assert grown.hierarchy == {"ham": "sausage*", "sausage": "sausage*", "sausage*": "meat"}
    assert grown.probabilities("sausage").tolist() == [0.5, 0]
    assert db.with_hierarchy(grown.hierarchy).hierarchy == grown.hierarchy


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame])
def test_a_table_of_levels(form):
    rows = [
        ("sausage", "sausage", "meat"),
        ("ham", "sausage", "meat"),
        ("tripe", "meat", None),
        ("soap", "soap", "soap"),
        ("bleach", "cleaner", "soap"),
    ]
    db = Database([dict.fromkeys([row[0] for row in rows], 0.5)]).with_hierarchy(form(rows))
    assert db.hierarchy == {
        "sausage": "sausage*",
        "ham": "sausage*",
        "sausage*": "meat",
        "tripe": "meat",
        "soap": "soap*",
        "soap*": "soap**",
        "bleach": "cleaner",
        "cleaner": "soap**",
    }
    assert [db.probabilities(name)[0] for name in ("meat", "soap*", "soap**")] == [0.875, 0.5, 0.75]
