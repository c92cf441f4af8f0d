"""Worked examples, ties, extremes, and the mistakes that other miners make."""

import math
from itertools import product

import numpy as np
import pytest
from cases import MEASURES, TAUS, medium_database, pick, seeds, tiny_database
from oracle import Exact, Twin, assert_rows

import ufim
from ufim._search.query import resolve_min_count

TANG_PETERSON = [{1: 1.0, 3: 0.99}, {2: 0.4, 3: 0.88}, {1: 0.9, 2: 0.2, 3: 0.95}]
CALDERS = [[0.9, 0.8, 0.2], [0.1, 0.1, 0.9], [0.6, 0.8, 0.3], [0.9, 0.9, 0.2]]


@pytest.fixture(params=product(["depth-first", "apriori"], ["auto", "dp"]), ids="-".join)
def way(request):
    return dict(zip(["algorithm", "method"], request.param, strict=True))


def table(found):
    return {s.items: (s.probabilistic_support, round(s.frequentness, 10)) for s in found}


def test_figure_1_of_tang_and_peterson(way):
    wanted = {(1,): (2, 1.0), (3,): (2, 0.99994), (1, 3): (1, 0.99855)}
    assert table(ufim.pfim(TANG_PETERSON, min_count=1, tau=0.9, **way)) == wanted
    assert table(ufim.pfcim(TANG_PETERSON, min_count=1, tau=0.9, **way)) == wanted
    wanted = {(1,): (2, 0.9), (3,): (3, 0.99242), (1, 3): (2, 0.84645)}
    assert table(ufim.pfim(TANG_PETERSON, min_count=2, tau=0.8, **way)) == wanted
    del wanted[1,]
    assert table(ufim.pfcim(TANG_PETERSON, min_count=2, tau=0.8, **way)) == wanted


def test_table_1_of_calders(way):
    db = ufim.Database(np.array(CALDERS), items=["a", "b", "c"])
    closed = {("a", "b"): (2, 0.75987408)}
    frequent = {("a",): (2, 0.9258), ("b",): (2, 0.9348)} | closed
    assert table(ufim.pfim(db, min_count=2, tau=0.7, **way)) == frequent
    assert table(ufim.pfcim(db, min_count=2, tau=0.7, **way)) == closed


@pytest.mark.parametrize(
    ("row", "tau"),
    [
        ([0.5], 0.5),
        ([0.9, 0.8], 0.72),
        ([0.7, 0.1], 0.07),  # in floating point the product is just under
        ([0.95, 0.7], 0.665),
        ([1e-4, 1e-5], 1e-9),
        ([1 - 1e-9], 1 - 1e-9),
    ],
)
def test_ties_count_and_near_misses_do_not(way, row, tau):
    def found(tau):
        return len(ufim.pfim(np.array([row]), min_count=1, tau=tau, min_len=len(row), **way))

    assert found(tau) == 1
    assert found(tau + 2e-10 * min(tau, 1 - tau) + 2e-16 * tau) == 0


@pytest.mark.parametrize("algorithm", ["depth-first", "apriori"])
def test_expected_supports_tie(algorithm):
    def mine(matrix, **options):
        found = ufim.mine(np.array(matrix), measure="expected", algorithm=algorithm, **options)
        return list(found.itemsets)

    assert mine([[0.7], [0.1]], min_count=0.8) == [(0,)]  # the sum is just under
    assert mine([[0.8]], min_count=0.8 * (1 + 0.99e-12)) == [(0,)]
    assert mine([[0.8]], min_count=0.8 * (1 + 1.01e-12)) == []
    assert mine([[0.7, 0.8], [0.1, 0]], top_k=1) == [(0,)]
    assert mine([[0.8, 1 - 1e-13]], min_count=0.5, target="closed") == [(1,), (0, 1)]
    assert mine([[0.8, 1 - 1e-11]], min_count=0.5, target="closed") == [(0,), (1,), (0, 1)]


@pytest.mark.parametrize("n", [1, 15, 63, 65, 999, 20_001])
def test_fair_coins_tie_at_their_median(way, n):
    coins, median = np.full((n, 1), 0.5), (n + 1) // 2
    assert table(ufim.pfim(coins, min_count=median, tau=0.5, **way)) == {(0,): (median, 0.5)}
    assert len(ufim.pfim(coins, min_count=median, tau=0.5 + 1e-10, **way)) == 0


@pytest.fixture(scope="module")
def million_certain_rows():
    doubtful = [[0.5, 0.9, 1], [0.5, 0.8, 1], [1e-9, 1, 0.999], [1 - 1e-9, 0.3, 1], [0.5, 1, 0]]
    return ufim.Database(np.vstack([np.ones((10**6, 3)), doubtful])), Exact(doubtful)


