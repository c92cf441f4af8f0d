"""Make groups of the seeds in a sample: a matrix with a column for each item.

A seed sheds columns until it fits under 1, takes in the others that fit, and is then put to the
test of `evidence.py`. So a seed need only be roughly right.
"""

from __future__ import annotations

import math
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats
from ufim._data.groups import seeds
from ufim._data.groups.evidence import adds_up_to_one, evidence, fits, of_each_column
from ufim._data.groups.rounding import SOFTMAX_ERROR, rounding_of_sums
from ufim._data.groups.seeds import Members

_PROOF = math.log(1e7)  # the evidence that makes a group, besides that for the choice of its items
_HINT = math.log(1e3)  # the evidence that makes a larger sample worth while
_MOST_FAILURES = 3  # of seeds in a row, after which the rest of their kind are passed over
_DOUBT = 3  # standard errors by which a column may take a group further from 1
_TELLING_ROWS = 30  # an item that so many rows hold can be asked for evidence of its own


def suggested_groups(sample: Floats, earlier: list[Members]) -> tuple[list[Members], bool]:
    """Return the sets of columns that pass the test, and whether more rows might show another.

    `earlier` has the groups that fewer rows suggested. They are the first seeds.
    """
    groups: list[Members] = []
    is_free, has_hint, n_known = np.ones(sample.shape[1], bool), False, -1
    if len(is_free) <= seeds.MOST_PAIRED_ITEMS:
        is_free &= seeds.never_both_high(sample).any(axis=0)
    while n_known < len(groups) and np.count_nonzero(is_free) > 1:
        n_known, partial = len(groups), []
        lacks_rows = len(sample) < np.count_nonzero(is_free) + seeds.SPARE_ROWS
        has_hint = bool(lacks_rows) and seeds.is_steady(sample[:, is_free])
        for of_one_kind in chain([earlier], seeds.seeds_in(sample, is_free)):
            n_failures = 0
            for seed in of_one_kind:
                if n_failures == _MOST_FAILURES or len(seed) < 2 or not is_free[seed].all():
                    continue
                group, found, cost = _tested(sample, _completed(sample, seed, is_free))
                if found <= _PROOF + cost:
                    # If all the columns fit, none was chosen, and even slight evidence is a hint.
                    has_hint |= found > (_HINT + cost / 4 if cost else 0.1)
                    n_failures += 1
                elif len(group) == is_free.sum() or adds_up_to_one(sample[:, group]):
                    groups.append(group)
                    is_free[group], n_failures = False, 0
                else:
                    partial.append((found, group))
                    n_failures += 1
            if np.count_nonzero(is_free) < 2:
                return _settled(sample, groups), False
        # A set that adds up to less than 1 may be a piece of one that adds up to 1, so it waits.
        if partial and n_known == len(groups):
            groups.append(max(partial, key=lambda passed: passed[0])[1])
            is_free[groups[-1]] = False
    return _settled(sample, groups), has_hint


def _completed(sample: Floats, seed: Members, is_free: NDArray[np.bool_]) -> Members:
    """Return a set of free columns that fits, and has as much of the seed as it can."""
    shed = _shed(sample, seed)
    group = _grown(sample, shed, is_free)
    block = sample[:, group]
    if len(shed) == len(seed) or block.sum(axis=1).mean() < 0.7 or adds_up_to_one(block):
        return group
    # A rare stranger may have taken the room of a column that was shed. Start again without it.
    again = _grown(sample, group[(block > 0).mean(axis=0) > 0.25], is_free)
    return again if len(again) > 1 and adds_up_to_one(sample[:, again]) else group


