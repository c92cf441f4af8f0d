"""The findings' one test, and the interval of a lift. docs/method.md has the mathematics.

A *split* is a table of two by two, given by the numbers of four sets: all that counts and the first
margin, in a table of supports; the second margin and what the two share, in a table of hits. For
`surprising` those are the same table. A split is tested in up to three steps:

1. From the tables alone. That is Fisher's test if the split is certain, and otherwise a bound.
2. From the histograms of its two sides, by the saddlepoint, if it is not certain.
3. From each cluster's influence on the sides' correlation, if there are clusters.

No step can lower the p-value, so whatever fails one needs none of the later ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.known_sets import EMPTY_SET
from ufim._analysis.supports import SupportTable
from ufim._base.ragged import Codes, Floats
from ufim._data.split_sums import N_NODES, Extremes, Histograms, Influences
from ufim._results.features import ranked_paths
from ufim._search.levels import MEAN, VARIANCE
from ufim._stats.chance import largest_log_p
from ufim._stats.saddlepoint import deviates

ALTERNATIVES = {"greater": 1.0, "less": -1.0}  # the sign of the excess that is sought
SHARED_ERROR = 0.02  # the correlation of two items' errors that is put down to the scorer
TOTAL, FIRST, SECOND, BOTH = range(4)  # the columns of a split

_MOST_CORRELATION = 1 - 1e-6  # since at 1 no row has any influence
_NO_SPAN = 1e-12  # values that differ by this share differ only by rounding
_Z_OF_INTERVAL = 1.959963984540054  # for 95%
_MOST_MEAN_OF_NONE = 3.6888794541139363  # the Poisson mean that gives a count of 0 once in 40
_SINES = np.sin((np.arange(96) + 0.5) * np.pi / 192)  # of the angles in `log_student_tail`


@dataclass
class Tester:
    """Tests splits. If `hits` is not `supports`, then the second side is the `outcome`."""

    supports: SupportTable
    hits: SupportTable
    sign: float = 1.0
    shared_error: float = SHARED_ERROR
    outcome: Floats | None = None

    def __post_init__(self) -> None:
        self.rows, self.n_clusters = self.supports.rows, self.supports.rows.clusters.n_groups
        self._known: dict[tuple[int, ...], Floats] = {}  # the log p-values of splits
        self._tables = self.supports, self.supports, self.hits, self.hits  # of a split's four sets
        # Whether the second side is an outcome of 0s and 1s.
        self.is_binary = self.outcome is not None and not (self.outcome * (1 - self.outcome)).any()
        has_doubt = any(table.values[EMPTY_SET, VARIANCE] for table in self._tables)
        self.is_fishers = not has_doubt and self.rows.is_certain  # so every split is certain

    def screen(self, parts: Codes, tests: Codes, level: float | None) -> Floats:
        """Take the first step as `largest_log_p` does, with the rows shared among the threads."""
        threads = self.supports.threads
        test = partial(largest_log_p, self, tests=tests, level=level, flags=threads.flags)
        n_tables = len(parts) * len(tests) * self.supports.n_strata
        return threads.map_rows(test, parts, n_tables / tuning.TABLES_WORTH_A_THREAD)

    def log_p(self, parts: Codes, tests: Codes, level: float | None = None) -> Floats:
        """Return each row's largest log p-value, in two columns: without clusters, and with them.

        A test names the four columns of `parts` that make a split. Given a level, the second
        column is only sure to be on the right side of it.
        """
        result = np.repeat(self.screen(parts, tests, level)[:, np.newaxis], 2, axis=1)
        # With a level, one test rules out most of what will fail, and spares the others.
        for stage in [tests] if level is None else [tests[:1], tests[1:]]:
            waiting = np.flatnonzero(result[:, 1] <= (level or 0))
            splits = parts[waiting][:, stage].reshape(-1, 4)
            is_needed = self._are_soft(splits) | (self.n_clusters > 1)
            if is_needed.any():
                found = np.full((len(splits), 2), -np.inf)
                found[is_needed] = self._remembered(splits[is_needed])
                largest = found.reshape(len(waiting), -1, 2).max(axis=1)
                result[waiting] = np.maximum(result[waiting], largest)
        return result

    def chances(self, splits: Codes) -> Floats:
        """Return what each split's sides would share if they were independent within strata."""
        sizes, firsts, seconds = self._by_stratum(splits)[:BOTH]
        return np.asarray((firsts * seconds / np.where(sizes > 0, sizes, 1)).sum(axis=-1))

    def against_chance(self, splits: Codes, offset: float = 0, scale: float = 1) -> Floats:
        """Return four columns: the excess over chance, the lift, and the ends of its interval.

        The splits are of all the rows. The second side is reported as ``offset + scale * b``.
        """
        if not len(splits):
            return np.empty((0, 4))
        return self._in_batches(partial(self._against_chance, offset, scale), splits)

    def _in_batches(self, job: Callable[[Codes], Floats], splits: Codes) -> Floats:
        """Run a job on as many splits at a time as its sums have room for."""
        n_numbers = 2 * N_NODES * self.supports.n_strata + 24 * len(self.rows.cells[1])
        step = max(tuning.SUPPORTS_AT_ONCE // n_numbers, 1)
        return np.concatenate([job(splits[i : i + step]) for i in range(0, len(splits), step)])

    def _of(self, splits: Codes, column: int | slice) -> list[Floats]:
        """Return these columns of the tables, for each of the splits' four sets."""
        return [table.values[splits[..., i], column] for i, table in enumerate(self._tables)]

    def _by_stratum(self, splits: Codes) -> list[Floats]:
        return self._of(splits, self.supports.by_stratum)

    def _are_soft(self, splits: Codes) -> np.ndarray:
        return np.asarray(np.any(self._of(splits, VARIANCE)[:BOTH], axis=0))

    # The second and third steps

    def _remembered(self, splits: Codes) -> list[Floats]:
        """Return the splits' log p-values, and read the rows only for those that are new."""
        if len(self._known) > tuning.MOST_TESTS_KEPT:
            self._known.clear()
        restarts = self.supports.n_restarts, self.hits.n_restarts  # which renumber the sets
        keys = [(*restarts, *split) for split in splits.tolist()]
        new = [place for place, key in enumerate(keys) if key not in self._known]
        if new:
            found = self._in_batches(self._log_p_from_rows, splits[new])
            self._known.update(zip((keys[place] for place in new), found, strict=True))
        return [self._known[key] for key in keys]

    def _log_p_from_rows(self, splits: Codes) -> Floats:
        """Return the two columns of `log_p`, with -inf where the first step has the answer."""
        is_soft, variances = self._are_soft(splits), self._of(splits, VARIANCE)
        covariances = self._of(splits, MEAN)[BOTH] - self.chances(splits)
        allowances = self.shared_error * np.sqrt(variances[FIRST] * variances[SECOND])
        histograms, steps, norms, sides = self._histograms(splits, bool(is_soft.any()))
        excesses, (step_a, step_b) = self.sign * covariances - allowances, steps[sides].T
        with np.errstate(over="ignore"):
            excesses = excesses / step_a / step_b
        # A side that holds rival items is never there, whatever the product of their scores.
        excesses[~np.all(self._of(splits, MEAN)[FIRST:BOTH], axis=0)] = -np.inf
        z, log_p = deviates(histograms, sides, excesses, self.sign, self.hits.threads.flags).T
        result = np.repeat(np.where(is_soft, log_p, -np.inf)[:, np.newaxis], 2, axis=1)
        if self.n_clusters == 1:
            return result

        result[z <= 0, 1] = log_p[z <= 0]
        chosen = np.flatnonzero(z > 0)
        if len(chosen):
            of_a, of_b = norms[sides[chosen]].T[:, :, np.newaxis]
            r = covariances[chosen, np.newaxis] / of_a / of_b
            r = r.clip(-_MOST_CORRELATION, _MOST_CORRELATION)
            a, b = self._means(splits[chosen])
            # A row's influence on the correlation: a b − r (a² + b²) / 2, for sides of length 1.
            terms = a, b, 0, 0, 0, 1 / of_a / of_b, -r / 2 / of_a**2, -r / 2 / of_b**2
            of_rows, of_clusters, freedom = self._spreads(splits[chosen], terms)
            t = z[chosen] * np.sqrt(of_rows / np.maximum(of_clusters, 1e-30 * of_rows))
            result[chosen, 1] = np.maximum(result[chosen, 1], log_student_tail(t, freedom))
        return result

    def _histograms(
        self, splits: Codes, any_is_soft: bool
    ) -> tuple[Floats, Floats, Floats, np.ndarray]:
        """Return the distinct sides' histograms, steps and norms, and each split's two sides.

        A norm is the root of a side's summed squared deviations from its strata's means.
        """
        if any_is_soft and self.hits is self.supports:  # many splits share a side
            numbers, sides = np.unique(splits[:, FIRST:BOTH], return_inverse=True)
            reduce = self._reducing(numbers[:, np.newaxis])
            histograms, steps, added = self._read_histograms(reduce, 1)
        else:  # the tables have the histograms of sides that are 0 or 1
            sizes, *margins = self._by_stratum(splits)[:BOTH]
            sides, ones = np.arange(2 * len(splits)), np.stack(margins, axis=1)
            histograms = np.zeros((*ones.shape, N_NODES if any_is_soft else 2))
            histograms[..., 0], histograms[..., -1] = sizes[:, np.newaxis] - ones, ones
            steps = np.full(ones.shape[:2], 1 / (histograms.shape[-1] - 1))
            added, n_read = np.zeros(steps.shape), 1 if self.is_binary else 2
            if any_is_soft:
                read = self._read_histograms(self._reducing(self._sides(splits)), n_read)
                histograms[:, :n_read], steps[:, :n_read], added[:, :n_read] = read
        histograms, steps = histograms.reshape(steps.size, *histograms.shape[2:]), steps.ravel()
        nodes, sizes = np.arange(histograms.shape[2], dtype=np.float64), histograms.sum(axis=2)
        squares = histograms @ nodes**2 - (histograms @ nodes) ** 2 / np.where(sizes > 0, sizes, 1)
        norms = steps * np.sqrt(np.maximum(squares.sum(axis=1) - added.ravel(), _NO_SPAN))
        return histograms, steps, norms, sides.reshape(-1, 2).astype(np.int64)

    def _read_histograms(
        self, reduce: Callable[..., Floats], n_sides: int
    ) -> tuple[Floats, Floats, Floats]:
        """Return by split and side the histograms, their steps, and the squares that they add."""
        n_strata = self.supports.n_strata
        extremes = reduce(Extremes, shape=(n_sides, 2), merge=np.maximum).clip(-1, 1)
        lowest, spans = -extremes[..., 0], extremes.sum(axis=-1)
        steps = np.where(spans > _NO_SPAN * extremes[..., 1], spans / (N_NODES - 1), np.inf)
        given = np.stack([lowest, 1 / steps], axis=-1)
        found = reduce(Histograms, shape=(n_sides, n_strata * N_NODES + 1), given=given)
        histograms = found[..., :-1].copy().reshape(*steps.shape, n_strata, N_NODES)
        return histograms, np.where(steps < np.inf, steps, 1), found[..., -1]

    def _means(self, splits: Codes) -> tuple[Floats, Floats]:
        """Return the two sides' means in each stratum."""
        sizes, firsts, seconds = self._by_stratum(splits)[:BOTH]
        sizes = np.where(sizes > 0, sizes, 1)
        return firsts / sizes, seconds / sizes

    def _spreads(self, splits: Codes, terms: tuple[Floats | float, ...]) -> Floats:
        """Sum the squares of an influence, whose terms are as `Influences` takes them.

        Return three rows: the sum over the rows, that over the clusters, and the degrees of
        freedom of the latter, which are few if a few clusters outweigh the others.
        """
        given = np.stack(np.broadcast_arrays(*terms), axis=-1)
        clusters = self.rows.cells[2]
        if self._are_soft(splits).any():
            reduce = self._reducing(self._sides(splits))
            found = reduce(Influences, shape=(1, len(clusters) + 1), given=given)
            of_rows, in_cells = found[:, 0, -1], found[:, 0, :-1]
        else:
            of_rows, in_cells = self._certain_influences(splits, given)
        order = np.argsort(clusters)
        starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
        squares = np.add.reduceat(in_cells.take(order, axis=1), starts, axis=1) ** 2
        of_clusters = squares.sum(axis=1)
        shares = squares / np.where(of_clusters > 0, of_clusters, 1)[:, np.newaxis]
        freedom = 3 / np.maximum((shares**2).sum(axis=1), 3 / max(self.n_clusters - 1, 1))
        return np.stack([of_rows, of_clusters, freedom])

    def _certain_influences(self, splits: Codes, given: Floats) -> tuple[Floats, Floats]:
        """Return what `Influences` would, from the numbers of rows of the four kinds."""
        centre_a, centre_b, *c = np.moveaxis(given, -1, 0)
        x, y = (np.reshape(kinds, (4, 1, 1)) for kinds in ([0, 1, 0, 1], [0, 0, 1, 1]))
        x, y = x - centre_a, y - centre_b
        influences = c[0] + x * (c[1] + c[3] * y + c[4] * x) + y * (c[2] + c[5] * y)
        of_rows = (_four_kinds(*self._by_stratum(splits)) * influences**2).sum(axis=(0, 2))
        if self.n_clusters == 1:  # where the sums by cell are not used
            return of_rows, np.zeros_like(influences[0])
        counts = []
        for table, numbers in zip(self._tables, splits.T, strict=True):
            table.by_cell.limit_memory()
            numbers = table.by_cell.add(table.sets.take(numbers))
            counts.append(table.by_cell.values[numbers, table.by_cell.by_stratum])
        influences = influences.take(self.rows.cells[1], axis=2)
        return of_rows, np.einsum("kic,kic->ic", _four_kinds(*counts), influences)

    def _sides(self, splits: Codes) -> Codes:
        """Return the sets from which a `SplitReducer` gets these splits' sides."""
        if self.outcome is None:
            return splits[:, [FIRST, SECOND]]
        return splits[:, [FIRST] if splits[0, TOTAL] == EMPTY_SET else [TOTAL, FIRST]]

    def _reducing(self, numbers: np.ndarray) -> Callable[..., Floats]:
        """Return `RowSums.reduce`, given a row of sets for each answer."""
        sets = self.supports.sets.take(numbers.ravel())
        paths = ranked_paths(sets, np.arange(len(sets.items))).reshape(*numbers.shape, -1)
        nothing = np.zeros((len(paths), 1, 1))
        return partial(self.rows.reduce, paths=paths, given=nothing, outcome=self.outcome)

    # The interval

    def _against_chance(self, offset: float, scale: float, splits: Codes) -> Floats:
        """Apply the delta method to the logarithm of the lift."""
        supports, counts = self._of(splits, MEAN)[FIRST::2]
        chances = self.chances(splits)
        excesses = scale * (counts - chances)
        counts, chances = ((offset * supports + scale * x).clip(0) for x in (counts, chances))
        with np.errstate(all="ignore"):  # a count or a chance may be 0
            a, b = self._means(splits)
            b, of_count, of_chance = offset + scale * b, 1 / counts[:, None], 1 / chances[:, None]
            # A row's influence is one + of_a * a + of_b * b + of_ab * a * b.
            one, of_a, of_b, of_ab = a * b * of_chance, -b * of_chance, -a * of_chance, of_count
            terms = 0, -offset / scale, one, of_a, of_b * scale, of_ab * scale, 0, 0
            variances, of_clusters, freedom = self._spreads(splits, terms)
            if self.n_clusters > 1:
                by_clusters = student_quantile(_Z_OF_INTERVAL, freedom) ** 2 * of_clusters
                variances = np.maximum(variances, by_clusters / _Z_OF_INTERVAL**2)
            lifts = np.where(chances > 0, counts / chances, np.nan)
            factors = np.exp(_Z_OF_INTERVAL * np.sqrt(variances))
            if_none = _MOST_MEAN_OF_NONE * max(offset, offset + scale) / chances
            lows = np.where(lifts == 0, 0, lifts / factors)
            highs = np.where(lifts == 0, if_none, lifts * factors)
        return np.column_stack([excesses, lifts, lows, highs])


def _four_kinds(sizes: Floats, firsts: Floats, seconds: Floats, boths: Floats) -> Floats:
    """Count the rows with neither side, only the first, only the second, and both."""
    return np.stack([sizes - firsts - seconds + boths, firsts - boths, seconds - boths, boths])


def log_student_tail(t: Floats, freedom: Floats) -> Floats:
    """Return log P(T ≥ t) for t ≥ 0: Craig's integral over an angle, by the midpoint rule."""
    ratios = (t**2 / freedom)[:, np.newaxis] / _SINES**2
    logs = -freedom[:, np.newaxis] / 2 * np.log1p(ratios)
    return np.asarray(logs[:, -1] + np.log(np.exp(logs - logs[:, -1:]).mean(axis=1) / 2))


def student_quantile(z: float, freedom: Floats) -> Floats:
    """Return the t with the tail of the normal deviate z, by Wallace's formula."""
    stretched = z * (8 * freedom + 3) / (8 * freedom + 1)
    return np.asarray(np.sqrt(freedom * np.expm1(stretched**2 / freedom)))
