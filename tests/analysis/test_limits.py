"""Vast answers, long transactions, scarce memory and interruption."""

import math
import signal
import subprocess
import sys
import threading
import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from agreement import sampled_seeds
from cases import medium_database, tiny_database, tiny_question
from oracle import Exact, Twin

import ufim
from ufim._analysis.forecast import Sampler
from ufim._backends.local import Local
from ufim._base.threads import Threads
from ufim._search.limits import Budget
from ufim._search.query import make_query

ALGORITHMS = ["depth-first", "apriori"]


def supports(found):
    return {s.items: s.probabilistic_support for s in found}


@pytest.fixture
def small_stacks():
    """As musl gives its threads."""
    previous = threading.stack_size(128 << 10)
    yield
    threading.stack_size(previous)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("measure", ["probabilistic", "expected", "normal", "poisson"])
def test_sixty_items_shared_by_all_rows_are_one_closed_set(algorithm, measure):
    matrix = np.column_stack([np.ones((100, 60)), np.full(100, 0.5)])
    options = {"algorithm": algorithm, "measure": measure}
    shared, everything = tuple(range(60)), tuple(range(61))
    closed = ufim.mine(matrix, 0.3, target="closed", **options)
    assert list(closed.itemsets) == [shared, everything]
    assert list(ufim.mine(matrix, 0.3, target="maximal", **options).itemsets) == [everything]
    assert list(ufim.mine(matrix, top_k=2, measure=measure).itemsets) == [(0,), (1,)]


@pytest.mark.usefixtures("small_stacks")
def test_transactions_of_5000_certain_items():
    baskets = [range(5000), range(4000), range(1000, 5000), [5000]]
    closed = {(5000,): 1, tuple(range(5000)): 1, tuple(range(1000, 4000)): 3}
    closed |= {tuple(range(4000)): 2, tuple(range(1000, 5000)): 2}
    assert supports(ufim.pfcim(baskets, min_count=1, n_jobs=2)) == closed
    assert len(ufim.mine(baskets, min_count=1, target="maximal", n_jobs=2)) == 2
    assert ufim.count(baskets[:1], min_count=1) == 2**5000 - 1
    assert ufim.count(baskets[:1], min_count=1, max_len=3) == sum(
        math.comb(5000, k) for k in (1, 2, 3)
    )
    assert len(ufim.pfim(baskets, min_count=1, min_len=5000)) == 1
    with pytest.raises(ufim.TooManyItemsetsError):
        ufim.pfim(baskets, min_count=1)


@pytest.mark.usefixtures("small_stacks")
def test_a_search_600_levels_deep_needs_no_stack():
    """Only the itemset with every item is long enough, and no item is ever a perfect extension."""
    found = []
    matrix = np.full((3, 600), 1 - 1e-6)
    thread = threading.Thread(target=lambda: found.extend(ufim.pfim(matrix, 1, min_len=600)))
    thread.start()
    thread.join()
    assert supports(found) == {tuple(range(600)): 3}


@pytest.mark.parametrize("target", ["closed", "maximal"])
def test_copies_of_a_certain_item_stay_together(target):
    """Long, alike rows have too many frequent sets to walk, but no more closed ones than before."""
    matrix = medium_database(np.random.default_rng(1), "dense", "certain items")
    certain = np.flatnonzero(np.isin(matrix, (0, 1)).all(axis=0))
    originals = np.concatenate([np.arange(matrix.shape[1]), np.tile(certain, 70)])
    rows = Twin(matrix).answer(0.05, target=target)
    assert len(rows) > 5
    assert supports(ufim.mine(matrix[:, originals], 0.05, target=target)) == {
        tuple(np.flatnonzero(np.isin(originals, row.items)).tolist()): row.support for row in rows
    }


def test_long_alike_rows_that_are_nearly_certain_have_one_maximal_set():
    matrix = np.full((5, 80), 1 - 1e-5)
    for target in ("closed", "maximal"):
        assert supports(ufim.mine(matrix, min_count=3, target=target)) == {tuple(range(80)): 5}


def test_an_item_labelled_2_to_the_40_costs_no_more_than_one_labelled_2():
    def peak(label):
        tracemalloc.start()
        try:
            for db in ([[1, label]], ufim.Database.from_csr([0, 2], [1, label], [1.0, 1.0])):
                assert supports(ufim.pfim(db, 1)) == {(1,): 1, (label,): 1, (1, label): 1}
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2**41)  # pays for any lazy import
    assert peak(2**40) < peak(2) + 100_000


@pytest.mark.parametrize("algorithm", ["auto", *ALGORITHMS])
@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
def test_max_itemsets_refuses_and_never_cuts(algorithm, target):
    matrix = np.random.default_rng(0).random((60, 9))
    options = {"min_count": 3, "target": target}
    n = len(Twin(matrix).answer(**options))
    options["algorithm"] = algorithm
    assert len(ufim.mine(matrix, max_itemsets=n, **options)) == n
    with pytest.raises(ufim.TooManyItemsetsError, match=r"max_len.*top_k.*stream"):
        ufim.mine(matrix, max_itemsets=n - 1, **options)


