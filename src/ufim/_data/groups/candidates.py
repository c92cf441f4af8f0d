"""Guess which items of a sample are a group, and keep the guesses that pass the test.

A guess is a set whose sum varies little. It may be rough, since it is refined before its test.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from ufim._base.ragged import Floats
from ufim._data.groups import Flags, Members, loops
from ufim._data.groups.evidence import NEAR, adds_up_to_one, evidence, variation, where_items_meet
from ufim._data.groups.refining import STEADY, refined, settled

_PROOF = math.log(1e7)  # the evidence that makes a group, besides that for the choice of its items
_FEW_FAILURES = 4  # of guesses in a row, after which the rest of their kind are passed over
_ITEMS_TRIED = 4096  # by such guesses together; so among few items, more of them may fail
_RUN_ROWS = 32  # enough to tell where a run of adjacent items ends
_ITEMS_PER_ROW = 4  # among more, chance cancels every item as well as a group would
_MANY_ITEMS = 64  # among more, a sample may hold a class too seldom for it to be cancelled
_PULL, _PUSH = 0.06, 0.02  # on the weights, to find the items of all groups, and of only one
_IN_DOUBT, _HALFWAY, _IN_GROUP = 0.2, 0.4, 0.8  # weights; an independent item's is about `_PULL`
_WIDEST = 2048  # items; among more, a steady sum does not repay a larger sample


def suggested_groups(
    sample: Floats, is_common: Flags, earlier: list[Members]
) -> tuple[list[Members], bool]:
    """Return the sets of items that pass the test, and whether more rows might show another.

    `earlier` has the groups that fewer rows suggested. They are the first guesses.
    """
    groups: list[Members] = []
    is_free, n_known = np.ones(len(sample), bool), -1
    while n_known < len(groups):
        n_known, incomplete, has_hint = len(groups), [], False
        for guesses in chain([] if groups else [earlier], _guesses(sample, is_free, is_common)):
            n_failures = 0
            for guess in (guess for guess in guesses if is_free[guess].all()):
                n_failures += 1
                if n_failures > max(_FEW_FAILURES, _ITEMS_TRIED // len(sample)):
                    break
                if len(guess) < is_free.sum() and not _is_promising(sample[guess]):
                    continue
                group = refined(sample, np.sort(guess), is_free)
                is_complete, cost = adds_up_to_one(sample[group]), _cost(group, len(sample))
                found = evidence(sample[group], is_complete)
                if found <= _PROOF + cost:
                    has_hint |= found > min(cost, _PROOF + cost / 4)
                elif is_complete or len(group) == is_free.sum():
                    groups.append(group)
                    is_free[group], n_failures = False, 0
                else:
                    incomplete.append((found, group))
            if np.count_nonzero(is_free) < 2:
                return settled(sample, groups), False
        # A set that adds up to less than 1 may be a piece of one that adds up to 1, so it waits.
        if incomplete and n_known == len(groups):
            groups.append(max(incomplete, key=lambda passed: passed[0])[1])
            is_free[groups[-1]] = False
    # Items whose sum is steady may be all in groups, but too many for so few rows to part them.
    is_crowded = sample.shape[1] / 2 < np.count_nonzero(is_free & is_common) <= _WIDEST
    is_steady = is_crowded and variation(sample[is_free] if groups else sample) < STEADY
    return settled(sample, groups), bool(has_hint or is_steady)


def _guesses(sample: Floats, is_free: Flags, is_common: Flags) -> Iterator[Iterable[Members]]:
    """Yield the guesses of each kind, among the items that are still free."""
    free, totals, n_rows = is_free.nonzero()[0], np.einsum("ij->i", sample), sample.shape[1]
    if totals[free].sum() < (1 + NEAR) * n_rows:
        yield [free]
    runs = loops.adjacent_sets(np.ascontiguousarray(sample[:, :: -(-n_rows // _RUN_ROWS)]), free)
    yield (free[start:stop] for _, start, stop in sorted(runs))

    # A few classes that share 1 are heavier than most tags, and many are lighter.
    heaviest = (-totals).argsort()
    items = heaviest[(is_free & is_common)[heaviest]][: _ITEMS_PER_ROW * n_rows]
    weights = loops.cancellation(sample, items, _PULL, by_held=False)
    if not sample.all():  # a group may be missing in many transactions
        weights = np.maximum(weights, loops.cancellation(sample, items, _PULL, by_held=True))
    if len(pool := items[weights > _IN_DOUBT]):
        firsts = (item for item in items[weights > _IN_GROUP] if is_free[item])
        yield (_opposed_to(item, pool, sample) for item in firsts)
        yield [loops.first_fit(sample, items[(-weights).argsort()], 0, NEAR / 2)]
    if len(free) > _MANY_ITEMS:
        yield [loops.first_fit(sample, heaviest[is_free[heaviest]][::-1], 0, NEAR / 2)]


def _opposed_to(item: int, pool: Members, sample: Floats) -> Members:
    """Return an item with those of the pool that cancel its variation, where it is present."""
    may_pair = (sample[pool] + sample[item]).max(axis=1) < 1 + NEAR / 2
    pool = np.append(item, pool[may_pair & (pool != item)])
    block = sample[pool].compress(sample[item] > 0, axis=1)
    # The push keeps out strangers. Over a whole group, it must not outweigh the one item.
    push = min(_PUSH, _HALFWAY / len(pool))
    return pool[loops.cancellation(block, np.arange(len(pool)), -push, by_held=False) > _HALFWAY]


def _is_promising(block: Floats) -> bool:
    """Return whether a guess makes a good part of 1, and is steadier than choosing it explains."""
    met = where_items_meet(block)
    if not met.sum() > NEAR * met.shape[1] > 1:
        return False
    ratio = min(variation(met), 1)
    # The second is Chernoff's bound on a chi-square.
    return ratio < STEADY or met.shape[1] * (ratio - 1 - math.log(ratio)) / 2 > len(block)


def _cost(group: Members, n_items: int) -> float:
    """Return the logarithm of the number of sets like this, one of which might pass by chance."""
    n_ends = 2 + 2 * int((np.diff(group) > 1).sum())  # of its runs of adjacent items
    return math.log(math.comb(n_items, min(len(group), n_items - len(group), n_ends)))
