"""Exclusive groups: finding them in the data, and checking those that are declared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, offsets_of
from ufim._data import rare_rows
from ufim._data.entries import DenseEntries, Entries, SparseEntries, concat
from ufim._data.labels import listed, shown, unknown_item
from ufim._data.merging import merge_items
from ufim._data.relations import Groups, Relations
from ufim._data.unit_runs import fitting_runs, used_columns
from ufim._data.unit_sets import SPARE_ROWS, fitting_sets

FEWEST_DIFFERENT_ROWS = 20  # that share a group's probability among its items, to show the group
SAMPLED_ROWS = 32
MOST_UNORDERED_ITEMS = 200  # among more, only groups of adjacent items are sought
_ROWS_OF_EVIDENCE = 128
_ROWS_OF_EACH_ITEM = 4  # that a sample needs to suggest the item's group
_CELLS_FOR_RARE_ITEMS = 1 << 15  # by which a sample may grow to have them
SOFTMAX_ERROR = 1e-5  # by which a softmax in single precision may miss 1
_SINGLE_PRECISION = 2.0**-23


def groups_in(entries: Entries, n_items: int) -> Groups:
    """`find_groups` for data that is all at hand. Most data is seen at a glance to have none."""
    if entries.n_rows < FEWEST_DIFFERENT_ROWS:
        return ()
    rows = sampled_rows(entries.n_rows, n_items)
    used, glance = _glance(entries, rows, n_items)
    if len(rows) < entries.n_rows and _room_for_rare_items(n_items):
        counts = np.zeros(n_items, np.intp)
        counts[used] = (glance > 0).sum(axis=0)
        if len(more := rows_of_rare_items(entries, counts)):
            rows = np.concatenate([rows, more])
            glance = _glance(entries, rows, n_items)[1]
    has_fit = fitting_runs(glance) or _divided_sets(glance, n_items)
    if not has_fit or all(block.min() == 1 for block in entries.values()):
        return ()

    def telling_rows_of(runs: Groups) -> SparseEntries:
        if isinstance(entries, SparseEntries):  # certain one-hot columns need no group
            uncertain = set(np.flatnonzero(np.bincount(entries.indices[entries.data < 1])).tolist())
            runs = tuple(run for run in runs if not uncertain.isdisjoint(run))
        return telling_rows(entries, runs, n_items)

    return find_groups(entries.take(rows).sparse(), n_items, telling_rows_of)


def _glance(
    entries: Entries, rows: NDArray[np.intp], n_items: int
) -> tuple[NDArray[np.intp] | slice, NDArray[np.float64]]:
    """Some items, among which are all that these rows hold, and their matrix."""
    if isinstance(entries, DenseEntries):
        return slice(None), entries.columns.take(rows, axis=1).astype(np.float64).T
    return used_columns(entries, rows, n_items)


def _room_for_rare_items(n_items: int) -> int:
    """How many rows may join a sample; none, if they would be too few to show a group."""
    n_rows = _CELLS_FOR_RARE_ITEMS // max(n_items, 1)
    return n_rows if n_rows >= 2 * _ROWS_OF_EACH_ITEM else 0


def lacks_rare_items(counts: NDArray[np.intp]) -> bool:
    """Whether a sample that holds each item so many times needs `rows_of_rare_items`."""
    return bool(_room_for_rare_items(len(counts)) and (counts < _ROWS_OF_EACH_ITEM).any())


def rows_of_rare_items(entries: Entries, counts: NDArray[np.intp]) -> NDArray[np.intp]:
    """Rows to add to such a sample, so that it shows the groups that few rows hold."""
    wanted, most = _ROWS_OF_EACH_ITEM - counts, _room_for_rare_items(len(counts))
    if isinstance(entries, DenseEntries):
        return np.array(rare_rows.among_dense(entries.columns, wanted, most), np.intp)
    return np.array(rare_rows.among_sparse(entries, wanted, most), np.intp)


def sampled_rows(n_rows: int, n_items: int) -> NDArray[np.intp]:
    """The rows of the sample for `find_groups`. Sets in any order take more rows than items."""
    n_extra = n_items * 5 // 4 if n_items <= MOST_UNORDERED_ITEMS else 0  # some may be empty
    return spread_rows(n_rows, SAMPLED_ROWS + n_extra)


def may_be_part_of_groups(sample: SparseEntries, n_items: int) -> bool:
    """Whether a sample of part of the data suggests a group, or is too small to tell."""
    n_extra = n_items + SPARE_ROWS if n_items <= MOST_UNORDERED_ITEMS else 0
    if sample.n_rows < max(FEWEST_DIFFERENT_ROWS, n_extra):
        return True
    return bool(suggested_runs(sample, n_items) or _suggested_sets((), sample, n_items))


def find_groups(
    sample: SparseEntries, n_items: int, telling_rows_of: Callable[[Groups], SparseEntries]
) -> Groups:
    """The sets of items that add up to 1, within their rounding, wherever one occurs.

    A sample suggests groups: first runs of adjacent items, then sets of the items that are left.
    `telling_rows_of` reads all the data for the rows that speak most for and against them, and
    those join the sample, until it suggests nothing new.
    """

    def confirmed(suggest: Callable[[SparseEntries, int], Groups]) -> Groups:
        rows = sample
        checked: set[tuple[int, ...]] = set()
        while groups := suggest(rows, n_items):
            if checked.issuperset(groups):
                return tuple(_shown_by(rows, groups, n_items))
            rows = concat([rows, telling_rows_of(groups)]).sparse()
            checked.update(groups)
        return ()

    runs = confirmed(suggested_runs)
    return tuple(sorted(runs + confirmed(partial(_suggested_sets, runs))))


def telling_rows(entries: Entries, groups: Groups, n_items: int) -> SparseEntries:
    """For each group, the rows with its lowest and its highest sum, and some that divide it."""
    chosen = [np.empty(0, np.intp)]
    for rows, sums, n_held in group_sums(entries, groups, n_items):
        divided = rows[n_held > 1]
        chosen.append(divided[spread_rows(len(divided), _ROWS_OF_EVIDENCE)])
        if len(rows) and np.abs(sums - 1).max() > SOFTMAX_ERROR:
            chosen.append(rows[[sums.argmin(), sums.argmax()]])
    return entries.take(np.unique(np.concatenate(chosen))).sparse()


def declared_groups(exclusive: Any, items: tuple[Any, ...]) -> Groups:
    """The codes of True, False or a list of groups."""
    if isinstance(exclusive, bool | np.bool_):
        return (tuple(range(len(items))),) if exclusive and len(items) > 1 else ()
    code_of = {label: code for code, label in enumerate(items)}
    group_of: dict[int, int] = {}
    groups = []
    for number, group in enumerate(exclusive):
        if isinstance(group, str | bytes) or not isinstance(group, Iterable):
            raise TypeError(
                f"exclusive must be a list of groups, such as [[{shown(group)}, ...]], not of items"
            )
        try:
            codes = [code_of[label] for label in group]
        except KeyError as error:
            raise ValueError(f"exclusive: {unknown_item(error.args[0], items)}") from None
        for code in codes:
            if group_of.setdefault(code, number) != number:
                raise ValueError(
                    f"exclusive: {shown(items[code])} is in two groups, and may be in one"
                )
        groups.append(tuple(sorted(set(codes))))
    return tuple(group for group in groups if len(group) > 1)


def check_groups(entries: Entries, groups: Groups, items: tuple[Any, ...]) -> None:
    """Refuse a group whose probabilities add up to more than 1, beyond their rounding."""
    for group, (rows, sums, n_held) in zip(
        groups, group_sums(entries, groups, len(items)), strict=True
    ):
        if sums.max(initial=0) <= 1 + SOFTMAX_ERROR:
            continue
        sampled = entries.take(rows[[sums.argmax(), *spread_rows(len(rows), _ROWS_OF_EVIDENCE)]])
        (block,) = _blocks(sampled.sparse(), (group,), len(items))
        are_over = sums - 1 > _Rounding.of(block).of_sum(n_held)
        if are_over.any():
            at = are_over.argmax()
            raise ValueError(
                f"row {rows[at]}: the exclusive group {listed([items[c] for c in group])} adds up "
                f"to {sums[at]:.6g}, which is more than 1; scale its probabilities, or leave out "
                "of the group the items that can occur together"
            )


def at_odds(entries: Entries, own: Relations, groups: Groups, n_items: int) -> Groups:
    """Those of another database's groups that these entries neither have nor show."""
    is_used = entries.item_counts(n_items) > 0
    own_group_of = _members(own.groups, n_items)[1]

    def agrees(group: tuple[int, ...], block: NDArray[np.float64]) -> bool:
        numbers = set(own_group_of[[code for code in group if is_used[code]]].tolist())
        if (len(numbers) == 1 and -1 not in numbers) or (np.count_nonzero(block, 1) < 2).all():
            return True
        return not own.are_declared and _adds_up_to_one(block)

    blocks = _blocks(telling_rows(entries, groups, n_items), groups, n_items)
    return tuple(g for g, block in zip(groups, blocks, strict=True) if not agrees(g, block))


