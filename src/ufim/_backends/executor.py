"""The searches, spread over the workers of a `concurrent.futures.Executor`.

No one can tell beforehand how large a prefix's subtree is. So a task runs for a short time and
hands back what it did not reach, as new tasks, which are cut further when workers would be idle.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ufim._backends import tuning
from ufim._backends.local import Local
from ufim._backends.workers import Job, Workers
from ufim._base.ragged import Codes
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search.depth_first import DepthFirst, Task
from ufim._search.levels import Batch, Search, StatsRows
from ufim._search.query import Query
from ufim._search.roots import ItemTotals
from ufim._stats.criterion import Criterion

if TYPE_CHECKING:
    from concurrent.futures import Executor


class ExecutorBackend(Local):
    """A database in this process, searched by an executor's workers."""

    def __init__(
        self, executor: Executor, database: Database, threads: Threads, is_level_wise: bool
    ) -> None:
        super().__init__(database, threads)
        self._is_level_wise = is_level_wise
        self._workers = Workers(executor, database)

    def close(self) -> None:
        self._workers.close()

    def suits_sifting(self, query: Query) -> bool:
        return False  # since all the frequent sets would have to come to this process

    def _depth_first(self, query: Query, output: str) -> Search:
        start = DepthFirst(self.totals_with(query.include), query, output, Threads(1))
        return _RemoteSearch(self._workers, query, output, start.take(), start.unfinished())

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> StatsRows:
        n_jobs = min(2 * self._workers.width, len(rows) // tuning.CANDIDATES_WORTH_A_JOB)
        # During a depth-first search, these jobs would wait behind its tasks.
        if n_jobs == 0 or not self._is_level_wise:
            return super().judge(rows, criterion, infrequent_too)
        pieces = np.array_split(rows, n_jobs)
        jobs: list[Job] = [partial(_judge, piece, criterion, infrequent_too) for piece in pieces]
        return np.concatenate(self._workers.map(jobs))


def _judge(
    rows: Codes, criterion: Criterion, infrequent_too: bool, database: Database
) -> StatsRows:
    return Local(database, Threads(1)).judge(rows, criterion, infrequent_too)


def _walk(
    task: Task, query: Query, output: str, size: int, seconds: float, database: Database
) -> tuple[list[Batch], list[Task]]:
    """Work on a task for a while; return what was found, and what is left."""
    started, threads = time.perf_counter(), Threads(1)
    search = DepthFirst(ItemTotals(database, threads, task.items), query, output, threads, task)
    seconds = max(seconds, tuning.TASK_OPENINGS * (time.perf_counter() - started))
    found = []
    for batch in search.batches(size):
        found.append(batch)
        if batch.levels or time.perf_counter() > started + seconds:
            break
    return [*found, search.take()], search.unfinished()


class _RemoteSearch:
    """One depth-first run of a query, whose root has been visited."""

    def __init__(
        self, workers: Workers, query: Query, output: str, at_root: Batch, tasks: list[Task]
    ) -> None:
        self._workers, self._query, self._output = workers, query, output
        self._at_root, self._waiting = at_root, tasks
        self._n_root_columns = max((len(task.tail) for task in tasks), default=0)
        self._root_length = min((len(task.items) for task in tasks), default=0)
        self._fraction = 0.0

    def narrow(self, query: Query) -> None:
        self._query = query

    def batches(self, size: int) -> Iterator[Batch]:
        yield self._at_root
        n_found, started = 0, time.perf_counter()

        def more_jobs(n: int) -> list[Job]:
            # A small size lets top-k raise its threshold early; later it would only cost passes.
            held = min(max(size, n_found), tuning.MOST_HELD_BY_TASK)
            share = tuning.TASK_SHARE_OF_THE_RUN * (time.perf_counter() - started)
            limits = held, min(max(share, tuning.LEAST_TASK_SECONDS), tuning.MOST_TASK_SECONDS)
            return [partial(_walk, t, self._query, self._output, *limits) for t in self._take(n)]

        for finished in self._workers.results(more_jobs):
            found = []
            for job, (batches, rest) in finished:
                found += batches
                self._waiting += rest
                self._note_progress(job.args[0], batches[-1])  # type: ignore[attr-defined]
            batch = self._merged(found)
            n_found += batch.n_itemsets
            yield batch

    def _take(self, n: int) -> list[Task]:
        """Take up to n tasks, after halving the widest until there are enough."""
        waiting = self._waiting
        while 0 < len(waiting) < n:
            widest = max(range(len(waiting)), key=lambda at: _n_children(waiting[at]))
            task = waiting[widest]
            if _n_children(task) < 2:
                break
            middle = (task.first + len(task.tail)) // 2
            waiting[widest] = task._replace(first=middle)
            waiting.append(task._replace(tail=task.tail[:middle]))
        # The newest first, as on one machine: the list stays short, and top-k meets its best early.
        return [waiting.pop() for _ in range(min(n, len(waiting)))]

    def _note_progress(self, task: Task, last: Batch) -> None:
        """Count progress as one machine does: by the share of the root's pairs that is done."""
        if len(task.items) == self._root_length and len(task.tail):
            self._fraction += (last.fraction or 0) * (len(task.tail) / self._n_root_columns) ** 2

    def _merged(self, batches: list[Batch]) -> Batch:
        return Batch(
            [level for batch in batches for level in batch.levels],
            sum(batch.n_counted for batch in batches),
            longest=max((batch.longest for batch in batches), default=0),
            fraction=min(self._fraction, 1.0),
            irregular=any(batch.irregular for batch in batches),
        )


def _n_children(task: Task) -> int:
    return len(task.tail) - task.first