@pytest.fixture
def eager_forecast(tune):
    """Dive from the first batch on, and for longer than the search runs."""
    tune(SECONDS_BEFORE_FORECAST=0, FORECAST_SHARE=10, FOUND_PER_ITEM_WORTH_PASSES=0)


def sampler_of(matrix, **options):
    """No public name gives the estimates, on whose mean the chance of a wrong refusal rests."""
    db = matrix if isinstance(matrix, ufim.Database) else ufim.Database(matrix)
    query = make_query(db, **options)[0]
    return Sampler(Local(db, Threads(1)), query, Budget.for_itemsets(query))


@pytest.mark.usefixtures("eager_forecast")
@pytest.mark.parametrize("measure", ["probabilistic", "expected", "normal", "poisson"])
def test_one_long_itemset_proves_that_there_are_too_many(measure):
    with pytest.raises(ufim.TooManyItemsetsError, match=r"all subsets of one with \d+.*closed"):
        ufim.mine(np.full((20, 100), 0.99), min_count=2, measure=measure)


def test_a_dive_counts_the_subsets_of_a_very_long_itemset_without_overflow():
    sampler = sampler_of(np.full((20, 400), 0.9999), min_count=2)
    with pytest.raises(ufim.TooManyItemsetsError, match=r"all subsets of one with \d{3} items"):
        sampler.dive(np.random.default_rng(0))


@pytest.mark.usefixtures("eager_forecast")
@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
def test_a_sample_shows_that_short_itemsets_are_too_many(target):
    matrix = np.random.default_rng(0).random((1000, 150))
    with pytest.raises(ufim.TooManyItemsetsError, match="a random sample suggests"):
        ufim.mine(matrix, min_count=5, target=target)


@pytest.mark.usefixtures("eager_forecast")
@pytest.mark.parametrize(("target", "p"), [("closed", 0.999999), ("maximal", 0.998)])
def test_a_dive_reaches_itemsets_of_any_length(target, p):
    with pytest.raises(ufim.TooManyItemsetsError, match="a random sample suggests"):
        ufim.mine(np.full((1000, 500), p), 0.5, target=target)


def with_pairs_under_parents(n_items):
    """Its closed sets take, for each pair, either the parent or both children."""
    parents = {item: f"pair {item // 2}" for item in range(n_items)}
    return ufim.Database([range(n_items)] * 5, format="baskets").with_hierarchy(parents)


@pytest.mark.usefixtures("eager_forecast")
@pytest.mark.parametrize("target", ["closed", "maximal"])
def test_a_dive_passes_among_rivals(target):
    with pytest.raises(ufim.TooManyItemsetsError, match="a random sample suggests"):
        ufim.mine(with_pairs_under_parents(120), min_count=2, target=target)


@pytest.mark.parametrize(("target", "size"), [("frequent", 4), ("closed", 2)])
def test_dives_among_rivals_do_not_overestimate_the_answer(target, size, tune):
    tune(PRODUCTS_PER_DIVE_STEP=0)
    sampler = sampler_of(with_pairs_under_parents(2), min_count=2, target=target)
    draws = EveryDraw()
    assert 0 < draws.mean_of(lambda: sampler.dive(draws)) <= size + 1e-9


def test_a_sample_does_not_refuse_an_answer_that_just_fits():
    matrix, random = np.random.default_rng(0).random((100, 12)), np.random.default_rng(1)
    sampler, size = sampler_of(matrix, min_count=3), ufim.count(matrix, min_count=3)
    estimates = [sampler.dive(random) for _ in range(100)]
    Budget(size, AssertionError).bet(estimates)
    with pytest.raises(OverflowError, match="a random sample suggests"):
        Budget(size / 4, OverflowError).bet(estimates)


def test_a_large_answer_is_counted_before_it_is_held(tune):
    tune(BYTES_BEFORE_COUNTING=0, HELD_BATCH=10, SECONDS_BEFORE_FORECAST=math.inf)
    matrix, seen = np.random.default_rng(0).random((100, 12)), []
    size = ufim.count(matrix, min_count=3)
    assert len(ufim.mine(matrix, min_count=3, max_itemsets=size)) == size
    with pytest.raises(ufim.TooManyItemsetsError):
        ufim.mine(matrix, min_count=3, max_itemsets=size - 1, progress=seen.append)
    assert all(progress.itemsets < size / 2 for progress in seen)


@pytest.mark.usefixtures("eager_forecast")
@pytest.mark.parametrize("algorithm", ["auto", *ALGORITHMS])
@pytest.mark.parametrize("options", [{}, {"measure": "normal", "target": "closed"}])
def test_a_threshold_far_too_low_ends_in_advice(options, algorithm):
    matrix = np.random.default_rng(0).random((1000, 150))
    with pytest.raises(ufim.TooManyItemsetsError, match=r"max_len.*top_k.*stream"):
        ufim.mine(matrix, min_count=2, algorithm=algorithm, **options)