class _Rounding(NamedTuple):
    """How coarsely some probabilities were written down."""

    by_places: float  # the most that a value is off, from its decimal places or its steps
    by_digits: float  # the most that a value from 1 to 10 would be, from its significant digits
    by_bits: float  # the most that a sum is off, from half precision

    @classmethod
    def of(cls, block: NDArray[np.float64]) -> _Rounding:
        values = block[block > SOFTMAX_ERROR]
        # A few round values, such as 0.5 and 0.6, are more likely exact than rounded.
        fewest = 1 if _has_enough_rows(block) else 2
        decimals = [10.0**-places for places in range(fewest, 7)]
        units = sorted([*decimals, 1 / 255, 1 / 256], reverse=True)  # with the steps of a byte
        # Values that were rounded may then have been stored in half precision.
        error = 2.0**-11 if (values.astype(np.float16) == values).all() else _SINGLE_PRECISION
        leading = values / 10 ** np.floor(np.log10(values))
        # Half precision has 8 or 11 bits, and a softmax in it rounds twice.
        by_bits = 4 * _half_unit(np.frexp(values)[0], [2.0**-8, 2.0**-11])
        return cls(_half_unit(values, units, error), _half_unit(leading, decimals[:4]), by_bits)

    def of_sum(self, n_values: Any) -> Any:
        """How far from 1 that many probabilities may add up, if they did before the rounding."""
        by_digits = self.by_digits * np.minimum(n_values / 10, 1)
        by_decimals = np.maximum(n_values * self.by_places, by_digits)
        return np.maximum(by_decimals, self.by_bits) + SOFTMAX_ERROR


