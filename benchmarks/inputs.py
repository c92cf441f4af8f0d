"""The data and the thresholds: from ../shared, from a folder of FIMI files, or generated."""

import importlib
import sys
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ufim
from benchmarks import answers
from benchmarks.timing import Side
from ufim.datasets import make_baskets, with_beta, with_gaussian

SHARED = Path(__file__).resolve().parents[2] / "shared"
CERTAIN = ("chess", "mushroom", "connect", "retail", "T10I4D100K", "BMS1")
MOST_ITEMS_FOR_BETA = 150  # the beta model fills every cell
SHAPES = {
    "dense": {"n_items": 40, "mean_length": 40, "n_patterns": 30, "pattern_length": 6},
    "sparse": {"n_items": 5000, "mean_length": 10, "n_patterns": 2000, "pattern_length": 4},
}
OWN_ROWS = {"dense": 5000, "sparse": 50_000}  # where there are no files


class Workload(NamedTuple):
    name: str
    db: ufim.Database
    min_count: int
    tau: float = 0.9

    def mine(self, miner=ufim.mine, **options):
        """On one thread, and on a copy of the Database, so that no run warms a cache."""
        options = {"min_count": self.min_count, "tau": self.tau, "n_jobs": 1} | options
        return miner(copy(self.db), **options)

    def side(self, answer=answers.of_result, **options):
        return Side(lambda: self.mine(**options), answer)


def sized(name, db, n_itemsets, tau=0.9, **options):
    """The workload whose threshold is the highest that gives this many itemsets."""
    found = ufim.mine(db, top_k=n_itemsets, tau=tau, **options)
    return Workload(name, db, max(found.parameters["min_count"], 2), tau)


def baskets(shape, n_rows, seed=0):
    return make_baskets(n_rows, **SHAPES[shape], seed=seed)


def generated(shape, n_rows, seed=0):
    return with_gaussian(baskets(shape, n_rows, seed), seed=seed)


def labels(db):
    return np.array(db.items)[db.indices]


def split_rows(db, values):
    """A list for each transaction, from a list with one value for each entry."""
    return [values[start:stop] for start, stop in zip(db.indptr, db.indptr[1:], strict=False)]


@dataclass
class Inputs:
    fimi: Path | None = None
    variation: int | None = None  # a seed
    only: tuple[str, ...] = ()
    shared: Path = SHARED

    def shared_module(self, name):
        if not (self.shared / f"{name}.py").exists():
            return None
        if str(self.shared) not in sys.path:
            sys.path.append(str(self.shared))
        return importlib.import_module(name)

    def wants(self, name):
        return not self.only or any(part.lower() in name.lower() for part in self.only)

    @cached_property
    def files(self):
        """FIMI files by name."""
        paths = (self.fimi or self.shared / "data" / "fimi").glob("*.dat*")
        return {path.name.partition(".")[0]: path for path in sorted(paths)}

    @cached_property
    def certain(self):
        """Certain databases by name."""
        seed = self.variation or 0
        if not self.files:
            return {s: baskets(s, n, seed) for s, n in OWN_ROWS.items() if self.wants(s)}
        names = self.files if self.fimi or self.variation is not None else CERTAIN
        return {n: ufim.read(self.files[n], format="fimi") for n in names if self.wants(n)}

    @cached_property
    def workloads(self):
        standard = None if self.fimi else self.shared_module("workloads")
        if standard is None:
            return list(self._own_workloads())
        if self.variation is not None:
            return list(self._variations(standard))
        return [self.standard(name) for name in standard.WORKLOADS if self.wants(name)]

    def standard(self, name):
        module = self.shared_module("workloads")
        return Workload(
            name, ufim.Database.from_csr(*module.load(name)), *module.WORKLOADS[name][2:]
        )

    def _own_workloads(self):
        seed = self.variation or 0
        for name, certain in self.certain.items():
            models = {"gauss": with_gaussian}
            if certain.n_items <= MOST_ITEMS_FOR_BETA:
                models["beta"] = with_beta
            for model, make_uncertain in models.items():
                db = make_uncertain(certain, seed=seed)
                yield sized(f"{name}-{model}", db, 50_000, 0.8)

    def _variations(self, standard):
        """Each standard source again, with the model, the seed, τ and the result's size drawn."""
        for place, (name, workload) in enumerate(standard.WORKLOADS.items()):
            if not self.wants(name):
                continue
            random = np.random.default_rng([self.variation, place])
            models = {"gauss", "uniform", "mixed"}
            models |= {"beta"} if name.startswith(("chess", "mushroom")) else set()
            others = ["given"] if workload.model == "given" else sorted(models - {workload.model})
            model, seed = str(random.choice(others)), int(random.integers(1, 1000))
            tau = float(
                random.choice([t for t in (0.05, 0.3, 0.6, 0.95, 0.999) if t != workload.tau])
            )
            db = ufim.Database.from_csr(*standard.build(workload._replace(model=model), seed))
            varied = sized(name, db, int(random.choice([5000, 30_000, 150_000])), tau)
            source = name.removesuffix(f"-{workload.model}")
            yield varied._replace(name=f"{source}, {model}, minsup {varied.min_count}, τ {tau}")