@pytest.mark.parametrize("tau", [1e-9, 0.5, 0.72, 1 - 1e-9, 1])
def test_a_million_certain_rows_only_shift_the_support(million_certain_rows, way, tau):
    db, rest = million_certain_rows
    for target in ("frequent", "closed"):
        rows = rest.answer(min_count=2, tau=tau, target=target)
        shifted = [row._replace(mean=row.mean + 1e6, support=row.support + 10**6) for row in rows]
        assert_rows(ufim.mine(db, min_count=10**6 + 2, tau=tau, target=target, **way), shifted)


def test_at_tau_1_nearly_certain_is_not_certain(way):
    matrix = np.array([[1, 1], [1, 1 - 2**-53], [1 - 2**-53, 0]])
    wanted = {(0,): (2, 1), (1,): (1, 1), (0, 1): (1, 1)}
    assert table(ufim.pfim(matrix, min_count=1, tau=1, **way)) == wanted
    matrix = np.array([[1, 1], [1, 1 - 2**-53], [0, 1], [0, 1]])
    wanted = {(0,): (2, 1), (1,): (3, 1), (0, 1): (1, 1)}
    assert table(ufim.pfcim(matrix, min_count=1, tau=1, **way)) == wanted


@pytest.mark.parametrize("measure", sorted(set(MEASURES)))
@pytest.mark.parametrize("data", [[], [[], []], np.zeros((3, 2)), np.zeros((0, 2)), [{"a": 0.01}]])
def test_nothing_frequent_is_an_empty_result_with_its_columns(data, measure):
    for algorithm, target in product(["auto", "apriori"], ["frequent", "closed", "maximal"]):
        options = {"measure": measure, "algorithm": algorithm, "target": target}
        found = ufim.mine(data, 1, **options)
        assert len(found) == ufim.count(data, 1, **options) == 0
        assert list(ufim.stream(data, 1, **options)) == []
        assert found.expected_support.dtype == np.float64
        assert measure == "expected" or found.probabilistic_support.dtype == np.int64
        if target != "maximal":
            assert len(ufim.mine(data, top_k=3, min_len=2, **options)) == 0


def test_an_empty_result_names_the_strongest_item():
    assert ufim.pfim(TANG_PETERSON, min_count=3).parameters["strongest"] == (3, 2)


def test_a_fraction_counts_by_its_decimal_value():
    baskets = [["a"]] * 7 + [["b"]] * 18
    for measure, fraction in product(["probabilistic", "expected"], [0.28, np.float32(0.28)]):
        found = ufim.mine(baskets, fraction, measure=measure)
        assert (list(found.itemsets), found.parameters["min_count"]) == ([("a",), ("b",)], 7)
    assert list(ufim.pfim(baskets, 0.2801).itemsets) == [("b",)]


def test_an_item_in_every_transaction_is_kept(way):
    found = ufim.pfim([["a", "b"], ["a"]], min_count=1, **way)
    assert list(found.itemsets) == [("a",), ("b",), ("a", "b")]


def test_the_order_of_rows_and_items_changes_nothing(way):
    tidy = table(ufim.pfim([[1, 2, 3], [1, 3], [4]], min_count=1, **way))
    assert table(ufim.pfim([[4], [3, 1], [2, 3, 1]], min_count=1, **way)) == tidy
    assert len(tidy) == 8


def test_a_second_run_holds_nothing_of_the_first():
    first = ufim.pfim(TANG_PETERSON, min_count=1)
    before = table(first)
    assert list(ufim.pfim([["x"]], min_count=1).itemsets) == [("x",)]
    assert table(first) == before == table(ufim.pfim(TANG_PETERSON, min_count=1))


def test_top_k_shows_its_final_threshold():
    found = ufim.pfim(TANG_PETERSON, top_k=2, tau=0.8)
    assert (list(found.itemsets), found.parameters["min_count"]) == ([(3,), (1,)], 2)


@pytest.mark.parametrize("algorithm", ["depth-first", "apriori"])
def test_a_stream_comes_in_batches_no_larger_than_asked(algorithm):
    matrix = np.random.default_rng(0).random((50, 10)) ** (np.arange(10) % 2)
    batches = ufim.stream(matrix, min_count=1, batch_size=40, algorithm=algorithm)
    sizes = [len(batch) for batch in batches]
    assert 0 < min(sizes) <= max(sizes) <= 40
    assert sum(sizes) == len(Twin(matrix).answer(min_count=1))


@pytest.mark.parametrize("seed", seeds(40))
def test_evaluate_gives_the_columns_of_any_itemsets(seed):
    random = np.random.default_rng(seed)
    if seed % 5:
        model = Exact(tiny_database(random))
    else:
        shape = pick(random, ["dense", "half full", "sparse"])
        model = Twin(medium_database(random, shape, pick(random, ["certain", "likely", "round"])))
    db = ufim.Database(model.matrix)
    asked = [random.integers(model.n_items, size=random.integers(1, 6)).tolist() for _ in range(40)]
    for _ in range(4):
        tau, measure = pick(random, TAUS), pick(random, MEASURES)
        count = pick(random, [None, 1, 1 + int(random.random() ** 3 * (len(db) + 2))])
        found = ufim.evaluate(db, asked, min_count=count, tau=tau, measure=measure)
        assert_rows(found, [model.row(tuple(sorted({*x})), measure, tau, count) for x in asked])
    assert db.probabilities(asked[0]) == pytest.approx(model.matrix[:, [*{*asked[0]}]].prod(axis=1))