def _half_unit(
    values: NDArray[np.float64], units: list[float], error: float = _SINGLE_PRECISION
) -> float:
    """Half of the first unit of which all values are multiples, to a relative error; or 0."""
    for unit in units:
        if (np.abs(np.rint(values / unit) * unit - values) <= values * error).all():
            return unit / 2
    return 0


def _has_enough_rows(block: NDArray[np.float64]) -> bool:
    return len(set(map(bytes, block))) >= FEWEST_DIFFERENT_ROWS


def _adds_up_to_one(block: NDArray[np.float64]) -> bool:
    block = block[block.any(axis=1)]
    excess = block.sum(axis=1) - 1
    if np.abs(excess).max(initial=0) <= SOFTMAX_ERROR:
        return True
    # A zero may have been rounded down, but not up.
    n_rounded = np.where(excess > 0, np.count_nonzero(block, axis=1), block.shape[1])
    return bool((np.abs(excess) <= _Rounding.of(block).of_sum(n_rounded)).all())


def _shown_by(sample: SparseEntries, runs: Groups, n_items: int) -> Iterable[tuple[int, ...]]:
    for run, block in zip(runs, _blocks(sample, runs, n_items), strict=True):
        if _has_enough_rows(block[np.count_nonzero(block, axis=1) > 1]) and _adds_up_to_one(block):
            yield run


