"""The public Cython API, through the outside extension in examples/."""

import importlib.machinery
import importlib.util
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from math import fsum
from pathlib import Path

import numpy as np
import pytest

import ufim

SHAPES = {
    "uniform": lambda rng, n: rng.random(n),
    "near 0": lambda rng, n: rng.beta(0.2, 9, n),
    "near 1": lambda rng, n: rng.beta(9, 0.2, n),
    "mostly certain": lambda rng, n: np.where(rng.random(n) < 0.9, 1, rng.random(n)),
    "constant": lambda rng, n: np.full(n, 0.3),
}
SIZES = [0, 1, 7, 8, 9, 63, 400, 4099]


def build(folder, *arguments):
    run = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder.parent), "CFLAGS": "-O0"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The example's folder after a build in which only ufim's public .pxd can be seen."""
    folder = tmp_path_factory.mktemp("outside") / "extension"
    shutil.copytree(Path(__file__).parents[1] / "examples" / "extension", folder)
    public = folder.parent / "ufim"
    public.mkdir()
    (public / "__init__.py").touch()
    shutil.copy(Path(ufim.__file__).with_name("cython_api.pxd"), public)
    build(folder, "setup.py", "build_ext", "--inplace")
    return folder


@pytest.fixture(scope="module")
def tally(built):
    spec = importlib.machinery.PathFinder.find_spec("tally", [str(built)])
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def tails_of(p):
    """P(S >= i) for i from 0 to n + 1."""
    mass = np.ones(1)
    for chance in p:
        mass = np.convolve(mass, [1 - chance, chance])
    return np.append(mass[::-1].cumsum()[::-1], 0)


def counts_near(p):
    spread = np.sqrt(np.sum(p * (1 - p))) + 0.3
    near = p.sum() + spread * np.array([-12, -6.9, -3, -1, 0, 0.5, 2, 5, 6.9, 12])
    return {0, 1, len(p), len(p) + 1, *np.clip(near, 0, len(p)).astype(int).tolist()}


def tally_of(tally, *parts):
    total = tally.Tally()
    for part in parts:
        total.add(part)
    return total


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("shape", SHAPES)
def test_answers_match_a_convolution(tally, shape, n):
    surrounded = np.full(n + 20, np.nan)  # so that reading past either end shows
    p = surrounded[3 : 3 + n]
    p[:] = SHAPES[shape](np.random.default_rng(n), n)
    p.setflags(write=False)
    tails, sketch = tails_of(p), tally_of(tally, p)
    assert sketch.moments() == pytest.approx((p.sum(), np.sum(p * (1 - p))), rel=1e-12)
    for count in counts_near(p):
        exact = pytest.approx(tails[count], rel=1e-9, abs=1e-290)
        assert tally.chance_of_at_least(p, count) == exact
        estimate, error = sketch.chance_of_at_least(count)
        assert abs(estimate - tails[count]) <= error + 1e-12
        assert error < 1e-10 or sketch.moments()[1] < 20
    taus = [1e-6, 0.21, 0.21, 0.5, 0.9, 0.999]
    supports = [np.count_nonzero(tails >= tau) - 1 for tau in taus]
    assert tally.safe_counts(p, taus) == supports
    for tau, support in zip(taus, supports, strict=True):
        proven = sketch.safe_count(tau)
        assert proven == support or (proven is None and sketch.moments()[1] < 20)


def test_a_tie_counts_and_a_sketch_does_not_guess_it(tally):
    p = np.full(1001, 0.5)
    assert tally.safe_counts(p, [0.5, 1]) == [501, 0]
    assert tally_of(tally, p).safe_count(0.5 + 5e-11) is None
    assert tally.safe_counts(p, [0.5 + 1e-11]) == [501]
    assert tally_of(tally, p).safe_count(1) is None


def test_certain_events_are_counted_exactly(tally):
    sketch = tally_of(tally, np.array([1.0, 0, 1, 1]))
    assert [sketch.safe_count(tau) for tau in (1e-9, 1)] == [3, 3]
    assert [sketch.chance_of_at_least(count) for count in (3, 4)] == [(1, 0), (0, 0)]


def test_sketches_merge_in_any_grouping_and_travel_as_bytes(tally):
    rng = np.random.default_rng(0)
    p = rng.random(3000)
    total = tally.Tally()
    for part in np.split(p, np.sort(rng.integers(0, len(p), 40))):
        total.merge(tally.Tally(tally_of(tally, part).save()))
    total.merge(total)
    tails = tails_of(np.tile(p, 2))
    for count in counts_near(np.tile(p, 2)):
        estimate, error = total.chance_of_at_least(count)
        assert abs(estimate - tails[count]) <= error < 1e-10
    total.clear()
    assert total.moments() == (0, 0)


def test_many_small_additions_lose_nothing_from_the_mean(tally):
    p = np.full(100_000, 0.1)
    assert tally_of(tally, *p.reshape(-1, 1)).moments()[0] == pytest.approx(fsum(p), rel=3e-16)


def test_a_sketch_of_a_trillion_events(tally):
    sketch = tally_of(tally, np.array([0.25, 0.75]))
    for _ in range(39):
        sketch.merge(sketch)
    # By symmetry the tail above the mean is half of what the central cell leaves.
    central = 1 / np.sqrt(2 * np.pi * 3 / 16 * 2**40)
    estimate, error = sketch.chance_of_at_least(2**39 + 1)
    assert abs(estimate - (1 - central) / 2) <= error < 1e-7
    with pytest.raises(ValueError):
        for _ in range(30):
            sketch.merge(sketch)


@pytest.mark.parametrize("bad", [-0.1, 1.1, np.nan, np.inf])
def test_a_bad_probability_is_refused_and_changes_nothing(tally, bad):
    p = np.append(np.full(5000, 0.5), bad)
    sketch = tally_of(tally, p[:10])
    before = sketch.save()
    for call in (
        lambda: tally.chance_of_at_least(p, 0),
        lambda: tally.safe_counts(p, [0.5]),
        lambda: sketch.add(p),
    ):
        with pytest.raises(ValueError):
            call()
    assert sketch.save() == before


def test_bad_parameters_and_sketches_are_refused(tally):
    p = np.full(10, 0.5)
    sketch, garbage = tally_of(tally, p), tally.Tally(b"\xff" * 256)
    for call in (
        lambda: tally.chance_of_at_least(p, -1),
        lambda: sketch.chance_of_at_least(-1),
        *(lambda tau=tau: tally.safe_counts(p, [tau]) for tau in (0, 1.5, np.nan)),
        *(lambda tau=tau: sketch.safe_count(tau) for tau in (0, 1.5, np.nan)),
        lambda: garbage.safe_count(0.5),
        lambda: garbage.add(p),
        lambda: sketch.merge(garbage),
    ):
        with pytest.raises(ValueError):
            call()


def test_threads_do_not_disturb_each_other(tally):
    rows = np.random.default_rng(0).random((64, 5000))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda p: tally.safe_counts(p, [0.9])[0], rows))
    assert found == ufim.probabilistic_support(rows, 0.9).tolist()


OUT_OF_MEMORY = """
import resource, sys
sys.path[:0] = sys.argv[1:]
import numpy as np, native_thread, tally
p = np.zeros(1 << 25)
pages = int(open("/proc/self/statm").read().split()[0])
limit = pages * resource.getpagesize() + p.nbytes // 2
resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
try:
    tally.chance_of_at_least(p, 1)
except MemoryError:
    print(tally.chance_of_at_least(np.full(2, 0.5), 1))
print(native_thread.statuses(p, [len(p), len(p), 10]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.skipif("san" in os.getenv("LD_PRELOAD", ""), reason="sanitizers need address space")
def test_lack_of_memory_is_a_status_in_any_thread(built):
    shutil.copy(Path(__file__).parent / "helpers" / "native_thread.pyx", built)
    build(built, "-m", "Cython.Build.Cythonize", "--inplace", "native_thread.pyx")
    run = subprocess.run([sys.executable, "-c", OUT_OF_MEMORY, built], capture_output=True)
    assert (run.stdout, run.stderr) == (b"0.75\n[-2, -2, 0]\n", b"")
