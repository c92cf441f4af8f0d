"""One pass over the partitions: a job for each, and a tree that merges the answers."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import dask
from dask.base import get_scheduler

from ufim._data.database import Database
from ufim.dask.readers import Labels

Answer = TypeVar("Answer")
Read = Callable[[Any, int, Labels], Database]

_FAN_IN = 8


class Scheduler:
    """Where passes run: on a client, or else wherever Dask would compute by default."""

    def __init__(self, client: Any = None, n_threads: int | None = None) -> None:
        if client is not None and not hasattr(client, "get_executor"):
            raise TypeError(f"client must be a distributed.Client, not {client!r}")
        self._client, self._n_threads = client, n_threads

    @property
    def client(self) -> Any:
        if self._client is not None and self._client.status == "running":
            return self._client
        default = getattr(get_scheduler(), "__self__", None)
        return default if hasattr(default, "get_executor") else None

    def compute(self, delayed: list[Any]) -> list[Any]:
        """Dask itself gives up the other tasks if one fails, or on Ctrl-C."""
        client = self.client
        where = {"num_workers": self._n_threads} if client is None else {"scheduler": client}
        return list(dask.compute(*delayed, **where))


class Shards:
    """Raw partitions, with the function that makes a Database of each."""

    def __init__(self, raws: list[Any], read: Read) -> None:
        self.raws, self.read = raws, read

    def each(self, name: str, job: Callable[[Database, int], Any], labels: Labels) -> list[Any]:
        """A Delayed of `job(database, partition number)` for each partition."""
        key = unique_name(name)
        # As one node of the graph, the job is sent once to each worker.
        shared = dask.delayed(_Errand(self.read, job, labels), f"job-{key}", traverse=False)
        run = dask.delayed(_run, name)
        return [
            run(shared, raw, number, dask_key_name=(key, number))
            for number, raw in enumerate(self.raws)
        ]

    def reduce(
        self,
        name: str,
        job: Callable[[Database, int], Answer],
        merge: Callable[[Answer, Answer], Answer],
        labels: Labels = None,
    ) -> Any:
        """A Delayed of all the answers, merged in pairs and in the partitions' order."""
        answers = self.each(name, job, labels)
        merged = dask.delayed(_merged, name)
        while len(answers) > 1:
            key = unique_name(f"{name}_merged")
            answers = [
                merged(merge, *answers[start : start + _FAN_IN], dask_key_name=(key, start))
                for start in range(0, len(answers), _FAN_IN)
            ]
        return answers[0]


class _Errand:
    """Not a tuple, so that Dask does not look inside it."""

    def __init__(self, read: Read, job: Callable[[Database, int], Any], labels: Labels) -> None:
        self.read, self.job, self.labels = read, job, labels


def unique_name(name: str) -> str:
    return f"ufim_{name}-{uuid.uuid4().hex}"


def _run(errand: _Errand, raw: Any, number: int) -> Any:
    return errand.job(errand.read(raw, number, errand.labels), number)


def _merged(merge: Callable[[Answer, Answer], Answer], *answers: Answer) -> Answer:
    """In pairs, because the verdict's allowance for rounding counts on shallow sums."""
    if len(answers) == 1:
        return answers[0]
    half = len(answers) // 2
    return merge(_merged(merge, *answers[:half]), _merged(merge, *answers[half:]))
