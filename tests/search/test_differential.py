"""Every option, alone and in combination, against exact arithmetic on tiny databases."""

import numpy as np
import pytest
from agreement import sampled_seeds
from cases import barely_normal_question, strategy, tiny_database, tiny_question
from oracle import Exact, PossibleWorlds, Twin, assert_rows

import ufim

QUESTIONS_PER_DATABASE = 25


def check_questions(random, model):
    db = ufim.Database(model.matrix)
    for _ in range(QUESTIONS_PER_DATABASE):
        question = tiny_question(random, model.matrix)
        options = question | strategy(random, question)
        try:
            assert_rows(ufim.mine(db, **options), model.answer(**question))
        except Exception as error:
            error.add_note(f"ufim.mine(np.array({model.matrix.tolist()}), **{options})")
            raise


@pytest.mark.parametrize("seed", sampled_seeds(150))
def test_answers_are_those_of_exact_arithmetic(seed):
    random = np.random.default_rng(seed)
    check_questions(random, Exact(tiny_database(random)))


@pytest.mark.parametrize("seed", sampled_seeds(20))
def test_the_normal_measure_where_a_subset_may_fail(seed):
    random = np.random.default_rng([seed, 3])
    for _ in range(QUESTIONS_PER_DATABASE):
        matrix, question = barely_normal_question(random)
        rows = Exact(matrix).answer(**question)
        try:
            for algorithm in ("auto", "apriori"):
                assert_rows(ufim.mine(matrix, algorithm=algorithm, **question), rows)
                assert ufim.count(matrix, algorithm=algorithm, **question) == len(rows)
        except Exception as error:
            error.add_note(f"ufim.mine(np.array({matrix.tolist()}), **{question})")
            raise


@pytest.mark.parametrize("algorithm", ["auto", "apriori"])
@pytest.mark.parametrize("include", [(), (2,)])
def test_top_k_keeps_a_superset_that_gains_support_with_its_variance(include, algorithm):
    matrix = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1], [0.1, 0, 0], [0, 0.9, 1]])
    question = {"top_k": 1, "tau": 1e-4, "measure": "normal", "include": include}
    found = ufim.mine(matrix, algorithm=algorithm, **question)
    assert_rows(found, Exact(matrix).answer(**question))
    assert not include or list(found.itemsets) == [(1, 2)]


@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
def test_a_subset_that_the_constraints_hide_still_fails_its_superset(target):
    rows = [{"a": 1, "b": 1}] * 2 + [{"b": 0.5}]
    options = {"min_count": 2, "tau": 0.99, "measure": "normal", "target": target}
    assert list(ufim.mine(rows, include=["a"], **options).itemsets) == [("a",)]
    assert ufim.count(rows, include=["a"], **options) == 1
    assert ufim.count(rows, min_len=2, **options) == 0


@pytest.mark.parametrize("seed", sampled_seeds(20))
def test_answers_are_those_of_possible_worlds(seed):
    random = np.random.default_rng([seed, 1])
    check_questions(random, PossibleWorlds(tiny_database(random, max_rows=3, max_items=3)))


@pytest.mark.parametrize("seed", sampled_seeds(10))
def test_the_long_double_twin_agrees_with_fractions(seed):
    random = np.random.default_rng([seed, 2])
    matrix = tiny_database(random, max_rows=90, max_items=3)
    exact, twin = Exact(matrix), Twin(matrix)
    for _ in range(5):
        question = tiny_question(random, matrix)
        for a, b in zip(exact.answer(**question), twin.answer(**question), strict=True):
            assert a.items == b.items
            assert a[1:] == pytest.approx(b[1:], abs=1e-13)


@pytest.mark.parametrize("algorithm", ["depth-first", "apriori"])
@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
def test_the_normal_approximation_may_pass_an_item_and_fail_a_certain_one(algorithm, target):
    options = {"min_count": 2, "tau": 1e-9, "algorithm": algorithm, "target": target}
    matrix = np.array([[1, 1, 0.7]])
    assert [s.items for s in ufim.apriori_approx(matrix, **options)] == [(2,)]
    assert len(ufim.apriori_approx(matrix, include=[0, 2], **options)) == 0


def test_a_set_may_be_closed_only_at_a_threshold_that_certain_items_fail():
    matrix = np.array([[1, 0.5], [1, 0.5]])
    options = {"top_k": 1, "tau": 1e-4, "measure": "normal", "target": "closed", "max_len": 1}
    options["include"] = [1]
    rows = Exact(matrix).answer(**options)
    assert [row.items for row in rows] == [(1,)]
    assert_rows(ufim.mine(matrix, **options), rows)
