"""Mine under ever looser caps on memory: each call raises MemoryError or gives the right answer."""

import resource
from pathlib import Path

import numpy as np
from cases import medium_database

import ufim


def address_space():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def under_cap(call, headroom):
    unlimited = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (address_space() + headroom, unlimited[1]))
    try:
        return call()
    except MemoryError:
        return None
    finally:
        resource.setrlimit(resource.RLIMIT_AS, unlimited)


def calls():
    random = np.random.default_rng(0)
    dense = ufim.Database(random.beta(5, 1, (60_000, 10)))
    sparse = ufim.Database(medium_database(random, "tall and sparse", "likely"))
    wide = ufim.Database(random.beta(9, 1, (30, 17)))
    p = random.random(300_000)
    return [
        lambda: ufim.pfim(dense, 0.5, n_jobs=1).probabilistic_support,
        lambda: ufim.pfcim(dense, 0.5, n_jobs=3).probabilistic_support,
        lambda: ufim.pfim(dense, 0.5, algorithm="apriori", n_jobs=2).probabilistic_support,
        lambda: ufim.pfcim(sparse, min_count=2, n_jobs=1).probabilistic_support,
        lambda: ufim.pfim(wide, min_count=1, n_jobs=2).probabilistic_support,
        lambda: ufim.evaluate(dense, [range(10)], n_jobs=1).probabilistic_support,
        lambda: ufim.support_distribution(p),
    ]


if __name__ == "__main__":
    n_failures = 0
    for call in calls():
        headroom = 1 << 20
        while (got := under_cap(call, headroom)) is None:
            n_failures += 1
            headroom += headroom // 6
        assert np.array_equal(got, call())
    assert n_failures > 5, n_failures
    print(f"carried on after {n_failures} MemoryErrors")
