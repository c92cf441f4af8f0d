"""The search for the k best itemsets that pass a test.

It goes one length at a time. The k-th best score so far is a rising *bar*. An itemset's *reach* is
the most that a superset can score, and it is extended only while that clears the bar:

1. Examine the commonest items, and all pairs of the most promising of them, to get a first bar.
2. Examine the other items that are common enough to clear it.
3. Get the other pairs from the miners' search, whose threshold rises with the bar. Single items
   rule out few pairs, and that search screens them far sooner than they could be examined.
4. For each greater length, examine the candidates all of whose subsets are worth extending. If that
   would rule out few of the last one or two lengths, sweep those instead: see sweep.py.

With `include`, the levels hold only the *free* items: those that are not in every itemset anyway.
Scores, bounds and tests all belong to the `Question`. Pairs that avoid each other may have a count
of 0, so for them step 3 goes by their chance instead.
"""

import math
from itertools import accumulate

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.call import Run
from ufim._analysis.question import Question
from ufim._analysis.ranking import BestItemsets, ranking
from ufim._analysis.sweep import Sweep
from ufim._base.itemset_table import ItemsetTable
from ufim._base.progress import Progress
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import LEAST_THRESHOLD, SCREENING_SLACK, TIE, with_margin
from ufim._results.largest import largest
from ufim._results.sets import Sets
from ufim._search.apriori import Candidates
from ufim._search.evaluator import ANY_SUPPORT
from ufim._search.flattening import flatten
from ufim._search.levels import MEAN, N_STATS, VARIANCE, Level, order_of
from ufim._search.limits import TooManyItemsetsError, affordable, n_subsets
from ufim._search.query import Query

# Batches of itemsets that are worth extending: their free items, and their reach.
Extensible = list[tuple[Codes, Floats]]

# The search has only bounds on p-values, so it keeps a few itemsets of each length to choose from.
_NEAREST_KEPT = 8
# Past this length, the many searches for distinct contrasts share one budget, as if among so many.
_USUAL_LENGTH, _USUAL_SEARCHES = 3, 20