def test_evaluate_takes_results_and_arrays():
    found = ufim.pfim(TANG_PETERSON, min_count=1)
    assert table(ufim.evaluate(TANG_PETERSON, found, min_count=1)) == table(found)
    assert table(ufim.evaluate(TANG_PETERSON, np.array([[3, 1]]), 0.3)) == {(1, 3): (1, 0.99855)}
    assert len(ufim.evaluate(TANG_PETERSON, [])) == 0
    with pytest.raises(ValueError, match="itemset 1 is empty"):
        ufim.evaluate(TANG_PETERSON, [[1], []])
    with pytest.raises(ValueError, match="99"):
        ufim.evaluate(TANG_PETERSON, [[1, 99]])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"min_count": None}, ValueError, "exactly one of"),
        ({"min_support": 0.5}, ValueError, "not both"),
        ({"top_k": 3}, ValueError, "exactly one of"),
        ({"min_count": None, "min_support": 50}, ValueError, "min_count=50"),
        ({"min_count": None, "min_support": 0}, ValueError, "min_support"),
        ({"min_count": None, "min_support": math.nan}, ValueError, "min_support"),
        ({"min_count": None, "min_support": "0.5"}, TypeError, "min_support"),
        ({"min_count": None, "top_k": 0}, ValueError, "top_k"),
        ({"min_count": None, "top_k": 3, "target": "maximal"}, ValueError, "no meaning"),
        ({"min_count": 0.5}, ValueError, "min_support=0.5"),
        ({"min_count": 1.5}, ValueError, "min_count"),
        ({"min_count": 0}, ValueError, "min_count"),
        ({"min_count": -1, "measure": "expected"}, ValueError, "min_count"),
        ({"min_count": math.inf}, ValueError, "min_count"),
        ({"min_count": True}, TypeError, "min_count"),
        ({"tau": 0}, ValueError, "tau"),
        ({"tau": 90}, ValueError, "tau"),
        ({"tau": math.nan}, ValueError, "tau"),
        ({"tau": None}, TypeError, "tau"),
        ({"target": "close"}, ValueError, "'closed'"),
        ({"measure": "exact"}, ValueError, "'probabilistic'"),
        ({"algorithm": "eclat"}, ValueError, "'apriori'"),
        ({"method": "fft"}, ValueError, "'dp'"),
        ({"method": "dp", "measure": "normal"}, ValueError, "does not use"),
        ({"min_len": 0}, ValueError, "min_len"),
        ({"max_len": 0}, ValueError, "max_len"),
        ({"min_len": 3, "max_len": 2}, ValueError, "above max_len"),
        ({"include": [99]}, ValueError, "include.*99"),
        ({"exclude": [99]}, ValueError, "exclude.*99"),
        ({"include": [1], "exclude": [1]}, ValueError, "both"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"n_jobs": 1.5}, TypeError, "n_jobs"),
        ({"max_itemsets": 0}, ValueError, "max_itemsets"),
        ({"minsup": 1}, TypeError, "minsup"),
    ],
)
def test_bad_options_are_named(options, error, message):
    for miner in (ufim.mine, ufim.count, ufim.stream):
        with pytest.raises(error, match=message):
            miner(TANG_PETERSON, **{"min_count": 1} | options)


@pytest.mark.parametrize("name", ["min_count", "min_len", "max_len", "top_k", "max_itemsets"])
def test_huge_numbers_do_not_overflow(name, way):
    options = {name: 10**40} if name == "top_k" else {"min_count": 1, name: 10**40}
    assert len(ufim.mine(TANG_PETERSON, **options, **way)) == (0 if "min" in name else 3)


@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
@pytest.mark.parametrize("measure", ["probabilistic", "expected"])
def test_a_share_of_k_in_n_asks_for_k(measure, kind):
    for n in range(1, 301):
        counts = [resolve_min_count(n, kind(k / n), None, measure) for k in range(1, n + 1)]
        assert counts == list(range(1, n + 1))
    found = ufim.mine([["a"]] * 5 + [[]], kind(5 / 6), measure=measure)
    assert list(found.itemsets) == [("a",)]
    assert not len(ufim.mine([["a"]] * 5 + [[]], kind(5 / 6 + 1e-6), measure=measure))


@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
@pytest.mark.parametrize("include", [(), (0,)])
def test_an_empty_result_says_if_exclusive_groups_kept_it_so(target, include):
    db = ufim.Database(np.full((100, 2), 0.5), exclusive=True)
    options = {"min_len": 2, "target": target, "include": include}
    assert ufim.mine(db, 0.1, **options).parameters["emptied_by_exclusive"]
    assert "emptied_by_exclusive" not in ufim.mine(db, 0.3, **options).parameters
