"""Run jobs that need the database on any `concurrent.futures.Executor`.

An executor cannot address one worker, and its workers may share no disk. So a job first goes
without the database; a worker that lacks it says so, and the job goes again with it. Workers keep
it until they are told that the call has ended or, if that word misses them, jobs stop coming.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from ufim._data.database import Database

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Job = Callable[[Database], Any]
Process = tuple[str, int]

_SECONDS_KEPT = 5.0
_SECONDS_TO_TELL_WORKERS = 0.5  # that the call has ended
_SECONDS_LINGERING = 0.002
_SECONDS_BETWEEN_LOOKS = 0.1  # for progress, and for Ctrl-C where a wait cannot be interrupted
_JOBS_PER_WORKER = 2  # one to run, and one to hide the round trip
_MOST_SCATTERS = 4


def _bare(database: Database) -> Database:
    """Without its labels, ids and metadata, which no worker needs and which may not pickle."""
    codes = tuple(range(database.n_items))
    return Database._of(
        database._transactions._replace(items=codes, make_ids=None, metadata=None, layout=None)
    )


class _Use:
    """How a worker's copy of one call's database is being used."""

    def __init__(self) -> None:
        self.running: set[int] = set()
        self.last_used = time.monotonic()
        self.call_ended = threading.Event()

    def drop_when_idle(self, call: str) -> None:
        while not self.call_ended.wait(_SECONDS_KEPT / 5):
            if not self.running and time.monotonic() > self.last_used + _SECONDS_KEPT:
                ufim_forget(call)


_copies: dict[str, tuple[Database, _Use]] = {}
_IMPORT = os.urandom(16).hex()  # with the process id, tells workers apart across machines and forks


class _Reply(NamedTuple):
    process: Process
    thread: int
    had_database: bool
    result: Any = None
    dask_address: str | None = None


def ufim_task(call: str, serial: int, job: Job, arrays: Database | None) -> _Reply:
    """Run on a worker. `serial` also keeps Dask from answering a job with its earlier reply."""
    worker = _this_process(), threading.get_ident()
    if arrays is not None and _copies.setdefault(call, (arrays, new := _Use()))[1] is new:
        threading.Thread(target=new.drop_when_idle, args=[call], name="ufim", daemon=True).start()
    if (kept := _copies.get(call)) is None:
        return _Reply(*worker, False, dask_address=_dask_address())
    database, use = kept
    use.running.add(serial)
    try:
        return _Reply(*worker, True, job(database))
    finally:
        use.last_used = time.monotonic()
        use.running.remove(serial)


def ufim_forget(call: str, serial: int | None = None) -> Process:
    """Drop this process's copy. As a task, it lingers, so that the next goes to another worker."""
    if (kept := _copies.pop(call, None)) is not None:
        kept[1].call_ended.set()
    del kept
    if serial is not None:
        time.sleep(_SECONDS_LINGERING)
    return _this_process()


def _this_process() -> Process:
    return _IMPORT, os.getpid()


def _done(futures: Iterable[Future[Any]], seconds: float, until: str) -> set[Future[Any]]:
    from concurrent.futures import wait  # which is slow to import

    return wait(futures, seconds, until).done


def _dask_address() -> str | None:
    try:
        return str(sys.modules["distributed"].get_worker().address)
    except (KeyError, ValueError):
        return None


class _DatabaseSender:
    """Sends the database along with a job.

    Dask would pass each copy through its scheduler, and hold it there. So there it is scattered
    once, and the worker that needs it fetches it from its peers.
    """

    def __init__(self, executor: Executor, database: Database) -> None:
        self._arrays = _bare(database)
        self._client: Any = getattr(executor, "_client", None)
        self._scattered: Any = None
        self._n_scattered = 0

    def attachment(self, reply: _Reply) -> tuple[Any, dict[str, Any]]:
        """What to pass for the database, and the options that steer it to the worker."""
        if reply.dask_address is None or not hasattr(self._client, "scatter"):
            return self._arrays, {}
        if self._scattered is None or self.is_lost(self._scattered):
            self._n_scattered += 1
            if self._n_scattered > _MOST_SCATTERS:
                raise MemoryError(
                    "workers keep dying with the database; if it does not fit in their memory, "
                    "mine it in partitions with ufim.dask.mine"
                )
            self._scattered = self._client.scatter(self._arrays, hash=False)
        return self._scattered, self.steered_to(reply.dask_address)

    def steered_to(self, dask_address: str | None) -> dict[str, Any]:
        if dask_address is None or not hasattr(self._client, "scatter"):
            return {}
        return {"workers": [dask_address], "allow_other_workers": True}

    def is_lost(self, attachment: Any) -> bool:
        """Whether it died with the only worker that held it."""
        return attachment is not self._arrays and attachment.status != "finished"

    def close(self) -> None:
        if self._scattered is not None:
            self._scattered.release()


