"""Keep several walkers busy: one that runs out of work is given part of another's.

The walk goes in rounds. In a round each walker has a thread, and one that is idle raises a flag,
at which the busy ones split off a branch for it. The round ends as soon as any walker holds its
share of itemsets or time is up. Between rounds no thread runs, so the caller needs no locks.
"""

import threading
import time
from collections.abc import Callable

from ufim._base.threads import Threads
from ufim._search import tuning
from ufim._search.root import SharedNode
from ufim._search.walker import Walker

Branch = tuple[SharedNode, int, int]  # a node, and the start and stop of the columns to visit


class WorkSharing:
    """Walks a branch in rounds, between which no thread is running."""

    def __init__(self, first: Walker, branch: Branch, threads: Threads) -> None:
        self.walkers = [first]
        first.assign(*branch)
        self._threads = threads
        self._branches: list[Branch] = []
        self._changed = threading.Condition()
        self._seconds = 0.0

    @property
    def finished(self) -> bool:
        return not self._branches and all(walker.idle for walker in self.walkers)

    def walk_round(self, most_held: int, new_walker: Callable[[], Walker]) -> None:
        """Return when finished, when about `most_held` itemsets are held, or after a moment."""
        started = time.perf_counter()
        self._threads.flags.set_work_wanted(False)
        first = self.walkers[0]
        first.advance(tuning.WORK_BEFORE_THREADS, most_held)
        if not self.finished and first.reporter.n_held < most_held:
            size = min(self._threads.count, 2 + int(self._seconds / tuning.SECONDS_PER_THREAD))
            self.walkers += [new_walker() for _ in range(len(self.walkers), size)]
            self._deadline = started + tuning.LONGEST_ROUND
            if size < self._threads.count:
                seconds = tuning.SHORTEST_ROUND + tuning.ROUND_GROWTH * self._seconds
                self._deadline = min(self._deadline, started + seconds)
            self._share = -(-most_held // size)
            self._n_waiting = 0
            self._round_over = False
            # The pool may run fewer threads than there are walkers, so those with work go first.
            self._unstarted = set(self.walkers)
            self._threads.map(self._work, sorted(self.walkers, key=lambda walker: walker.idle))
        self._seconds += time.perf_counter() - started

    def _work(self, walker: Walker) -> None:
        """Run one walker until the round ends, and then end it for the others."""
        try:
            while self._find_work(walker):
                walker.advance(tuning.WORK_BETWEEN_LOOKS, self._share)
                if walker.reporter.n_held >= self._share or time.perf_counter() > self._deadline:
                    break
        finally:
            with self._changed:
                self._round_over = True
                self._threads.flags.set_work_wanted(True)  # which makes the others look up
                self._changed.notify_all()

    def _find_work(self, walker: Walker) -> bool:
        """Give branches to waiting walkers, or wait for one. Return False if the round is over."""
        with self._changed:
            self._unstarted.discard(walker)
            while not self._round_over:
                if walker.idle and self._branches:
                    walker.assign(*self._branches.pop())
                while self._n_waiting > len(self._branches):
                    branch = walker.split()
                    if branch is None:
                        break
                    self._branches.append(branch)
                    self._changed.notify()
                self._threads.flags.set_work_wanted(
                    self._n_waiting + walker.idle > len(self._branches)
                )
                if not walker.idle:
                    return True
                is_last = self._n_waiting + len(self._unstarted) + 1 == len(self.walkers)
                seconds_left = self._deadline - time.perf_counter()
                if seconds_left <= 0 or (is_last and all(other.idle for other in self._unstarted)):
                    break
                self._n_waiting += 1
                self._changed.wait(seconds_left)
                self._n_waiting -= 1
            return False
