"""Databases large enough for every layout, screen and shortcut, against the long-double twin."""

from itertools import combinations

import numpy as np
import pytest
from agreement import assert_same, sampled_seeds
from cases import (
    MEASURES,
    SHAPES,
    TARGETS,
    TAUS,
    VALUES,
    constraints,
    mean_of_rank,
    medium_database,
    medium_question,
    pick,
)
from oracle import Twin, assert_rows, joined

import ufim
from ufim._base.threads import Threads
from ufim._search.depth_first import DepthFirst
from ufim._search.query import make_query
from ufim._search.roots import ItemTotals


class WeightedTwin(Twin):
    """Certain items, in transactions that each exist with some probability."""

    def __init__(self, present, existence):
        super().__init__(present)
        self.existence = existence.astype(np.longdouble)

    def probabilities(self, itemset):
        return self.existence[self.matrix[:, itemset].all(axis=1) & (self.existence > 0)]

    def pairs(self, head, items, measure, tau, count):
        return list(combinations(items, 2))


@pytest.fixture
def eager_threads(tune):
    """Share out even the shortest search, and look for idle threads at every step."""
    tune(WORK_BEFORE_THREADS=1)
    tune(WORK_BETWEEN_LOOKS=3000)


def check_every_way(random, db, question, rows):
    assert_rows(ufim.mine(db, **question, n_jobs=1), rows)
    threaded = {
        "algorithm": pick(random, ["auto", "depth-first"]),
        "n_jobs": pick(random, [2, 3, 8]),
    }
    assert_rows(ufim.mine(db, **question, **threaded), rows)
    assert_rows(ufim.mine(db, **question, algorithm="apriori", n_jobs=pick(random, [1, 3])), rows)
    options = question | {"algorithm": pick(random, ["auto", "auto", "apriori"]), "n_jobs": 3}
    assert ufim.count(db, **options) == len(rows)
    batches = list(ufim.stream(db, **options, batch_size=pick(random, [7, 50])))
    assert_rows(joined(batches), sorted(rows))
    if question["measure"] == "probabilistic" and len(db) < 5000:
        assert_rows(ufim.mine(db, **options, method="dp"), rows)


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("seed", sampled_seeds(len(SHAPES) * len(VALUES), 7))
def test_answers_are_those_of_the_twin(seed):
    random = np.random.default_rng(seed)
    shape, values = [*SHAPES][seed % len(SHAPES)], [*VALUES][seed // len(SHAPES) % len(VALUES)]
    model = Twin(medium_database(random, shape, values))
    db = ufim.Database(model.matrix)
    least_mean = mean_of_rank(model.matrix, 40 if shape == "tall" else 150 + model.n_items)
    for _ in range(2):
        question = medium_question(random, model, least_mean)
        try:
            check_every_way(random, db, question, model.answer(**question))
        except Exception as error:
            error.add_note(f"{shape}, {values}, {model.matrix.shape}, {question}")
            raise


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("seed", sampled_seeds(3 * len(VALUES), 5))
def test_certain_items_in_uncertain_transactions(seed):
    random = np.random.default_rng(seed)
    present = random.random((pick(random, [300, 1000, 2500]), 8)) < random.uniform(0.8, 0.97, 8)
    present[:, 1] |= present[:, 6]
    existence = [*VALUES.values()][seed % len(VALUES)](random, (len(present), 1))[:, 0]
    existence[random.random(len(present)) < 0.05] = 0
    model = WeightedTwin(present, existence)
    db = ufim.Database(present.astype(pick(random, [bool, np.float32])), existence=existence)
    for measure in ("probabilistic", pick(random, MEASURES)):
        question = {"measure": measure, "tau": pick(random, TAUS)}
        count = model.support((2, 3, 4, 5, 6, 7), measure, question["tau"])
        question |= pick(random, [{"min_count": max(int(count), 1)}] * 3 + [{"top_k": 200}])
        question |= pick(random, [{}, {}, {"min_len": 4}, {"max_len": 5}])
        check_every_way(random, db, question, model.answer(**question))


def test_a_hierarchy_of_certain_items_in_uncertain_transactions():
    random = np.random.default_rng(0)
    db = ufim.Database(random.random((3000, 12)) < 0.9, existence=random.uniform(0.5, 1, 3000))
    db = db.with_hierarchy({0: 12, 1: 12, 2: 13, 3: 13})
    assert_same(ufim.pfim(db, 0.5), ufim.pfim(db, 0.5, algorithm="apriori"))


@pytest.mark.parametrize("options", [{"min_len": 3}, {"target": "closed", "top_k": 70}])
@pytest.mark.parametrize("measure", ["probabilistic", "expected"])
def test_a_level_wise_top_k_does_not_start_from_the_lowest_threshold(options, measure):
    matrix = np.zeros((400, 60))
    matrix[:, :8] = np.random.default_rng(0).uniform(0.7, 1, (400, 8))
    matrix[0] = 1  # which makes every itemset frequent at the lowest threshold
    options = {"top_k": 5, "measure": measure} | options
    level_wise = options | {"algorithm": "apriori", "max_itemsets": 1000}
    rows = Twin(matrix).answer(**options)
    assert_rows(ufim.mine(matrix, **level_wise), rows)
    assert ufim.count(matrix, **level_wise) == len(rows)


@pytest.mark.parametrize("seed", sampled_seeds(9, 7))
def test_a_top_k_large_enough_for_a_pilot_run(seed):
    random = np.random.default_rng(seed)
    matrix = [*VALUES.values()][seed % len(VALUES)](random, (90, 10))
    model = Twin(matrix * (random.random(matrix.shape) < 0.85))
    for measure in ("probabilistic", "expected", pick(random, ["normal", "poisson"])):
        question = {"top_k": int(random.integers(400, 1100)), "measure": measure}
        question |= {"tau": pick(random, TAUS), "target": pick(random, ["frequent", "closed"])}
        rows = model.answer(**question)
        for algorithm in ("depth-first", "apriori"):
            assert_rows(ufim.mine(model.matrix, **question, algorithm=algorithm), rows)


@pytest.mark.parametrize("seed", sampled_seeds(18, 7))
def test_a_search_cut_short_leaves_tasks_that_make_up_the_rest(seed):
    random = np.random.default_rng(seed)
    shape = pick(random, ["dense", "half full", "sparse"])
    values = pick(random, ["certain", "certain items", "few doubts", "likely"])
    model = Twin(medium_database(random, shape, values))
    db, threads = ufim.Database(model.matrix), Threads(1)
    question = {"min_count": mean_of_rank(model.matrix, 100 + model.n_items) * 0.99 + 0.1}
    question |= {"measure": "expected", "target": TARGETS[seed % 3], **constraints(random, 5)}
    query = make_query(db, **question)[0]
    found, tasks = [], [None]
    while tasks:
        task = tasks.pop()
        tally = ItemTotals(db, threads, query.include if task is None else task.items)
        search = DepthFirst(tally, query, "all", task)
        for batch in (next(search.batches(int(random.integers(1, 9)))), search.take()):
            found += [tuple(row) for level in batch.levels for row in level.rows.tolist()]
        tasks += search.unfinished()
    assert sorted(found) == sorted(row.items for row in model.answer(**question))


@pytest.mark.parametrize("measure", ["probabilistic", "expected"])
@pytest.mark.parametrize("target", ["frequent", "closed"])
def test_a_large_top_k_among_many_items(measure, target):
    random = np.random.default_rng(0)
    model = Twin(random.beta(8, 1, (500, 200)) * (random.random((500, 200)) < 0.04))
    question = {"top_k": 450, "measure": measure, "target": target}
    assert_rows(ufim.mine(model.matrix, **question), model.answer(**question))