def suggested_runs(sample: SparseEntries, n_items: int) -> Groups:
    if sample.n_rows < FEWEST_DIFFERENT_ROWS:
        return ()
    used, matrix = used_columns(sample, np.arange(sample.n_rows), n_items)
    is_free = np.ones(len(used), bool)
    runs = []
    for _, start, stop in sorted(fitting_runs(matrix), key=lambda run: (run[0], run[1] - run[2])):
        if is_free[start:stop].all():
            is_free[start:stop] = False
            runs.append([start, stop])
    # Runs that no row shares, such as the low and the high bins of a precise sensor, are one.
    joined: list[list[int]] = []
    for start, stop in sorted(runs):
        if joined and joined[-1][1] == start:
            before = matrix[:, joined[-1][0] : start].any(axis=1)
            if not (before & matrix[:, start:stop].any(axis=1)).any():
                start = joined.pop()[0]
        joined.append([start, stop])
    if joined == [[0, len(used)]]:
        return (tuple(range(n_items)),)
    return tuple(tuple(range(used[start], used[stop - 1] + 1)) for start, stop in joined)


def _suggested_sets(known: Groups, sample: SparseEntries, n_items: int) -> Groups:
    """Groups whose items need not be adjacent, among the items that are in no known group."""
    if n_items > MOST_UNORDERED_ITEMS:
        return ()
    used, matrix = used_columns(sample, np.arange(sample.n_rows), n_items)
    is_free = _members(known, n_items)[1][used] < 0
    sets = _divided_sets(matrix[:, is_free], n_items)
    return tuple(tuple(used[is_free][columns].tolist()) for columns in sets)


def _divided_sets(matrix: NDArray[np.float64], n_items: int) -> list[list[int]]:
    """The columns that add up to about 1, but for certain one-hot ones, which need no group."""
    sets = fitting_sets(matrix) if n_items <= MOST_UNORDERED_ITEMS else []
    return [columns for columns in sets if np.count_nonzero(matrix[:, columns], 1).max() > 1]


def group_sums(
    entries: Entries, groups: Groups, n_items: int
) -> Iterable[tuple[NDArray[np.intp], NDArray[np.float64], Codes]]:
    """For each group: the rows that hold any of it, their sums, and how many items they hold."""
    if isinstance(entries, DenseEntries):
        yield from (_dense_sums(entries, group) for group in groups)
        return
    if not groups:
        return
    group_of = _members(groups, n_items)[1]
    is_member = group_of >= 0
    targets_of = offsets_of(is_member), group_of[is_member]
    (indptr, numbers, sums), n_held = merge_items(entries, targets_of, len(groups), False)
    rows = np.repeat(np.arange(entries.n_rows), np.diff(indptr))
    order = np.argsort(numbers.astype(np.min_scalar_type(len(groups))), kind="stable")
    for part in np.split(order, np.cumsum(np.bincount(numbers, minlength=len(groups)))[:-1]):
        yield rows[part], sums[part], n_held[part]


def _dense_sums(
    entries: DenseEntries, group: tuple[int, ...]
) -> tuple[NDArray[np.intp], NDArray[np.float64], Codes]:
    sums, n_held = np.zeros(entries.n_rows), np.zeros(entries.n_rows, np.int32)
    for code in group:
        column = entries.columns[code, : entries.n_rows]
        sums += column
        n_held += column > 0
    rows = np.flatnonzero(n_held)
    return rows, sums[rows], n_held[rows]


def _members(groups: Groups, n_items: int) -> tuple[Codes, Codes]:
    """The groups end to end, and each item's group or -1."""
    members = np.fromiter(chain.from_iterable(groups), np.int32)
    group_of = np.full(n_items, -1, np.int32)
    group_of[members] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return members, group_of


def _blocks(sample: SparseEntries, groups: Groups, n_items: int) -> Sequence[NDArray[np.float64]]:
    """Each group's columns of the sample."""
    members, _ = _members(groups, n_items)
    column_of = np.full(n_items, len(members))
    column_of[members] = np.arange(len(members))
    matrix = np.zeros((sample.n_rows, len(members) + 1))
    rows = np.repeat(np.arange(sample.n_rows), sample.row_lengths())
    matrix[rows, column_of[sample.indices]] = sample.data
    return np.split(matrix, np.cumsum(list(map(len, groups))), axis=1)[:-1]


@lru_cache(maxsize=8)
def spread_rows(n: int, most: int) -> NDArray[np.intp]:
    """At most so many positions below n, spread out, but in step with no period of the data."""
    if n <= most:
        return np.arange(n)
    golden_ratio = (5**0.5 - 1) / 2
    steps = np.arange(most)
    return ((steps + steps * golden_ratio % 1) * (n / most)).astype(np.intp)
