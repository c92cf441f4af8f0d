"""When a call returns or raises, all that it took is free without the garbage collector."""

import gc
import io
import multiprocessing
import pickle
import sysconfig
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import ufim
from ufim._base.threads import Threads

SCORES = np.random.default_rng(0).beta(3, 1, (400, 9))
VAST = np.random.default_rng(0).random((300, 150))


class Interruption(Exception):
    pass


def interrupt(_):
    raise Interruption


def fail_in_a_helper():
    helper_has_started = threading.Event()

    def job(_):
        if threading.current_thread() is not threading.main_thread():
            helper_has_started.set()
            raise Interruption
        helper_has_started.wait(10)

    with Threads(2) as threads:
        threads.map(job, [SCORES.copy(), SCORES.copy()])


def on_threads(**options):
    with ThreadPoolExecutor(2) as executor:
        return ufim.mine(SCORES, executor=executor, **options)


def on_dask(name, **options):
    rows = pytest.importorskip("dask.array").from_array(SCORES, (100, -1))
    # Free-threaded Python leaves what an idle thread made for that thread, or the collector.
    scheduler = "synchronous" if sysconfig.get_config_var("Py_GIL_DISABLED") else "threads"
    with pytest.importorskip("dask").config.set(scheduler=scheduler):
        result = getattr(ufim.dask, name)(rows, **options)
        return next(result) if name == "stream" else result


def plotted(name, *arguments):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    FIGURES.append(figure)  # which is full of matplotlib's own cycles
    return getattr(ufim.plot, name)(*arguments, ax=figure.subplots())


def transformed():
    pytest.importorskip("sklearn")
    from ufim.sklearn import ItemsetTransformer

    return ItemsetTransformer(0.3).fit_transform(SCORES)


FIGURES = []
CALLS = {
    "pfim": lambda: ufim.pfim(SCORES, 0.2, n_jobs=2),
    "pfcim": lambda: ufim.pfcim(SCORES, 0.1, n_jobs=2),
    "maximal": lambda: ufim.mine(SCORES, 0.02, target="maximal", n_jobs=2),
    "certain": lambda: ufim.pfcim(SCORES > 0.6, 0.2),
    "apriori": lambda: ufim.pfim(SCORES, 0.2, algorithm="apriori", n_jobs=2),
    "folding": lambda: ufim.pfcim(np.tile(SCORES > 0.6, 2) * 0.99999, 0.3, algorithm="apriori"),
    "normal": lambda: ufim.apriori_approx(SCORES, 0.2, target="closed", include=[1]),
    "top_k": lambda: ufim.pfim(SCORES, top_k=450, n_jobs=2),
    "empty": lambda: ufim.pfim(SCORES, 0.9, min_len=2),
    "count": lambda: ufim.count(SCORES, 0.2, n_jobs=2),
    "stream": lambda: list(ufim.stream(SCORES, 0.2, batch_size=50, n_jobs=2)),
    "stream left open": lambda: next(ufim.stream(SCORES, 0.2, batch_size=5, n_jobs=2)),
    "too many": lambda: ufim.pfim(SCORES, 0.1, max_itemsets=30, n_jobs=2),
    "hopeless": lambda: ufim.pfcim(VAST, min_count=1, n_jobs=2),
    "interrupted": lambda: ufim.pfim(SCORES, 0.1, progress=interrupt, n_jobs=2),
    "failing thread": fail_in_a_helper,
    "evaluate": lambda: ufim.evaluate(SCORES, [[0, 1], [2]], 0.1),
    "rules": lambda: ufim.association_rules(ufim.pfcim(SCORES, 0.3), 0.5, tau=0.5),
    "surprising": lambda: ufim.surprising(SCORES),
    "significance": lambda: ufim.significance(ufim.pfim(SCORES, 0.4)),
    "contrast": lambda: ufim.contrast(SCORES, SCORES[:, 0] > 0.8),
    "strata and clusters": lambda: ufim.significance(
        ufim.association_rules(ufim.pfim(SCORES, 0.4), 0.5),
        np.arange(len(SCORES)) % 2,
        clusters=np.arange(len(SCORES)) % 9,
    ),
    "validate": lambda: ufim.validate(ufim.pfim(SCORES, 0.4), SCORES > 0.5),
    "too many rules": lambda: ufim.association_rules(ufim.pfim(SCORES, 0.3), 0, max_rules=5),
    "too many comparisons": lambda: ufim.association_rules(
        ufim.evaluate(np.repeat([[1], [0.9]], 40, axis=1), [range(40)]),
        min_improvement=0,
        max_consequent_len=1,
    ),
    "strata, interrupted": lambda: ufim.surprising(
        SCORES, strata=np.arange(400) % 3, progress=interrupt
    ),
    "frames and rows": lambda: (ufim.pfim(SCORES, 0.4).to_arrow(), repr(ufim.pfim(SCORES, 0.4))),
    "write": lambda: ufim.pfim(SCORES, 0.4).write(io.BytesIO(), "parquet"),
    "pickle": lambda: pickle.loads(pickle.dumps(ufim.pfim(SCORES, 0.4))),
    "plot": lambda: plotted("itemset_counts", SCORES),
    "transformer": transformed,
    "executor": lambda: on_threads(min_support=0.2),
    "executor, interrupted": lambda: on_threads(min_support=0.2, progress=interrupt),
    "executor, apriori": lambda: on_threads(min_support=0.2, algorithm="apriori"),
    "dask": lambda: on_dask("mine", min_support=0.4),
    "dask in passes": lambda: on_dask("count", min_support=0.4, algorithm="apriori"),
    "dask stream": lambda: on_dask("stream", min_support=0.4),
}
SLOW = "hopeless", "plot", "dask in passes", "dask stream"


def stop_collecting():
    gc.collect()
    gc.disable()


def left_in_cycles():
    """Our objects, and any arrays, that only the collector would free."""
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        gc.collect()
        kinds = {type(part) for held in gc.garbage for part in (held, *gc.get_referents(held))}
        return sorted(
            kind.__name__
            for kind in kinds
            if kind is np.ndarray or str(kind.__module__).startswith("ufim")
        )
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


def attempt(call):
    with suppress(Interruption, ufim.TooManyItemsetsError, ufim.TooManyRulesError):
        call()


@pytest.fixture(autouse=True)
def quick_collections():
    gc.freeze()
    yield
    gc.unfreeze()
    gc.enable()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.sweep] * (name in SLOW)) for name in CALLS]
)
def test_a_call_leaves_no_cycle(name, tune):
    tune(WORK_BEFORE_THREADS=1)
    attempt(CALLS[name])  # pays for any import
    stop_collecting()
    attempt(CALLS[name])
    assert left_in_cycles() == []


def test_a_cycle_would_be_noticed():
    stop_collecting()
    cycle = [ufim.Database(SCORES)]
    cycle.append(cycle)
    del cycle
    assert "Database" in left_in_cycles()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_is_left_no_cycle():
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), stop_collecting) as executor:
        for options in ({}, {"target": "closed"}, {"algorithm": "apriori"}):
            ufim.mine(SCORES, 0.2, executor=executor, **options)
        assert executor.submit(left_in_cycles).result() == []
