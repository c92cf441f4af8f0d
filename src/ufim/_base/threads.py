"""The threads of one call."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from ufim._base.runtime import Stopped, ThreadFlags

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Argument = TypeVar("Argument")
Returned = TypeVar("Returned")

_MOST_THREADS = 1024
_CHUNKS_PER_THREAD = 4  # so that uneven chunks even out


def usable_cpus() -> int:
    """The processors that this process may run on, within any container's quota."""
    n_cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(n_cpus or 1, cpu_quota()))


@cache
def cpu_quota(root: str = "/") -> float:
    """How many processors' time Linux's control groups allow; infinite without a limit.

    The least quota on the way from the process's group to the top counts. A container may see only
    the top, which is then its own group.
    """
    quota = math.inf
    for line in _text(root, "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            mount, names = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, names = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        folders = group.split("/")
        for depth in range(len(folders)):
            texts = (_text(root, mount, *folders[: depth + 1], name) for name in names)
            match " ".join(texts).split():
                case [allowed, period] if allowed.isdigit():  # no limit is "max" or -1
                    quota = min(quota, int(allowed) / int(period))
    return quota


def _text(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb") as file:  # noqa: PTH118, PTH123 (pathlib loads slowly)
            return os.fsdecode(file.read())
    except OSError:
        return ""


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is all, -2 is all but one."""
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral):
        raise TypeError(f"n_jobs must be a whole number, not {n_jobs!r}")
    if n_jobs == 0 or n_jobs > _MOST_THREADS:
        raise ValueError(f"n_jobs is from 1 to {_MOST_THREADS}, or -1 for all CPUs, not {n_jobs}")
    return int(n_jobs) if n_jobs > 0 else max(usable_cpus() + 1 + int(n_jobs), 1)


class Threads:
    """Threads that start when first needed and end with the `with` block.

    The calling thread always takes part, so it is the one that sees Ctrl-C. ``Threads(1)`` starts
    no other, and needs no `with`.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self.flags = ThreadFlags()
        self._pool: ThreadPoolExecutor | None = None
        self._process = os.getpid()

    @property
    def is_forked(self) -> bool:
        """Whether this is a copy in a child process, to which no thread comes along."""
        return os.getpid() != self._process

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool is not None and not self.is_forked:
            self.flags.request_stop()
            self._pool.shutdown(cancel_futures=True)

    def map(
        self,
        function: Callable[[Argument], Returned],
        jobs: Sequence[Argument],
        parallel: bool = True,
    ) -> list[Returned]:
        """Apply `function` to every job; a failure stops the others and is raised here."""
        n_helpers = min(self.count, len(jobs)) - 1
        if n_helpers < 1 or not parallel:
            return [function(job) for job in jobs]
        results: list[Any] = [None] * len(jobs)
        waiting = list(reversed(range(len(jobs))))

        def work() -> None:
            try:
                while (index := _pop(waiting)) is not None:
                    results[index] = function(jobs[index])
            except Stopped:
                pass
            except BaseException:
                waiting.clear()
                self.flags.request_stop()
                raise

        helpers = [self._start(work) for _ in range(n_helpers)]
        try:
            work()
            while helpers:
                helpers.pop().result()
        finally:
            helpers.clear()  # a helper's exception refers to this frame, which would make a cycle
        return results

    def map_rows(
        self, function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, most_chunks: float
    ) -> np.ndarray:
        """Apply `function` to chunks of `rows`, at most `most_chunks`, and join its answers."""
        n_chunks = int(min(most_chunks, len(rows), self.count * _CHUNKS_PER_THREAD))
        if n_chunks < 2 or self.count == 1:
            return function(rows)
        return np.concatenate(self.map(function, np.array_split(rows, n_chunks)))

    def _start(self, work: Callable[[], None]) -> Future[None]:
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self.count - 1, "ufim")
        try:
            return self._pool.submit(work)
        except RuntimeError as error:
            raise MemoryError("could not start a thread; n_jobs=1 needs none") from error


def _pop(indices: list[int]) -> int | None:
    try:
        return indices.pop()
    except IndexError:
        return None
