"""The level-wise search of Tang & Peterson (2011): Apriori-Gen, and the PFIM and PFCIM loops.

    L_1 = the probabilistic frequent items
    while L_k is not empty:                                             `Apriori._loop`
        C_k+1 = Apriori-Gen(L_k)                                        `Candidates`
        L_k+1 = the candidates whose ProbSup reaches minsup             `Apriori._frequent`
        PFIM reports L_k
        PFCIM reports those of L_k whose support no superset has        `levels.unbeaten`

Only two levels are held. The backend judges the candidates, so the data may be anywhere; the
paper's ProbSup is in _core.pyx. Where whole levels would be far larger than what is wanted of
them, folding.py takes over.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ufim._base.itemset_table import ItemsetTable
from ufim._base.ragged import Codes, Floats, expand, runs_of
from ufim._data.source import Source
from ufim._search import levels, tuning
from ufim._search.folding import Folding, n_skipped
from ufim._search.levels import N_STATS, SUPPORT, VARIANCE, Batch, Level, StatsRows
from ufim._search.limits import Budget
from ufim._search.options import DEFAULTS
from ufim._search.query import Query
from ufim._search.roots import may_reach
from ufim._stats.criterion import Criterion


class Candidates:
    """Apriori-Gen, a chunk at a time. The level has distinct, ascending rows, in order."""

    def __init__(self, level: Codes) -> None:
        self._level = level
        self._table = ItemsetTable(level)
        # A row joins each later row that has the same prefix.
        starts_group = (level[1:, :-1] != level[:-1, :-1]).any(axis=1)
        bounds = np.concatenate([[0], np.flatnonzero(starts_group) + 1, [len(level)]])
        self._n_partners = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(1, len(level) + 1)
        runs = runs_of(self._n_partners, tuning.JOINS_PER_CHUNK)
        self.chunks = [run for run in runs if self._n_partners[run].any()]

    def generate(self, chunk: slice) -> Codes:
        """Join, then drop every candidate that has an infrequent subset."""
        n_partners, length = self._n_partners[chunk], self._level.shape[1]
        _, partners = expand(np.arange(chunk.start, chunk.stop) + 1, n_partners)
        candidates = np.repeat(np.pad(self._level[chunk], [(0, 0), (0, 1)]), n_partners, axis=0)
        candidates[:, length] = self._level[:, -1][partners]
        for column in range(length - 1):  # without either of its last two items, it is a parent
            found = self._table.find_rows(candidates, without=column)
            candidates = candidates.take(np.flatnonzero(found >= 0), axis=0)
        return candidates


def apriori_gen(level: ArrayLike) -> NDArray[np.integer[Any]]:
    """Generate the (k+1)-itemsets all of whose k-subsets are in `level`.

    Parameters
    ----------
    level : array_like of int, shape (m, k)
        Frequent itemsets, one a row. Rows, and the items in a row, may be in any order.

    Returns
    -------
    ndarray of int, shape (c, k + 1)
        Ascending rows in lexicographic order; int32 unless an item needs more.
    """
    rows = np.asarray(level)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"level must have one row for each itemset, but has shape {rows.shape}")
    if rows.size and rows.dtype.kind not in "iu":
        raise TypeError(f"level must hold integers, not {rows.dtype}")
    items, ranks = np.unique(rows, return_inverse=True)
    ranked = np.sort(ranks.reshape(rows.shape).astype(np.int32), axis=1)
    if (repeats := np.flatnonzero((ranked[:, 1:] == ranked[:, :-1]).any(axis=1))).size:
        raise ValueError(f"row {repeats[0]} of level repeats an item: {rows[repeats[0]].tolist()}")
    if np.array_equal(items, items.astype(np.int32)):
        items = items.astype(np.int32)
    candidates = Candidates(levels.distinct_rows(ranked, len(items))[0])
    result = bytearray()  # grows in place, where concatenating would need the memory twice
    for chunk in candidates.chunks:
        result += items[candidates.generate(chunk)].tobytes()
    return np.frombuffer(result, items.dtype).reshape(-1, rows.shape[1] + 1)


class LevelBackend(Protocol):
    """Data, as the searches need it."""

    source: Source
    is_in_memory: bool  # if not, each call of `judge` reads all the data
    is_level_wise: bool  # whether `search` is; depth-first is faster, but needs all the rows

    @property
    def means(self) -> Floats:
        """Each item's expected support, roughly."""

    @property
    def universal(self) -> Codes:
        """The items that are certain in every transaction, and have no rival."""

    def search(self, query: Query, output: str) -> levels.Search:
        """Start a bare search, whose threshold top-k may raise as it goes.

        `output` is the least that is needed: "count", "support" (no frequentness) or "all".
        """

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> StatsRows:
        """Return the stats of any rows of codes, which may be padded at the end with -1.

        Those of an infrequent itemset show only that it is so, unless `infrequent_too` is set.
        """

    def find_pairs(self, query: Query) -> Iterator[Batch] | None:
        """Answer a query for pairs without listing all of them, or return None if that is no gain.

        The query's itemsets have two items besides the included ones.
        """

    def are_perfect(self, rows: Codes) -> NDArray[np.bool_]:
        """Say whether each row's last item is certain wherever all its others are possible."""