class Workers:
    """An executor's workers, for the length of one call."""

    def __init__(self, executor: Executor, database: Database) -> None:
        if hasattr(executor, "get_executor"):
            raise TypeError("executor is a Dask client; pass executor=client.get_executor()")
        if not hasattr(executor, "submit") or isinstance(executor, type):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor(), "
                f"not {executor!r}"
            )
        self._executor, self._sender = executor, _DatabaseSender(executor, database)
        self._call, self._serials = os.urandom(16).hex(), count()
        self._seen: set[object] = set()
        self._holders: dict[Process, str | None] = {}  # of the database, with their Dask addresses
        self._outstanding: set[Future[_Reply]] = set()

    @property
    def width(self) -> int:
        """How many jobs to keep under way. An executor does not tell its size, so it is learnt."""
        return _JOBS_PER_WORKER * (len(self._seen) + 1)

    def results(self, more_jobs: Callable[[int], list[Job]]) -> Iterator[list[tuple[Job, Any]]]:
        """Yield finished jobs with their results, often, until there are no more.

        `more_jobs(n)` gives up to n; it may have new ones after each yield.
        """
        running: dict[Future[_Reply], Job] = {}
        deliveries: dict[Future[_Reply], tuple[_Reply, Any]] = {}  # who asked, and the attachment
        returned: list[Job] = []
        finished: list[tuple[Job, Any]] = []

        def deliver(job: Job, request: _Reply) -> None:
            attachment, options = self._sender.attachment(request)
            future = self._submit(job, attachment, **options)
            self._holders[request.process] = request.dask_address
            running[future], deliveries[future] = job, (request, attachment)

        try:
            while True:
                jobs = more_jobs(max(self.width - len(running) - len(returned), 0))
                if finished:  # sent again any sooner, they would come straight back
                    jobs, returned = returned + jobs, []
                running |= {self._submit(job, None): job for job in jobs}
                if not running:
                    return
                finished = []
                for future in _done(running, _SECONDS_BETWEEN_LOOKS, "FIRST_COMPLETED"):
                    job, delivery = running.pop(future), deliveries.pop(future, None)
                    self._outstanding.discard(future)
                    failed = future.cancelled() or future.exception() is not None
                    if failed and delivery and self._sender.is_lost(delivery[1]):
                        deliver(job, delivery[0])
                        continue
                    reply = future.result()
                    self._seen.add((reply.process, reply.thread))
                    if reply.had_database:
                        self._holders.setdefault(reply.process, None)
                        finished.append((job, reply.result))
                    elif any(reply.process == asked.process for asked, _ in deliveries.values()):
                        returned.append(job)
                    else:
                        deliver(job, reply)
                yield finished
        finally:
            self._cancel(set(running))

    def map(self, jobs: list[Job]) -> list[Any]:
        waiting = jobs[::-1]

        def more_jobs(n: int) -> list[Job]:
            return [waiting.pop() for _ in range(min(n, len(waiting)))]

        results = dict(pair for finished in self.results(more_jobs) for pair in finished)
        return [results[job] for job in jobs]

    def close(self) -> None:
        self._cancel(set(self._outstanding))
        self._sender.close()
        self._holders.pop(ufim_forget(self._call), None)  # the workers may be threads
        with suppress(RuntimeError):  # the executor is broken or shut down, and so holds nothing
            self._tell_holders()

    def _tell_holders(self) -> None:
        """Few executors can address a worker, so ask until each has answered, or for a while."""
        deadline = time.monotonic() + _SECONDS_TO_TELL_WORKERS
        while self._holders and (seconds_left := deadline - time.monotonic()) > 0:
            tasks = [
                self._executor.submit(
                    ufim_forget, self._call, next(self._serials), **self._sender.steered_to(address)
                )
                for address in [*self._holders.values()] * _JOBS_PER_WORKER
            ]
            for task in _done(tasks, seconds_left, "ALL_COMPLETED"):
                if task.cancelled() or task.exception() is not None:
                    return
                self._holders.pop(task.result(), None)

    def _submit(self, job: Job, attachment: Any, **options: Any) -> Future[_Reply]:
        arguments = self._call, next(self._serials), job, attachment
        future = self._executor.submit(ufim_task, *arguments, **options)
        self._outstanding.add(future)
        return future

    def _cancel(self, futures: set[Future[_Reply]]) -> None:
        self._outstanding -= futures
        for future in futures:
            future.cancel()