@pytest.mark.parametrize("data", [np.full((1000, 120), 0.999999), with_pairs_under_parents(600)])
def test_a_search_that_finds_nothing_for_years_is_refused(data):
    with pytest.raises(ufim.TooManyItemsetsError):
        ufim.pfcim(data, 0.5)


def test_the_recurrence_is_not_run_on_a_hopeless_question():
    options = {"algorithm": "apriori", "method": "dp", "progress": (seen := []).append}
    with pytest.raises(ufim.TooManyItemsetsError):
        ufim.pfcim(np.full((1000, 120), 0.999999), 0.5, **options)
    assert not any(progress.itemsets for progress in seen)


@pytest.mark.parametrize("algorithm", ["auto", "apriori"])
def test_a_hopeless_question_is_refused_on_dask(algorithm):
    rows = pytest.importorskip("dask.array").ones((100, 60), chunks=(25, 60))
    with pytest.raises(ufim.TooManyItemsetsError, match="all subsets of one"):
        ufim.dask.mine(rows, 0.5, algorithm=algorithm)


class EveryDraw:
    """Stands in for a random generator, and takes each sequence of choices once."""

    def __init__(self):
        self.path = []  # for each draw: the outcome, and how many there are

    def mean_of(self, experiment):
        total = 0
        while True:
            self.n_drawn, self.chance = 0, 1
            outcome = experiment()
            total += outcome * self.chance
            while self.path and self.path[-1][0] + 1 == self.path[-1][1]:
                self.path.pop()
            if not self.path:
                return total
            self.path[-1][0] += 1

    def choice(self, n, size, p):
        outcomes = list(product(np.flatnonzero(p), repeat=size))
        if self.n_drawn == len(self.path):
            self.path.append([0, len(outcomes)])
        drawn = np.array(outcomes[self.path[self.n_drawn][0]])
        self.n_drawn, self.chance = self.n_drawn + 1, self.chance * p[drawn].prod()
        return drawn

    def permutation(self, items):
        """This only chooses a stride, and every stride must be sound."""
        return items


@pytest.mark.parametrize("seed", sampled_seeds(30, 3))
@pytest.mark.parametrize(("width", "bias"), [(1, 0), (1, 8), (2, -5)])
def test_dives_do_not_overestimate_the_answer(seed, width, bias, monkeypatch):
    """Taking every path once gives the exact mean of the estimate, on which a refusal rests."""
    random = np.random.default_rng(seed)
    matrix = tiny_database(random, max_items=3)
    question = tiny_question(random, matrix)
    if "top_k" in question:
        question |= {"top_k": None, "min_count": 1}
    sampler, draws = sampler_of(matrix, **question), EveryDraw()
    monkeypatch.setattr(sampler, "_width", width)
    n_beyond_start = sum(
        bool({*row.items} - {*sampler._query.include}) for row in Exact(matrix).answer(**question)
    )
    for stride in (2, 1):
        monkeypatch.setattr(sampler, "_stride", lambda *_, stride=stride: stride)
        mean = draws.mean_of(lambda: sampler.dive(draws, bias))
        assert mean <= n_beyond_start + 1e-9
    if question["measure"] != "normal":  # with single steps, a dive passes over nothing
        assert mean == pytest.approx(n_beyond_start)


def test_a_dive_that_overshoots_does_not_overestimate(monkeypatch, tune):
    tune(PRODUCTS_PER_DIVE_STEP=0)
    rows = [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]
    sampler = sampler_of(ufim.Database(rows, format="baskets"), min_count=1, target="maximal")
    monkeypatch.setattr(sampler, "_stride", lambda _, trial: 3)
    draws = EveryDraw()
    assert draws.mean_of(lambda: sampler.dive(draws)) <= len(rows)


def test_a_stream_begins_although_it_could_never_end():
    for p in (1, 0.999):
        batches = ufim.stream(np.full((20, 100), p), 0.1, batch_size=1000)
        assert len({items for _ in range(20) for items in next(batches).itemsets}) > 1000


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    "options", [{}, {"method": "dp"}, {"target": "closed"}, {"algorithm": "apriori"}]
)
def test_ctrl_c_ends_a_search_that_would_take_years(options, n_jobs):
    db = ufim.Database(np.random.default_rng(0).uniform(0.9, 1, (20_000, 70)))
    threads = set(threading.enumerate())
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            ufim.count(db, 0.3, n_jobs=n_jobs, **options)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert set(threading.enumerate()) <= threads
    assert float.fromhex("0x1p-1074") * 2 > 0  # denormals are kept again
    assert len(ufim.pfim(db, 0.94)) == 70


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space as Linux does")
def test_running_out_of_memory_is_an_error_that_leaves_the_process_sound():
    script = Path(__file__).parents[1] / "helpers" / "scarce_memory.py"
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
