"""One pass over the partitions: a job for each, and a tree that merges the answers.

`Parts` are the partitions as Dask holds them, with the function that reads one. A pass is a graph
with a task for each, which a `Scheduler` computes. Jobs travel to the workers by cloudpickle, so
they may be closures. They must not close over a `Parts` or a `Scheduler`, which hold the client.
"""

import operator
import sys
import uuid
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Self, TypeVar

import dask
import numpy as np
from dask.base import get_scheduler
from numpy.typing import NDArray

from ufim._data.transactions import Transactions

Answer = TypeVar("Answer")
NeededLabels = Collection[Any] | None  # of the items and other columns to read; None for all
PartitionJob = Callable[[Transactions, int], Any]  # takes a partition and its number

_FAN_IN = 8  # answers that one task merges


class Scheduler:
    """Where passes run: on a client while that lasts, or else wherever Dask would by default."""

    def __init__(self, client: Any, n_threads: int) -> None:
        if client is not None and not hasattr(client, "get_executor"):
            raise TypeError(f"client must be a distributed.Client, not {client!r}")
        self._client, self._n_threads = client, n_threads

    @property
    def client(self) -> Any:
        """The given client or else Dask's current one, if it is still connected."""
        return next(filter(_is_connected, [self._client, _default_client()]), None)

    def compute(self, delayed: list[Any], most_threads: int = sys.maxsize) -> list[Any]:
        """Compute the values. Dask gives up the other tasks if one fails, or on Ctrl-C."""
        if (client := self.client) is not None:
            return list(dask.compute(*delayed, scheduler=client))
        # A default client that has closed must not be used, but any other default scheduler may.
        scheduler = None if _default_client() is None else "threads"
        n_threads = min(self._n_threads, most_threads)
        return list(dask.compute(*delayed, scheduler=scheduler, num_workers=n_threads))

    def merged(
        self, name: str, merge: Callable[..., Answer], answers: list[Any], most: int = sys.maxsize
    ) -> Answer:
        """Compute the delayed answers with at most so many threads, and merge them in order."""
        merge_some = dask.delayed(_in_pairs, name)
        while len(answers) > 1:
            key = _unique_name(f"{name}_merged")
            answers = [
                merge_some(merge, *answers[start : start + _FAN_IN], dask_key_name=(key, start))
                for start in range(0, len(answers), _FAN_IN)
            ]
        return self.compute(answers, most)[0]


class Parts(NamedTuple):
    """The raw partitions, and ``read(raw, its number, labels)``, which converts one."""

    raws: list[Any]
    read: Callable[[Any, int, NeededLabels], Transactions]
    scheduler: Scheduler

    def then(self, change: PartitionJob) -> Self:
        """Return the same partitions, each changed as it is read."""
        read = self.read
        return self._replace(read=lambda raw, at, labels: change(read(raw, at, labels), at))

    def each(
        self,
        name: str,
        job: PartitionJob,
        labels: NeededLabels = None,
        runs: list[slice] | None = None,
        finish: Callable[[list[Any]], Any] = operator.itemgetter(0),
    ) -> list[Any]:
        """Return a Delayed of the job's answer for each partition.

        With `runs`, one task takes each run of partitions, and gives `finish` of their answers.
        """
        key, read = _unique_name(name), self.read

        def task(first: int, *raws: Any) -> Any:
            return finish([job(read(raw, at, labels), at) for at, raw in enumerate(raws, first)])

        # As one node of the graph, the task's function is sent once to each worker.
        node, call = dask.delayed(task, f"job-{key}"), dask.delayed(operator.call, name)
        return [
            call(node, run.start, *self.raws[run], dask_key_name=(key, run.start))
            for run in runs or [slice(at, at + 1) for at in range(len(self.raws))]
        ]

    def collect(self, job: PartitionJob, labels: NeededLabels = ()) -> NDArray[Any]:
        """Run a job on every partition that has transactions, and join the vectors it returns."""
        jobs = self.each("column", lambda p, at: [job(p, at)] if p.entries.n_rows else [], labels)
        return np.concatenate(self.scheduler.merged("column", operator.add, jobs) or [[]])


def _default_client() -> Any:
    default = getattr(get_scheduler(), "__self__", None)
    return default if hasattr(default, "get_executor") else None


def _is_connected(client: Any) -> bool:
    if client is None or client.status != "running":
        return False
    # A client learns only after a while that its cluster has closed.
    return client.cluster is None or client.cluster.status.name not in ("closing", "closed")


def _unique_name(name: str) -> str:
    return f"ufim_{name}-{uuid.uuid4().hex}"


def _in_pairs(merge: Callable[[Answer, Answer], Answer], *answers: Answer) -> Answer:
    """Merge answers in pairs, since the verdict's allowance for rounding assumes shallow sums."""
    if len(answers) == 1:
        return answers[0]
    half = len(answers) // 2
    return merge(_in_pairs(merge, *answers[:half]), _in_pairs(merge, *answers[half:]))