def _shed(sample: Floats, columns: Members) -> Members:
    """Drop the columns that are most to blame where the sum exceeds 1, until the rest fit."""
    values = sample.T[columns]
    while True:
        excess = np.maximum(values.sum(axis=0) - 1, 0)
        if excess.max() > seeds.MOST_ROUNDED_SUM - 1:  # the heaviest go first
            blame = values @ excess
        elif not fits(values.T):  # small scores may be all that is wrong, so go by correlation
            blame = values @ (excess - excess.mean()) / (values.std(axis=1) + SOFTMAX_ERROR)
        else:
            return columns
        kept = np.argsort(blame)[: len(columns) * 3 // 4]
        columns, values = columns[kept], values[kept]


def _grown(sample: Floats, group: Members, is_free: NDArray[np.bool_]) -> Members:
    """Add the free columns that fit, first those that are highest where the sum is lowest."""
    is_other = is_free.copy()
    is_other[group] = False
    others, step = is_other.nonzero()[0], len(is_free)
    while len(others):
        block, values = sample[:, group], sample.T[others]
        sums = block.sum(axis=1)
        if np.abs(sums - 1).max() < SOFTMAX_ERROR and values.max(axis=1).min() > SOFTMAX_ERROR:
            break  # there is no room at all
        room = 1 - sums + rounding_of_sums(block, (block > 0).sum(axis=1) + 1)
        may_join = (values <= room).all(axis=1)
        if adds_up_to_one(block):  # the room is only rounding, which a column should help explain
            may_join &= _gains(values.T, block, False) > -_DOUBT
        values = values[may_join]
        overlap = values @ (sums - sums.mean()) / (np.linalg.norm(values, axis=1) + SOFTMAX_ERROR)
        others, step = others[may_join][np.argsort(overlap)], min(2 * step, len(values))
        while step and not fits(sample[:, np.append(group, others[:step])]):
            if step == len(others) and evidence(block, adds_up_to_one(block)) < _HINT:
                return group  # some columns of any table fit, and choosing among them is slow
            step //= 2
        group, step = np.append(group, others[:step]), max(step, 1)
        others = others[step:]  # these have joined, or else the first of them cannot
    return group


def _tested(sample: Floats, group: Members) -> tuple[Members, float, float]:
    """Return the group less its idle columns, its evidence, and what its choice takes off that.

    The more sets could have been chosen, the likelier it is that one of them fits by chance.
    """
    block, n = sample[:, group], sample.shape[1]
    if adds_up_to_one(block):
        return group, evidence(block, True), 2 * math.log(n - len(group) + 1)
    found = evidence(block, False)
    if found > _HINT:
        # Small scores fit wherever there is room. They are left out unless, together, they matter.
        sums = block.sum(axis=1, keepdims=True)
        is_idle = of_each_column(block, sums - block) < _HINT
        is_idle &= (block > 0).sum(axis=0) >= _TELLING_ROWS
        idle = block[:, is_idle].sum(axis=1, keepdims=True)
        if is_idle.any() and of_each_column(idle, sums - idle)[0] < _HINT:
            without = evidence(block[:, ~is_idle], False)
            if 2 * without > found:
                group, found = group[~is_idle], without
    n_choices = math.lgamma(n + 1) - math.lgamma(len(group) + 1) - math.lgamma(n - len(group) + 1)
    return group, found, n_choices


def _settled(sample: Floats, groups: list[Members]) -> list[Members]:
    """Give each column of the groups that add up to 1 to the one that it brings nearest to 1.

    A rare class fits within the rounding of any group, and so does a small independent score.
    """
    if all(np.abs(sample[:, group].sum(axis=1) - 1).max() < SOFTMAX_ERROR for group in groups):
        return groups
    is_complete = [adds_up_to_one(sample[:, group]) for group in groups]
    complete = list(compress(groups, is_complete))
    if not complete:
        return groups
    # A rare column has the benefit of the doubt, unless the table has rare tags like it.
    is_rare_tag = np.delete((sample > 0).sum(axis=0) < seeds.SPARE_ROWS, np.concatenate(groups))
    least = 1 if is_rare_tag.sum() > 2 else -_DOUBT
    columns = np.concatenate(complete)
    values = sample[:, columns]
    for _ in range(2):  # one move can change what is best for another column
        gains = np.array([_gains(values, sample[:, g], np.isin(columns, g)) for g in complete])
        owner = np.where(gains.max(axis=0) > least, gains.argmax(axis=0), -1)
        complete = [columns[owner == number] for number in range(len(complete))]
    if not all(fits(sample[:, group]) for group in complete):
        return groups
    return complete + list(compress(groups, np.logical_not(is_complete)))


def _gains(values: Floats, block: Floats, is_member: NDArray[np.bool_] | bool) -> Floats:
    """Return by how many standard errors each column of `values` brings a group nearer to 1."""
    sums = block.sum(axis=1)
    # A lone value well under 1 is a stranger in a row that lacks the group.
    lack = ((sums > 0.95) | ((block > 0).sum(axis=1) > 1)) - sums
    error = 1.25 * np.minimum(np.abs(lack), 0.05).mean() + SOFTMAX_ERROR / 100
    sizes = np.linalg.norm(values, axis=0) + 1e-300
    return np.asarray((lack @ values / sizes + np.where(is_member, sizes, -sizes) / 2) / error)
