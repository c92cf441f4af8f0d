"""Mining leaves the process as it found it, and works from threads and after a fork."""

import multiprocessing
import pickle
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ufim

MATRIX = np.random.default_rng(0).beta(5, 1, (3000, 14))
MATRIX[::7] *= 1e-160  # products of these are denormal
QUESTIONS = [
    {"min_support": 0.3},
    {"min_support": 0.3, "target": "closed"},
    {"min_support": 0.35, "target": "maximal", "measure": "normal"},
    {"min_support": 0.35, "algorithm": "apriori"},
    {"top_k": 200, "measure": "expected"},
]


def summary(found):
    return list(found.itemsets), found.expected_support.round(6).tolist()


def answers(db):
    return [summary(ufim.mine(db, **question, n_jobs=3)) for question in QUESTIONS]


def use_everything(matrix):
    found = ufim.pfim(matrix, 0.4)
    ufim.evaluate(matrix, found)
    ufim.count(matrix, 0.4)
    ufim.frequentness(matrix.T, 2000)
    ufim.probabilistic_support(matrix.T)
    ufim.support_distribution(matrix.T)
    return answers(matrix)


def keeps_denormals():
    smallest = float.fromhex("0x1p-1074")
    return (smallest * 2).hex() == "0x0.0000000000002p-1022"


def process_state():
    handlers = [signal.getsignal(number) for number in sorted(signal.valid_signals())]
    legacy_seed = np.random.get_state()[1].tolist()  # noqa: NPY002
    return keeps_denormals(), handlers, list(warnings.filters), np.geterr(), legacy_seed


def test_nothing_is_changed_and_nothing_is_said(capfd):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        before, threads = process_state(), set(threading.enumerate())
        use_everything(MATRIX)
        assert process_state() == before
    assert set(threading.enumerate()) <= threads
    assert keeps_denormals()
    assert capfd.readouterr() == ("", "")


def test_the_callers_own_code_runs_in_its_floating_point_mode():
    seen = []
    for _batch in ufim.stream(
        MATRIX, 0.3, batch_size=500, progress=lambda _: seen.append(keeps_denormals())
    ):
        seen.append(keeps_denormals())
    assert len(seen) > 2
    assert all(seen)


def test_a_failing_callback_and_an_abandoned_stream_leave_no_threads():
    threads = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        ufim.pfim(MATRIX, 0.1, n_jobs=3, progress=lambda _: 1 / 0)
    batches = ufim.stream(MATRIX, 0.1, n_jobs=3, batch_size=5000)
    next(batches)
    del batches
    assert set(threading.enumerate()) <= threads
    assert keeps_denormals()


def test_arrays_are_not_modified_and_may_be_read_only():
    writable, frozen = MATRIX.copy(), MATRIX.copy()
    frozen.flags.writeable = False
    assert use_everything(writable) == use_everything(frozen)
    assert np.array_equal(writable, MATRIX)
    level = np.array([[2, 1], [3, 1], [3, 2]], np.int32)
    level.flags.writeable = False
    assert ufim.apriori_gen(level).tolist() == [[1, 2, 3]]


def test_many_threads_may_mine_one_database_at_once():
    wanted, db = answers(MATRIX), ufim.Database(MATRIX)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(answers, [db] * 6)) == [wanted] * 6


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_mine_with_threads():
    db = ufim.Database(MATRIX)
    wanted = answers(db)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(answers, [db]).get(timeout=300) == wanted


def go_on(batches, told):
    with pytest.raises(RuntimeError, match="forked") as caught:
        next(batches)
    told.put(str(caught.value))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("on_executor", [False, True])
def test_a_stream_that_was_open_at_a_fork_goes_on_only_in_the_parent(on_executor):
    context = multiprocessing.get_context("fork")
    with ThreadPoolExecutor(2) as pool:
        options = {"executor": pool if on_executor else None, "n_jobs": 2, "batch_size": 2000}
        batches, told = ufim.stream(MATRIX, 0.15, **options), context.Queue()
        n_found = len(next(batches))
        child = context.Process(target=go_on, args=(batches, told), daemon=True)
        child.start()
        assert "ufim.stream" in told.get(timeout=60)
        child.join()
        assert n_found + sum(map(len, batches)) == ufim.count(MATRIX, 0.15)


def test_one_job_starts_no_thread(monkeypatch):
    scores = np.random.default_rng(0).random((100_000, 32), np.float32)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread started"))
    found = ufim.pfcim(scores, 0.2, n_jobs=1)
    ufim.count(scores, top_k=50, n_jobs=1)
    ufim.association_rules(found[:100], 0.4, n_jobs=1)
    ufim.evaluate(scores, found, n_jobs=1)
    ufim.significance(found, n_jobs=1)
    ufim.surprising(scores, max_len=2, n_jobs=1)
    ufim.contrast(scores, scores[:, 0] > 0.5, max_len=1, n_jobs=1)


def test_databases_results_and_errors_pickle():
    db = ufim.Database(MATRIX)
    found = ufim.pfim(db, 0.4)
    with pytest.raises(ufim.TooManyItemsetsError) as caught:
        ufim.pfim(db, 0.4, max_itemsets=3)
    db_copy, found_copy, error = pickle.loads(pickle.dumps((db, found, caught.value)))
    assert list(found_copy) == list(found)
    assert found_copy.parameters == found.parameters
    assert summary(ufim.pfim(db_copy, 0.4)) == summary(found)
    assert (type(error), str(error)) == (caught.type, str(caught.value))


def test_the_search_ends_when_the_pool_starts_fewer_threads_than_asked(monkeypatch):
    """ThreadPoolExecutor may wrongly take a busy thread for an idle one."""
    import concurrent.futures

    pool = concurrent.futures.ThreadPoolExecutor
    monkeypatch.setattr(concurrent.futures, "ThreadPoolExecutor", lambda _, name: pool(1, name))
    db = ufim.Database(np.random.default_rng(0).random((2000, 24)) ** 0.3)
    alone = ufim.pfim(db, min_count=500, n_jobs=1)
    assert len(alone) > 10_000
    assert np.array_equal(ufim.pfim(db, min_count=500, n_jobs=6).codes, alone.codes)
    assert sum(map(len, ufim.stream(db, min_count=500, n_jobs=6, batch_size=5000))) == len(alone)
