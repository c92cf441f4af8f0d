import multiprocessing
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from agreement import (
    assert_same,
    mixed_matrix,
    n_databases,
    random_options,
    sampled_seeds,
    streamed,
)

import ufim


class Recording(ThreadPoolExecutor):
    def __init__(self, n_threads=2):
        super().__init__(n_threads)
        self.futures = []

    def submit(self, *arguments):
        self.futures.append(super().submit(*arguments))
        return self.futures[-1]


class CountingProcesses(ProcessPoolExecutor):
    n_tasks = n_with_database = 0

    def submit(self, function, *arguments):
        self.n_tasks += 1
        self.n_with_database += any(isinstance(each, ufim.Database) for each in arguments)
        return super().submit(function, *arguments)


@pytest.fixture
def tiny_tasks(tune):
    """Make every task stop after a step or two, so that every way of resuming one is met."""
    tune(MOST_TASK_SECONDS=0)
    tune(TASK_OPENINGS=0)
    tune(CANDIDATES_WORTH_A_JOB=8)
    tune(LONGEST_ROUND=0)
    tune(WORK_BEFORE_THREADS=2000)
    tune(WORK_BETWEEN_LOOKS=2000)


@pytest.fixture(scope="module")
def processes():
    with CountingProcesses(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("seed", sampled_seeds(90))
def test_any_options_give_the_one_machine_answer(seed, tiny_tasks):
    random = np.random.default_rng(seed)
    n_rows, n_items = random.choice([1, 5, 30, 400]), random.integers(4, 10)
    matrix = mixed_matrix(n_rows, n_items, seed, random.choice([0.1, 0.5, 0.9]))
    options = random_options(random, n_rows, n_items)
    expected = ufim.mine(matrix, **options)
    with ThreadPoolExecutor(2) as pool:
        options |= {"executor": pool, "algorithm": "auto" if seed % 3 else "apriori"}
        assert_same(ufim.mine(matrix, **options), expected)
        assert ufim.count(matrix, **options) == len(expected)
        assert streamed(ufim.stream(matrix, batch_size=3, **options)) == streamed([expected])


def test_a_family_of_perfect_items_is_resumed_in_other_tasks(tiny_tasks):
    matrix = np.ones((6, 14))
    matrix[:3, 0] = 0.5
    matrix[0, 1:5] = 0
    with Recording() as pool:
        batches = list(ufim.stream(matrix, min_count=2, batch_size=500, executor=pool))
    assert streamed(batches) == streamed([ufim.mine(matrix, min_count=2)])
    assert max(map(len, batches)) <= 500
    assert len(pool.futures) > 8


def test_one_heavy_prefix_is_shared_out(tiny_tasks):
    matrix = mixed_matrix(200, 12)
    with Recording() as pool:
        found = ufim.mine(matrix, min_count=2, include=[5], executor=pool)
    assert_same(found, ufim.mine(matrix, min_count=2, include=[5]))
    assert len(pool.futures) > 30


@pytest.mark.parametrize(
    "options",
    [
        {"min_count": 5},
        {"min_count": 5, "target": "closed"},
        {"min_count": 5, "target": "maximal"},
        {"top_k": 200, "target": "closed"},
        {"min_count": 40, "algorithm": "apriori", "method": "dp"},
    ],
    ids=str,
)
def test_process_pool(processes, options):
    # Labels that cannot be pickled do no harm, since they stay here.
    db = ufim.Database(mixed_matrix(500, 13), [threading.Lock() for _ in range(13)])
    assert_same(ufim.mine(db, executor=processes, **options), ufim.mine(db, **options))


def test_the_database_is_not_sent_with_every_task(processes):
    matrix = mixed_matrix(300, 20)
    expected = ufim.count(matrix, min_count=3)
    processes.n_tasks = processes.n_with_database = 0
    batches = ufim.stream(matrix, min_count=3, batch_size=50, executor=processes)
    assert sum(map(len, batches)) == expected
    assert 1 <= processes.n_with_database <= processes.n_tasks / 4


def wait_until_workers_hold_no_database(processes):
    deadline = time.monotonic() + 20
    while any(processes.submit(n_databases).result() for _ in range(10)):
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.sweep
def test_workers_hold_no_database_soon_after_a_call(processes):
    ufim.mine(mixed_matrix(300, 14), min_count=3, executor=processes)
    wait_until_workers_hold_no_database(processes)


@pytest.mark.sweep
def test_idle_workers_drop_the_database_and_are_sent_it_again(processes):
    matrix = mixed_matrix(100, 12)
    batches = ufim.stream(matrix, min_count=2, batch_size=10, executor=processes)
    first = [next(batches) for _ in range(3)]
    assert any(processes.submit(n_databases).result() for _ in range(10))
    wait_until_workers_hold_no_database(processes)  # though the call has not ended
    assert streamed([*first, *batches]) == streamed([ufim.mine(matrix, min_count=2)])


class Stalled(Executor):
    """Fails its first task, if given an error, and starts no other."""

    def __init__(self, error=None):
        self.error, self.futures = error, []

    def submit(self, *arguments):
        self.futures.append(Future())
        if self.error and len(self.futures) == 1:
            self.futures[0].set_exception(self.error)
        return self.futures[-1]


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_failed_task_cancels_the_others(error):
    pool = Stalled(error())
    with pytest.raises(error):
        ufim.mine(mixed_matrix(50, 8), min_count=2, executor=pool)
    assert len(pool.futures) > 1
    assert all(future.cancelled() for future in pool.futures[1:])


def test_an_interrupt_here_cancels_the_tasks():
    pool = Stalled()

    def interrupt(_):
        if pool.futures:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ufim.mine(mixed_matrix(50, 8), min_count=2, executor=pool, progress=interrupt)
    assert all(future.cancelled() for future in pool.futures)


def test_progress_and_max_itemsets(tiny_tasks):
    matrix, seen = mixed_matrix(100, 10), []
    with ThreadPoolExecutor(2) as pool:
        found = ufim.mine(matrix, min_count=2, executor=pool, progress=seen.append)
        with pytest.raises(ufim.TooManyItemsetsError):
            ufim.mine(matrix, min_count=2, executor=pool, max_itemsets=len(found) - 1)
    assert seen[-1].itemsets == len(found)
    assert seen[-1].fraction == pytest.approx(1)
    assert [each.fraction for each in seen] == sorted(each.fraction for each in seen)


@pytest.mark.parametrize("data", [[], [[]], np.zeros((3, 2))], ids=["none", "empty", "zeros"])
def test_nothing_to_search(data):
    with ThreadPoolExecutor(1) as pool:
        assert len(ufim.mine(data, min_count=1, executor=pool)) == 0


@pytest.mark.parametrize("wrong", [4, "processes", ThreadPoolExecutor])
def test_what_is_not_an_executor(wrong):
    with pytest.raises(TypeError, match=r"must be a concurrent\.futures\.Executor"):
        ufim.mine([["a"]], min_count=1, executor=wrong)
