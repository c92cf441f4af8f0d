"""Make groups of the seeds in a sample. Each is refined before its test, so it may be rough."""

from __future__ import annotations

import math
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats
from ufim._data.groups.evidence import NEAR, TINY, adds_up_to_one, evidence, fits, variation
from ufim._data.groups.loops import first_fit
from ufim._data.groups.rounding import SOFTMAX_ERROR, rounding_of
from ufim._data.groups.seeds import STEADY, WIDEST, Members, is_promising, seeds_in

_PROOF = math.log(1e7)  # the evidence that makes a group, besides that for the choice of its items
_DOUBT = math.log(100)  # the odds that put an item into a group; twice this puts one out
_MOST_FAILURES = 4  # of seeds in a row, after which the rest of their kind are passed over
_LONE_CLASS = 0.95  # a lower value that is alone is a stranger, where the group is missing
_MOST_ROUNDS = 6  # of refining; a good seed settles in two or three


def suggested_groups(sample: Floats, earlier: list[Members]) -> tuple[list[Members], bool]:
    """Return the sets of items that pass the test, and whether more rows might show another.

    `earlier` has the groups that fewer rows suggested. They are the first seeds.
    """
    groups: list[Members] = []
    is_free, has_hint, n_known = np.ones(len(sample), bool), False, -1
    while n_known < len(groups) and len(free := is_free.nonzero()[0]) > 1:
        n_known, rest, partial = len(groups), sample[free] if groups else sample, []
        has_hint = rest.shape[1] / 2 < len(rest) <= WIDEST and variation(rest) < STEADY
        for seeds in chain([] if groups else [earlier], seeds_in(rest)):
            n_failures = 0
            for seed in (free[seed] for seed in seeds if is_free[free[seed]].all()):
                n_failures += 1
                if n_failures > _MOST_FAILURES:
                    break
                if len(seed) < len(rest) and not is_promising(sample[seed]):
                    continue
                group = _refined(sample, np.sort(seed), is_free)
                is_complete, cost = adds_up_to_one(sample[group]), _cost(group, len(sample))
                found = evidence(sample[group], is_complete) if fits(sample[group]) else 0
                if found <= _PROOF + cost:
                    has_hint |= found > min(cost, _DOUBT + cost / 4)
                elif is_complete or len(group) == is_free.sum():
                    groups.append(group)
                    is_free[group], n_failures = False, 0
                else:
                    partial.append((found, group))
            if np.count_nonzero(is_free) < 2:
                return _settled(sample, groups), False
        # A set that adds up to less than 1 may be a piece of one that adds up to 1, so it waits.
        if partial and n_known == len(groups):
            groups.append(max(partial, key=lambda passed: passed[0])[1])
            is_free[groups[-1]] = False
    return _settled(sample, groups), has_hint


def _cost(group: Members, n_items: int) -> float:
    """Return the logarithm of the number of sets like this, one of which might pass by chance."""
    n_ends = 2 + 2 * int((np.diff(group) > 1).sum())  # of its runs of adjacent items
    return math.log(math.comb(n_items, min(len(group), n_items - len(group), n_ends)))


def _refined(sample: Floats, group: Members, is_free: NDArray[np.bool_]) -> Members:
    """Rank the items by how they oppose the rest of the set, take those that fit, and repeat."""
    for _ in range(_MOST_ROUNDS):
        block, is_member = sample[group], np.bincount(group, minlength=len(sample)) > 0
        sums, meets = block.sum(axis=0), (block > 0).sum(axis=0) > 1
        if _is_exact(block) or not meets.any():
            break
        met = sample if meets.all() else sample.compress(meets, axis=1)
        lack = sums[meets].mean() - sums[meets]
        scatter = np.abs(np.einsum("ij,ij->i", met, met) - met.sum(axis=1) ** 2 / len(lack))
        # Each item is set against the sum of the set's other items.
        pull = np.einsum("ij,j", met, lack) + is_member * scatter
        of_others = np.abs(lack @ lack + is_member * (2 * pull - scatter))
        opposition = pull / (np.sqrt(scatter * of_others / len(lack)) + TINY)  # standard errors
        if adds_up_to_one(block):
            is_wanted = _odds(sample, group) > np.where(is_member, -2 * _DOUBT, _DOUBT)
        else:  # small scores fit wherever there is room, so they must show that they belong
            is_wanted = is_member | (fits(block) & ((opposition > 2) | (met.max(axis=1) > NEAR)))
            if variation(block) < STEADY:  # an independent item then stands out, however small
                is_wanted &= pull - scatter / 2 > -_DOUBT * lack.var()
        order = np.argsort(-opposition)
        limits = 1 + rounding_of(block).allows(np.arange(len(order) + 1))
        taken = np.sort(first_fit(sample, order[(is_wanted & is_free)[order]], limits))
        if len(taken) < 2 or np.array_equal(taken, group):
            break
        group = taken
    return group


def _settled(sample: Floats, groups: list[Members]) -> list[Members]:
    """Give each item to the likeliest of the groups that add up to 1 within their rounding.

    A rare class fits within the rounding of any of them, and so does a rare tag.
    """
    is_rounded = [not _is_exact(sample[g]) and adds_up_to_one(sample[g]) for g in groups]
    if not any(is_rounded):
        return groups
    rounded, others = (list(compress(groups, np.equal(is_rounded, kind))) for kind in (True, False))
    is_member = np.bincount(np.concatenate(rounded), minlength=len(sample)) > 0
    for _ in range(2):  # one move can change what is best for another item
        odds = np.array([_odds(sample, group) for group in rounded])
        odds[:, list(chain(*others))] = -np.inf
        # The more items are plainly in none of them, the likelier a doubtful one is not either.
        n_outside = np.count_nonzero(odds.max(axis=0)[~is_member] < -_DOUBT)
        least = (math.log(n_outside) if n_outside else -_DOUBT) - 2 * _DOUBT * is_member
        owners = np.where(odds.max(axis=0) > least, odds.argmax(axis=0), -1)
        rounded = [np.flatnonzero(owners == number) for number in range(len(rounded))]
    return rounded + others if all(fits(sample[group]) for group in rounded) else groups


def _odds(sample: Floats, group: Members) -> Floats:
    """Return the logarithm of the odds that each item belongs to a group that adds up to 1."""
    sums = sample[group].sum(axis=0)
    lack = ((sums > _LONE_CLASS) | ((sample[group] > 0).sum(axis=0) > 1)) - sums
    # The variance of the rounding, told from the mean error so that a stray row counts for little.
    variance = math.pi / 2 * np.minimum(np.abs(lack), NEAR / 2).mean() ** 2 + TINY
    squares = np.einsum("ij,ij->i", sample, sample)
    squares[group] *= -1
    return np.asarray((np.einsum("ij,j", sample, lack) - squares / 2) / variance)


def _is_exact(block: Floats) -> bool:
    return bool(np.abs(block.sum(axis=0) - 1).max() < SOFTMAX_ERROR)
