"""The searches, spread over the workers of a `concurrent.futures.Executor`.

No one can tell beforehand how large a prefix's subtree is. So a task runs for a short time and
hands back what it did not reach, as new tasks, which are cut further when workers would be idle.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial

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


class ExecutorBackend(Local):
    """A database in this process, searched by an executor's workers."""

    def __init__(self, pool: Executor, data: Database, threads: Threads, algorithm: str) -> None:
        super().__init__(data, threads, algorithm)
        self._workers = Workers(pool, data)
        self._may_sift = False  # since all the frequent sets would have to come to this process

    def close(self) -> None:
        self._workers.close()

    def _depth_first(self, query: Query, output: str) -> Search:
        return _RemoteSearch(self._workers, self.totals_with(query.include), query, output)

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> StatsRows:
        n_jobs = min(2 * self._workers.width, len(rows) // tuning.CANDIDATES_WORTH_A_JOB)
        # During a depth-first search, these jobs would wait behind its tasks.
        if n_jobs == 0 or not self.is_level_wise:
            return super().judge(rows, criterion, infrequent_too)
        jobs = [partial(_judge, criterion, infrequent_too, x) for x in np.array_split(rows, n_jobs)]
        return np.concatenate(self._workers.map(jobs))


def _judge(criterion: Criterion, infrequent_too: bool, rows: Codes, data: Database) -> StatsRows:
    return Local(data, Threads(1)).judge(rows, criterion, infrequent_too)


def _walk(
    task: Task, query: Query, output: str, size: int, seconds: float, database: Database
) -> tuple[list[Batch], list[Task]]:
    """Work on a task for a while; return what was found, and what is left."""
    started = time.perf_counter()
    search = DepthFirst(ItemTotals(database, Threads(1), task.items), query, output, task)
    seconds = max(seconds, tuning.TASK_OPENINGS * (time.perf_counter() - started))
    found = []
    for batch in search.batches(size):
        found.append(batch)
        if batch.levels or time.perf_counter() > started + seconds:
            break
    return [*found, search.take()], search.unfinished()


class _RemoteSearch:
    """One depth-first run of a query, of which only the root is visited in this process."""

    def __init__(self, workers: Workers, totals: ItemTotals, query: Query, output: str) -> None:
        self._workers, self._query, self._output = workers, query, output
        start = DepthFirst(totals, query, output)
        self._at_root, self._waiting = start.take(), start.unfinished()

    def narrow(self, query: Query) -> None:
        self._query = query

    def batches(self, size: int) -> Iterator[Batch]:
        yield self._at_root
        n_found, fraction, started = 0, 0.0, time.perf_counter()
        n_root_columns = max((len(task.tail) for task in self._waiting), default=0)
        root_length = min((len(task.items) for task in self._waiting), default=0)

        def more_jobs(n: int) -> list[Job]:
            # A small size lets top-k raise its threshold early; later it would only cost passes.
            held = min(max(size, n_found), tuning.MOST_HELD_BY_TASK)
            share = tuning.TASK_SHARE_OF_THE_RUN * (time.perf_counter() - started)
            limits = held, min(max(share, tuning.LEAST_TASK_SECONDS), tuning.MOST_TASK_SECONDS)
            return [partial(_walk, t, self._query, self._output, *limits) for t in self._take(n)]

        for finished in self._workers.results(more_jobs):
            found = []
            for job, (batches, rest) in finished:
                task = job.args[0]  # type: ignore[attr-defined]
                found += batches
                self._waiting += rest
                # Progress is counted as on one machine: by the share of the root's pairs done.
                if len(task.items) == root_length and len(task.tail):
                    fraction += (batches[-1].fraction or 0) * (len(task.tail) / n_root_columns) ** 2
            merged = Batch(
                [level for batch in found for level in batch.levels],
                sum(batch.n_counted for batch in found),
                longest=max((batch.longest for batch in found), default=0),
                fraction=min(fraction, 1.0),
                irregular=any(batch.irregular for batch in found),
            )
            n_found += merged.n_itemsets
            yield merged

    def _take(self, n: int) -> list[Task]:
        """Take up to n tasks, after halving the widest until there are enough."""
        waiting = self._waiting
        while 0 < len(waiting) < n:
            widest = int(np.argmax([len(task.tail) - task.first for task in waiting]))
            task = waiting[widest]
            middle = (task.first + len(task.tail)) // 2
            if middle <= task.first:
                break
            waiting[widest] = task._replace(first=middle)
            waiting.append(task._replace(tail=task.tail[:middle]))
        # The newest first, as on one machine: the list stays short, and top-k meets its best early.
        return [waiting.pop() for _ in range(min(n, len(waiting)))]