def required_items(backend: LevelBackend, query: Query) -> Codes:
    """Return the items that every wanted itemset has."""
    if query.target == "frequent" or backend.source.n_transactions < query.criterion.mean_floor:
        return query.include
    # An item that is certain everywhere is in every closed and every maximal itemset.
    return np.union1d(query.include, np.setdiff1d(backend.universal, query.exclude))


def hopeful_items(backend: LevelBackend, query: Query) -> Codes:
    """Return the items that may be frequent and are not included or excluded, rarest first."""
    means = backend.means
    chosen = may_reach(means, query.criterion.mean_floor, backend.source.n_transactions)
    chosen[query.include] = chosen[query.exclude] = False
    items = np.flatnonzero(chosen).astype(np.int32)
    return items[np.argsort(means[items], kind="stable")]


class Apriori:
    """One run of a query. `output` is as for `DepthFirst`.

    A level's rows leave out the `required` items, which every wanted itemset has, and name the
    others by their rank: 0 is the rarest.

    Given a `rule`, an itemset is frequent only if all its subsets are. Apriori-Gen sees to that,
    except for the subsets that lack a required item, which the rule is asked about.
    """

    def __init__(
        self,
        backend: LevelBackend,
        query: Query,
        output: str,
        rule: Callable[[Level], NDArray[np.bool_]] | None = None,
    ) -> None:
        self._backend, self._query = backend, query
        self._required = required_items(backend, query)
        self._stores, self._rule, self._is_irregular = output != "count", rule, False
        # A rule needs whole levels, and method="dp" is the paper's algorithm as it is printed.
        # Top-k is not in the paper.
        is_as_printed = query.criterion.recurrence_only and not query.most_per_family
        self._may_fold = rule is None and not is_as_printed
        self._ranked = hopeful_items(backend, query._replace(include=self._required))

    def narrow(self, query: Query) -> None:
        self._query = query

    def batches(self, size: int) -> Iterator[Batch]:
        empty_itemset = Level(np.empty((1, 0), np.int32), np.full((1, N_STATS), np.inf))
        level = self._frequent(empty_itemset.rows) if len(self._required) else empty_itemset
        for batch in chain(self._loop(level, size), [Batch([])]):
            yield batch._replace(irregular=self._is_irregular)

    def _loop(self, level: Level, size: int) -> Iterator[Batch]:
        """Yield the wanted itemsets of this level and of all later ones.

        Frequent sets are reported at once. Closed and maximal ones wait for the level above.
        """
        is_pfim = self._query.target == "frequent"
        while len(level.rows):
            first_left = self._length(level)  # the shortest length that is not yet reported
            if is_pfim:
                yield from self._report(level, size)
                first_left += 1
            level = level.select(levels.within_limits(self._query, first_left, level.stats))
            above = yield from self._next_level(level)
            if above is None:
                yield from self._as_a_tree(level, first_left, size)
                return
            if not is_pfim:
                yield from self._report(levels.unbeaten(self._query, level, above), size)
            level = above

    def _next_level(self, level: Level) -> Generator[Batch, None, Level | None]:
        """Return L_k+1 from L_k; or None, if the rest is better searched as a tree.

        Meanwhile it yields empty batches, which show how far it has got.
        """
        query, length = self._query, self._length(level) + 1
        if len(level.rows) == 0:
            return level
        if level.length == 0:
            items = self._frequent(np.arange(len(self._ranked), dtype=np.int32)[:, np.newaxis])
            # Universal items are frequent all together if each is, which may prove too many.
            n_universal = np.isin(self._ranked[items.rows], self._backend.universal).sum()
            yield Batch([], longest=len(self._required) + int(n_universal))
            return items
        parts, n_found = [Level.empty(level.length + 1)], 0
        pairs = self._pairs(level) if level.length == 1 else None
        for found in pairs or self._judged_candidates(level):
            parts += found
            n_found += sum(len(part.rows) for part in found)
            if n_found > tuning.LARGEST_LEVEL and self._may_fold:
                return None
            if n_found > DEFAULTS["max_itemsets"]:  # a smaller limit is only on the answer
                Budget.for_itemsets(query).check(n_found)
            yield Batch([], longest=length - 1, n_pending=n_found)
        above = levels.join(parts)
        if self._may_fold and length < query.max_len:
            n_held = len(level.rows) + len(above.rows)
            if n_skipped(query, level, above) >= tuning.SKIPPED_WORTH_FOLDING * n_held:
                return None
        return above.select(levels.order_of(above.rows, len(self._ranked))) if pairs else above

    def _as_a_tree(self, level: Level, min_len: int, size: int) -> Iterator[Batch]:
        """Yield the wanted itemsets of this length or more, all of which extend the level's."""
        rest = self._query._replace(min_len=max(self._query.min_len, min_len))
        tree = Folding(rest, self._judge, self._backend.are_perfect, self._stores, size)
        for batch in tree.batches(self._coded(level)):
            yield batch
            tree.narrow(self._query)

    def _judged_candidates(self, level: Level) -> Iterator[list[Level]]:
        """Yield L_k+1 in parts, which are large ones if each takes a pass over the data."""
        candidates, held = Candidates(level.rows), []
        enough = 0 if self._backend.is_in_memory else tuning.CANDIDATES_WORTH_A_PASS
        for chunk in candidates.chunks:
            held.append(candidates.generate(chunk))
            if sum(map(len, held)) >= enough or chunk is candidates.chunks[-1]:
                yield [self._frequent(np.concatenate(held))]
                held.clear()

    def _pairs(self, level: Level) -> Iterator[list[Level]] | None:
        """Yield L_2 in parts, if the backend has its own way to it. No subset can prune C_2."""
        ranks = np.full(len(self._backend.means), -1, np.int32)
        ranks[self._ranked[level.rows[:, 0]]] = level.rows[:, 0]
        others = np.setdiff1d(np.flatnonzero(ranks < 0), self._required).astype(np.int32)
        length, query = len(self._required) + 2, self._query
        pairs = Query(query.criterion, "frequent", length, length, self._required, others)
        batches = self._backend.find_pairs(pairs._replace(constraints=query.constraints))
        if batches is None:
            return None

        def ranked(part: Level) -> Level:  # the required items have the rank -1, and sort first
            rows = np.sort(ranks[part.rows], axis=1)[:, -2:].copy()
            return self._passing(Level(rows, self._noted(part.stats)))

        return (list(map(ranked, batch.levels)) for batch in batches)

    def _frequent(self, candidates: Codes) -> Level:
        """Judge the candidates, and return the frequent ones."""
        if candidates.shape[1] == 2:  # a longer candidate's pairs have all passed
            candidates = candidates[self._query.constraints.allow(self._ranked[candidates])]
        return self._passing(Level(candidates, self._judge(self._codes(candidates))))

    def _passing(self, level: Level) -> Level:
        """Keep the itemsets that reach the threshold, and that the rule allows."""
        level = level.select(level.stats[:, SUPPORT] >= self._query.criterion.least_support)
        if self._rule is not None and len(self._required):
            return level.select(self._rule(self._coded(level)))
        return level

    def _noted(self, stats: StatsRows) -> StatsRows:
        """Note whether the stats make the run `Batch.irregular`, and pass them on."""
        criterion, variances = self._query.criterion, stats[:, VARIANCE]
        if not criterion.measure.is_antimonotone:
            self._is_irregular |= bool(((variances > 0) & (variances < criterion.z**2)).any())
        return stats

    def _judge(self, rows: Codes) -> StatsRows:
        return self._noted(self._backend.judge(rows, self._query.criterion))

    def _report(self, level: Level, size: int) -> Iterator[Batch]:
        length = self._length(level)
        wanted = level.select(levels.within_limits(self._query, length, level.stats))
        if length >= self._query.min_len:
            for start in range(0, len(wanted.rows), size):
                part = Level(wanted.rows[start : start + size], wanted.stats[start : start + size])
                yield Batch([self._coded(part).ascending()], longest=length)

    def _coded(self, level: Level) -> Level:
        """Return the whole itemsets, as codes."""
        return Level(self._codes(level.rows), level.stats)

    def _codes(self, rows: Codes) -> Codes:
        return levels.with_items(self._required, self._ranked[rows])

    def _length(self, level: Level) -> int:
        return len(self._required) + level.length