class Discovery:
    """One search, for one question. Unless it `is_strict`, all that passes the screen counts."""

    def __init__(self, question: Question, run: Run, is_strict: bool) -> None:
        self._is_strict = is_strict
        self.max_len = run.query.max_len  # or less, if longer itemsets turn out to be too many
        # By length, while nothing has passed: the rows that came nearest, and their log p-values.
        self.nearest: dict[int, tuple[Codes, Floats]] = {}
        self._question, self._run, self._query = question, run, run.query
        self._backend, self._required = question.table.backend, run.query.include
        self._n_items = len(self._backend.source.items)
        # Scores are ranked as top-k ranks expected supports, in whose place they stand.
        self._k = run.query.top_k or 1
        self._best = BestItemsets(self._k, ANY_SUPPORT)
        self._trial_bar = 0.0  # a score that k itemsets are known to reach

    def best(self, among: Sets | None = None) -> Sets:
        """Search all itemsets, or examine just the given ones. Return the best, best first."""
        if among is None:
            self._search()
        else:
            for _, rows in self._question.batches(among):
                bar = self._bar(rows.shape[1])
                self._test_and_keep(rows, self._question.appraise(rows, (bar, math.inf))[0], bar)
        threads = self._backend.threads
        offsets, codes, columns = flatten(self._best.levels(), self._n_items, False, threads)
        sets = Sets(self._backend.source.items, offsets, codes)
        return sets.take(ranking(columns["expected_support"], ANY_SUPPORT))

    def can_afford_all(self, most: float) -> bool:
        """Return whether there are at most so many itemsets, and no limit could cut them short."""
        n_free = self._n_items - len(self._required) - len(self._query.exclude)
        n_itemsets = n_subsets(self._query._replace(min_len=1), n_free)
        return n_itemsets <= most and n_itemsets <= self._limit(n_itemsets, self.max_len)

    # The steps, in order

    def _search(self) -> None:
        if len(self._required):
            self._examine(np.empty((1, 0), np.int32))
        is_unseen = np.ones(self._n_items, bool)
        is_unseen[self._required] = is_unseen[self._query.exclude] = False

        items = self._common_enough(is_unseen)
        items = items[largest(self._backend.means[items], tuning.FIRST_ITEMS)]
        singles = self._examine(items[:, np.newaxis])
        is_pilot, pairs = self._examine_pilot_pairs(singles)

        is_unseen[items] = False
        singles += self._examine(self._common_enough(is_unseen)[:, np.newaxis])
        items = self._worth_extending(singles)[:, 0]
        if self._question.tester.sign < 0:
            self._examine_avoiding_pairs(items, is_pilot)
        else:
            pairs += self._examine_other_pairs(items, is_pilot)

        level = self._worth_extending(pairs)
        while len(level) > 1 and self._may_go_on(level):
            if sweeps := self._sweeps_that_pay(level):
                for sweep in sweeps:
                    self._examine_sweep(sweep)
                break
            level = self._worth_extending(self._examine_extensions(level))

    def _common_enough(self, is_wanted: np.ndarray) -> Codes:
        """Return those of the wanted items whose counts allow a finding."""
        least = self._least_count(len(self._required) + 1)
        floor = with_margin(least, self._backend.source.n_transactions)
        return (is_wanted & (self._backend.means > floor)).nonzero()[0].astype(np.int32)

    def _examine_pilot_pairs(self, singles: Extensible) -> tuple[np.ndarray, Extensible]:
        """Examine the pairs of the items with the most reach. Return a mask of those items too."""
        rows, reach = _joined(singles)
        pilot = np.sort(rows[largest(reach, tuning.PILOT_ITEMS), 0])
        if self._query.min_len > len(self._required) + 2 and len(pilot) < len(rows):
            # Pairs are too short to give a bar, so a small search of its own finds one.
            query = self._only_among(pilot)._replace(max_len=self._query.min_len)
            run = self._run._replace(query=query, report=None)
            trial = Discovery(self._question, run, self._is_strict)
            trial.best()
            self._trial_bar = trial._best.threshold
        is_pilot = np.zeros(self._n_items, bool)
        is_pilot[pilot] = True
        pairs = pilot[np.argwhere(np.less.outer(pilot, pilot))]
        return is_pilot, self._examine(pairs[self._query.constraints.allow(pairs)])

    def _examine_other_pairs(self, items: Codes, is_pilot: np.ndarray) -> Extensible:
        """Examine the pairs that a miner finds, under a threshold that rises with the bar."""
        if is_pilot[items].all():
            return []
        length, table = len(self._required) + 2, self._question.table
        query = self._only_among(items)._replace(min_len=length, max_len=length, top_k=None)

        def at_the_bar() -> Query:
            floor = max(self._least_count(length), LEAST_THRESHOLD)
            return query._replace(criterion=query.criterion.with_min_count(floor))

        search, found, n_pairs = self._backend.search(at_the_bar(), "support"), [], 0
        size = tuning.PAIRS_BETWEEN_BARS
        if not self._backend.is_in_memory:  # where each batch costs a pass over the data
            size = self._question.rows_at_once(length)
        for batch in search.batches(size):
            for pairs, stats in batch.levels:
                if table.n_strata == 1:  # the miner's supports are all that the table needs
                    sets = Sets.of_rows(table.source.items, pairs)
                    table.admit(sets, stats[:, MEAN], stats[:, VARIANCE])
                if len(self._required):
                    pairs = pairs[~np.isin(pairs, self._required)].reshape(-1, 2)
                found += self._examine(pairs[~(is_pilot[pairs[:, 0]] & is_pilot[pairs[:, 1]])])
            n_pairs += batch.n_itemsets
            self._refuse_too_many(n_pairs, length)
            self._report(batch.fraction or 0.0, length)
            if batch.levels:
                search.narrow(at_the_bar())
        return found

    def _examine_avoiding_pairs(self, items: Codes, is_pilot: np.ndarray) -> None:
        """Examine the pairs whose chance is high enough for a count to fall that far under it."""
        if len(self._required):  # then each item has made a pair already
            return
        question, table = self._question, self._question.table
        numbers = table.numbers(items[:, np.newaxis])
        # By Cauchy–Schwarz, a pair's chance is at most the product of its items' sizes.
        sizes = np.sqrt(question.tester.chances(np.outer(numbers, [0, 1, 1, 0])))
        order, start, n_pairs = np.argsort(-sizes), 1, 0
        items, sizes = items[order], sizes[order] * (1 + SCREENING_SLACK)
        while start < len(items):
            stop = min(2 * start, start + question.rows_at_once(2) // start + 1, len(items))
            least = self._least_count(2)
            later, earlier = np.nonzero(np.outer(sizes[start:stop], sizes[:stop]) >= least)
            pairs = np.column_stack([items[earlier], items[later + start]])
            pairs = np.sort(pairs[(earlier < later + start) & ~is_pilot[pairs].all(axis=1)])
            n_pairs += len(pairs)
            self._refuse_too_many(n_pairs, 2)
            self._examine(pairs[self._query.constraints.allow(pairs)])
            self._report(stop / len(items), 2)
            start = stop if len(later) else len(items)

    def _examine_extensions(self, level: Codes) -> Extensible:
        """Examine the candidates that have one item more than the level's itemsets."""
        length = len(self._required) + level.shape[1] + 1
        candidates, found, held, n_seen = Candidates(level), [], [], 0
        n_chunks = len(candidates.chunks)
        order = np.random.default_rng(0).permutation(n_chunks)  # so the first forecast the rest
        for n_done, number in enumerate(order, 1):
            held.append(candidates.generate(candidates.chunks[number]))
            n_seen += len(held[-1])
            # On partitions each examination is a pass, so candidates are held until they fill one.
            fill_a_pass = sum(map(len, held)) >= self._question.rows_at_once(length)
            if self._backend.is_in_memory or fill_a_pass or n_done == n_chunks:
                found += self._examine(np.concatenate(held))
                held.clear()
                forecast = n_seen * n_chunks // min(n_done + 1, n_chunks)  # which errs low
                self._refuse_too_many(forecast, length)
                self._report(n_done / n_chunks, length)
        return found

    def _sweeps_that_pay(self, level: Codes) -> list[Sweep]:
        """Return a sweep for each length that is left, or none if candidates would cost less.

        A bar is likely to rise and rule out more, so with one only the last length is swept.
        """
        question, rows = self._question, self._question.tester.rows
        lengths = range(len(self._required) + level.shape[1] + 1, self._query.max_len + 1)
        has_bar = self._bar(lengths.start) > 0
        if not (self._backend.is_in_memory and 1 <= len(lengths) <= 2 - has_bar):
            return []
        sweeps = [Sweep(level, n_more + 1, self._n_items) for n_more in range(len(lengths))]
        if sweeps[-1].size < tuning.FEWEST_SWEPT:
            return []
        rough = rows.n_rows * tuning.ROUGH_PRODUCT + rows.strata.n_groups * tuning.ROUGH_ITEMSET
        rough *= question.n_rough_products * (1 + has_bar)
        saved, table = 0.0, ItemsetTable(level)
        for length, sweep in zip(lengths, sweeps, strict=True):
            if sweep.size > self._limit(sweep.size, length):
                return []
            per_row = tuning.CERTAIN_PRODUCT if rows.is_certain else rows.density ** (length - 1)
            sample = sweep.sample(tuning.SWEEP_SAMPLE)
            for place in range(sample.shape[1]):  # keep those that would be candidates
                if length == lengths.start:
                    sample = sample[table.find_rows(sample, without=place) >= 0]
                else:
                    subsets = self._with_required(np.delete(sample, place, axis=1))
                    sample = sample[question.appraise(subsets, (math.inf, 0))[1] > 0]
            exact = rows.n_rows * per_row + tuning.EXACT_ITEMSET
            saved += sweep.size * (len(sample) / tuning.SWEEP_SAMPLE * exact - rough)
        return sweeps if saved > 0 else []

    def _examine_sweep(self, sweep: Sweep) -> None:
        """Examine the itemsets that a sweep leaves a hope and, until one passes, the nearest."""
        question, threads = self._question, self._backend.threads
        measure = question.settings.measure
        length = len(self._required) + sweep.heads.shape[1] + 2
        if length < self._query.min_len:
            return
        required = np.tile(self._required, (len(sweep.heads), 1))
        outlook_of = question.forecaster(np.hstack([required, sweep.heads]), sweep.tails)

        def hopeful(block: tuple[slice, slice]) -> Codes:
            outlook, heads, tails = outlook_of(*block), sweep.heads[block[0]], sweep.tails[block[1]]
            deviates, is_kept = outlook.deviates(question.log_level(length), question.n)
            is_wanted = np.less.outer(heads[:, -1], tails[:, 0]) & (
                outlook.most_count >= least_count
            )
            is_wanted &= outlook.excess > measure.least_excess(bar, outlook.chance)
            if not len(self._best):
                is_kept.flat[np.where(is_wanted, deviates, -np.inf).argmax()] = True
            chosen = np.divmod(np.flatnonzero(is_kept & is_wanted), len(tails))
            return np.hstack([heads[chosen[0]], tails[chosen[1]]])

        blocks, step = sweep.blocks(), tuning.BLOCKS_BETWEEN_BARS * threads.count
        for start in range(0, len(blocks), step):
            bar, least_count = self._bar(length) * (1 - SCREENING_SLACK), self._least_count(length)
            free = np.concatenate(threads.map(hopeful, blocks[start : start + step]))
            self._examine(free[self._query.constraints.allow(free)])
            self._report(min((start + step) / len(blocks), 1), length)

    # What every step does with its itemsets

    def _examine(self, free: Codes) -> Extensible:
        """Score the itemsets, and keep the best that pass. Return those worth extending."""
        length = len(self._required) + free.shape[1]
        if length > self._query.max_len or not len(free):
            return []
        self._question.check_length(length)
        found, step = [], self._question.rows_at_once(length)
        for start in range(0, len(free), step):
            part = free[start : start + step]
            rows = self._with_required(part)
            bar = self._bar(length) if length >= self._query.min_len else math.inf
            next_bar = self._bar(length + 1) if length < self._query.max_len else math.inf
            self._question.limit_memory()
            scores, reach = self._question.appraise(rows, (bar, next_bar))
            self._test_and_keep(rows, scores, bar)
            kept = (reach > next_bar).nonzero()[0]
            found.append((part.take(kept, axis=0), reach[kept]))
        return found

    def _with_required(self, free: Codes) -> Codes:
        """Return the whole itemsets."""
        if not len(self._required):
            return free
        return np.sort(np.hstack([np.tile(self._required, (len(free), 1)), free]), axis=1)

    def _test_and_keep(self, rows: Codes, scores: Floats, bar: float) -> None:
        """Test the rows, best first, for as long as they clear the bar, which they raise."""
        length, size = rows.shape[1], max(self._k, tuning.FIRST_TESTS)
        level, waiting = self._question.log_level(length), np.flatnonzero(scores > bar)
        while len(waiting):
            if len(waiting) > size:
                waiting = waiting[np.argpartition(-scores[waiting], size)]
            batch, waiting = waiting[:size], waiting[size:]
            if level < math.inf:
                batch = batch[self._passes(rows.take(batch, axis=0), level)]
            if len(batch):
                stats = np.repeat(scores[batch, np.newaxis], N_STATS, axis=1)
                self._best.add([Level(rows.take(batch, axis=0), stats)])
            waiting = waiting[scores[waiting] > self._bar(length)]
            size *= tuning.GROWTH_OF_TESTS

    def _passes(self, rows: Codes, level: float) -> np.ndarray:
        """Test the rows, and remember those that came nearest for as long as none has passed."""
        if self._is_strict:
            log_p = self._question.log_p(rows, level)[:, 1]
        else:
            log_p = self._question.screen(rows, level)
        passes = log_p <= level
        if not len(self._best):
            known, of_known = self.nearest.get(rows.shape[1], (rows[:0], log_p[:0]))
            rows, log_p = np.concatenate([known, rows]), np.concatenate([of_known, log_p])
            chosen = largest(-log_p, _NEAREST_KEPT)
            self.nearest[rows.shape[1]] = rows[chosen], log_p[chosen]
        return passes

    def _worth_extending(self, found: Extensible) -> Codes:
        """Return the rows whose reach still clears the bar, in lexicographic order."""
        rows, reach = _joined(found)
        rows = rows[reach > self._bar(len(self._required) + rows.shape[1] + 1)]
        return rows.take(order_of(rows, self._n_items), axis=0)

    def _bar(self, length: int) -> float:
        """Return the score that an itemset of this length must exceed.

        The shorter itemset wins a tie, so one that is longer than the k-th best must beat it.
        """
        tie = 1 + TIE / 2 if length > len(self._best.last) else 1 - 2 * TIE
        return max(self._best.threshold * tie, self._trial_bar * (1 - 2 * TIE))

    def _least_count(self, length: int) -> float:
        """Return the least count with which an itemset this long, or longer, may be a finding."""
        to_score = self._question.least_count_to_score(self._bar(length))
        to_pass = self._question.least_count_to_pass(length)
        return max(to_score, to_pass) * (1 - SCREENING_SLACK)

    def _only_among(self, items: Codes) -> Query:
        """Return the query with no free items but these."""
        is_excluded = np.ones(self._n_items, bool)
        is_excluded[items] = is_excluded[self._required] = False
        return self._query._replace(exclude=is_excluded.nonzero()[0].astype(np.int32))

    # The limit, and progress

    def _limit(self, n_itemsets: int, length: int) -> int:
        """Return how many itemsets of one length may be examined, if that is under `n_itemsets`."""
        question, limit, rows = self._question, self._query.max_itemsets, self._question.tester.rows
        is_cut = question.settings.is_length_auto and question.settings.is_one_of_many
        if question.settings.is_limit_auto and (is_cut or not self._bar(length)):
            least = affordable(rows.n_rows, 1, length) // _USUAL_SEARCHES
            may_matter = n_itemsets > least  # the density takes a pass
            limit = min(limit, affordable(rows.n_rows, rows.density if may_matter else 1, length))
            if is_cut and length > _USUAL_LENGTH:
                limit //= _USUAL_SEARCHES
        return limit

    def _may_go_on(self, level: Codes) -> bool:
        """Return whether to extend the level. Under max_len="auto", stop if that is too much."""
        length = len(self._required) + level.shape[1] + 1
        if not self._question.settings.is_length_auto or length <= self._query.min_len:
            return True
        n_joins = len(level) * len(np.unique(level[:, -1]))  # which is more than there are
        limit = self._limit(n_joins, length)
        if n_joins > limit:
            candidates = Candidates(level)
            counts = accumulate(len(candidates.generate(chunk)) for chunk in candidates.chunks)
            if any(count > limit for count in counts):
                self.max_len = length - 1
        return self.max_len >= length

    def _refuse_too_many(self, n_itemsets: int, length: int) -> None:
        """Raise if so many itemsets of one length are more than may be examined."""
        settings, n_found = self._question.settings, len(self._best)
        if settings.is_length_auto:
            # Pairs are always worth the wait, and `_may_go_on` has passed what may be left out.
            are_pairs = length == len(self._required) + 2
            if settings.is_limit_auto if are_pairs else length > self._query.min_len:
                return
        if n_itemsets > (limit := self._limit(n_itemsets, length)):
            fewer = f"top_k={n_found}, " if 0 < n_found < self._k else ""
            raise TooManyItemsetsError(
                f"more than {limit:,} itemsets of {length} items would have to be examined, with "
                f"{n_found:,} found so far. Ask for less with {fewer}max_len={length - 1}, "
                "min_support or include; to wait for the answer, give max_itemsets=None"
            )

    def _report(self, fraction: float, length: int) -> None:
        """Report that this fraction of one length is done."""
        if self._run.report is not None:
            # Lengths count from pairs, and two more than this one are expected at most.
            n_lengths = min(self._query.max_len, length + 2) - 1
            self._run.report(Progress(len(self._best), (length - 2 + fraction) / n_lengths))


def _joined(found: Extensible) -> tuple[Codes, Floats]:
    """Return the batches as one."""
    if not found:
        return np.empty((0, 1), np.int32), np.empty(0)
    rows, reach = zip(*found, strict=True)
    return np.concatenate(rows), np.concatenate(reach)
