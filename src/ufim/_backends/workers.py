"""Run jobs that need the database on any `concurrent.futures.Executor`.

An executor cannot address one worker, and its workers may share no disk. So a job first goes
without the database. A worker that lacks it says so, and the job goes again with it. A worker then
keeps its copy until jobs have stopped coming for a moment.

Dask would pass each copy through its scheduler, and hold it there. So on Dask the database is
scattered once, and a worker that needs it fetches it from its peers.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple
from weakref import WeakSet, WeakValueDictionary

from ufim._backends import tuning
from ufim._data.database import Database

Job = Callable[[Database], Any]

_SECONDS_BETWEEN_LOOKS = 0.1  # for progress, and for Ctrl-C where a wait cannot be interrupted
_MOST_SCATTERS = 4
_IMPORT = os.urandom(16).hex()  # with the process id, tells workers apart across machines and forks


# In a worker, by the name of the call. A database stays while a job or a timer holds it.
_databases: WeakValueDictionary[str, Database] = WeakValueDictionary()
_timers: WeakValueDictionary[str, threading.Timer] = WeakValueDictionary()


def _keep_a_moment(call: str, database: Database | None) -> None:
    """Have a timer hold the database, in place of the call's last one. With None, let that go."""
    last = _timers.get(call)
    if database is not None:
        _timers[call] = timer = threading.Timer(tuning.SECONDS_KEPT, id, [database])
        timer.name, timer.daemon = "ufim", True
        timer.start()
    if last is not None:
        last.cancel()


class _Reply(NamedTuple):
    process: tuple[str, int]
    thread: int
    had_database: bool
    result: Any = None
    dask_address: str | None = None


def ufim_task(call: str, serial: int, job: Job, database: Database | None) -> _Reply:
    """Run a job on a worker. `serial` keeps Dask from answering it with an earlier reply."""
    worker = (_IMPORT, os.getpid()), threading.get_ident()
    database = _databases.get(call, database)
    if database is None:
        return _Reply(*worker, had_database=False, dask_address=_dask_address())
    _databases[call] = database
    result = job(database)
    _keep_a_moment(call, database)
    return _Reply(*worker, had_database=True, result=result)


def _dask_address() -> str | None:
    try:
        return str(sys.modules["distributed"].get_worker().address)
    except (KeyError, ValueError):
        return None


class _Sent(NamedTuple):
    """A job that is under way."""

    job: Job
    request: _Reply | None = None  # by the worker that lacked the database, if that went along
    scattered: Any = None  # Dask's handle on the database, if it went that way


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
        self._executor: Any = executor
        self._call, self._serials = os.urandom(16).hex(), count()
        # No worker needs the labels, ids or metadata, which may not pickle.
        bare = database._transactions._replace(make_ids=None, metadata=None, layout=None)
        self._database = Database._of(bare._replace(items=tuple(range(database.n_items))))
        self._scattered: list[Any] = []  # Dask's handles on the database; all but the last are lost
        self._seen: set[object] = set()  # the workers' threads
        self._futures: WeakSet[Future[_Reply]] = WeakSet()  # for `close` to cancel

    @property
    def width(self) -> int:
        """How many jobs to keep under way. An executor does not tell its size, so it is learnt."""
        return tuning.JOBS_PER_WORKER * (len(self._seen) + 1)

    def results(self, more_jobs: Callable[[int], list[Job]]) -> Iterator[list[tuple[Job, Any]]]:
        """Yield finished jobs with their results, often, until there are no more.

        `more_jobs(n)` gives up to n; it may have new ones after each yield.
        """
        running: dict[Future[_Reply], _Sent] = {}
        returned: list[Job] = []  # by workers to which the database is already on its way
        finished: list[tuple[Job, Any]] = []
        while True:
            jobs = more_jobs(max(self.width - len(running) - len(returned), 0))
            if finished:  # sent again any sooner, they would come straight back
                jobs, returned = returned + jobs, []
            running.update(map(self._send, jobs))
            if not running:
                return
            finished = []
            for future in wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                job, request, scattered = running.pop(future)
                if _is_lost(scattered) and (future.cancelled() or future.exception()):
                    running.update([self._send(job, request)])
                    continue
                reply = future.result()
                self._seen.add((reply.process, reply.thread))
                supplied = [sent.request.process for sent in running.values() if sent.request]
                if reply.had_database:
                    finished.append((job, reply.result))
                elif reply.process in supplied:
                    returned.append(job)
                else:
                    running.update([self._send(job, reply)])
            yield finished

    def map(self, jobs: Sequence[Job]) -> list[Any]:
        """Return the jobs' results, in their order."""
        waiting = iter(jobs)
        rounds = self.results(lambda n: list(islice(waiting, n)))
        results = dict(pair for finished in rounds for pair in finished)
        return [results[job] for job in jobs]

    def close(self) -> None:
        for future in list(self._futures):
            future.cancel()
        for handle in self._scattered:
            handle.release()
        _keep_a_moment(self._call, None)  # the workers may be threads of this process

    def _send(self, job: Job, request: _Reply | None = None) -> tuple[Future[_Reply], _Sent]:
        """Submit a job, with the database if a worker has asked for that."""
        submit = partial(self._executor.submit, ufim_task, self._call, next(self._serials), job)
        client, scattered = getattr(self._executor, "_client", None), None
        if request is None:
            future = submit(None)
        elif request.dask_address is None or not hasattr(client, "scatter"):
            future = submit(self._database)
        else:
            scattered = self._scatter(client)
            future = submit(scattered, workers=[request.dask_address], allow_other_workers=True)
        self._futures.add(future)
        return future, _Sent(job, request, scattered)

    def _scatter(self, client: Any) -> Any:
        """Return Dask's handle on the database, after putting it on a worker if none has it."""
        if not self._scattered or _is_lost(self._scattered[-1]):
            if len(self._scattered) == _MOST_SCATTERS:
                raise MemoryError(
                    "workers keep dying with the database; if it does not fit in their memory, "
                    "mine it in partitions with ufim.dask.mine"
                )
            self._scattered.append(client.scatter(self._database, hash=False))
        return self._scattered[-1]


def _is_lost(scattered: Any) -> bool:
    """Say whether scattered data has died with the only worker that held it."""
    return scattered is not None and scattered.status != "finished"
