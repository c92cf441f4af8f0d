"""One pass over the partitions: a job for each, and a tree that merges the answers.

`RawPartitions.each` builds a Dask task for each partition, which reads it as a `Database` and runs
a job on that. `merged` joins the answers, and a `Scheduler` computes the graph.
"""

from __future__ import annotations

import sys
import uuid
from collections.abc import Callable
from operator import itemgetter
from typing import Any, TypeVar

import dask
from dask.base import get_scheduler

from ufim._data.database import Database
from ufim.dask.readers import NeededLabels

Answer = TypeVar("Answer")
Read = Callable[[Any, int, NeededLabels], Database]
PartitionJob = Callable[[Database, int], Any]  # of a partition and its number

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
        client = self.client
        if client is not None:
            return list(dask.compute(*delayed, scheduler=client))
        # A default client that has closed must not be used, but any other default scheduler may.
        scheduler = None if _default_client() is None else "threads"
        n_threads = min(self._n_threads, most_threads)
        return list(dask.compute(*delayed, scheduler=scheduler, num_workers=n_threads))


def _default_client() -> Any:
    default = getattr(get_scheduler(), "__self__", None)
    return default if hasattr(default, "get_executor") else None


def _is_connected(client: Any) -> bool:
    if client is None or client.status != "running":
        return False
    # A client learns only after a while that its cluster has closed.
    return client.cluster is None or client.cluster.status.name not in ("closing", "closed")


class RawPartitions:
    """Partitions as Dask holds them, with the function that makes a Database of each."""

    def __init__(self, raws: list[Any], read: Read) -> None:
        self.raws, self.read = raws, read

    def each(
        self,
        name: str,
        job: PartitionJob,
        labels: NeededLabels = None,
        runs: list[slice] | None = None,
        finish: Callable[[list[Any]], Any] = itemgetter(0),
    ) -> list[Any]:
        """Return a Delayed of the job's answer for each partition.

        With `runs`, one task takes each run of partitions, and gives `finish` of their answers.
        """
        key = _unique_name(name)
        # As one node of the graph, the job is sent once to each worker.
        errand = dask.delayed(_Errand(self.read, labels, job, finish), f"job-{key}", traverse=False)
        run = dask.delayed(_run, name)
        return [
            run(errand, part.start, *self.raws[part], dask_key_name=(key, part.start))
            for part in runs or [slice(at, at + 1) for at in range(len(self.raws))]
        ]


def merged(name: str, merge: Callable[[Answer, Answer], Answer], answers: list[Any]) -> Any:
    """Return a Delayed of all these delayed answers, merged in pairs and in their order."""
    merge_some = dask.delayed(_merged, name)
    while len(answers) > 1:
        key = _unique_name(f"{name}_merged")
        answers = [
            merge_some(merge, *answers[start : start + _FAN_IN], dask_key_name=(key, start))
            for start in range(0, len(answers), _FAN_IN)
        ]
    return answers[0]


class _Errand:
    """What each task of a pass does. It is not a tuple, so that Dask does not look inside it."""

    def __init__(
        self, read: Read, labels: NeededLabels, job: PartitionJob, finish: Callable[..., Any]
    ) -> None:
        self.read, self.labels, self.job, self.finish = read, labels, job, finish


def _unique_name(name: str) -> str:
    return f"ufim_{name}-{uuid.uuid4().hex}"


def _run(errand: _Errand, first: int, *raws: Any) -> Any:
    """Read some partitions, of which the first has the number `first`, and run the job on each."""
    answers = [
        errand.job(errand.read(raw, number, errand.labels), number)
        for number, raw in enumerate(raws, first)
    ]
    return errand.finish(answers)


def _merged(merge: Callable[[Answer, Answer], Answer], *answers: Answer) -> Answer:
    """Merge answers in pairs, since the verdict's allowance for rounding assumes shallow sums."""
    if len(answers) == 1:
        return answers[0]
    half = len(answers) // 2
    return merge(_merged(merge, *answers[:half]), _merged(merge, *answers[half:]))
