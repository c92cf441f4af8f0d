"""Put into a rough group the items that belong to it, and put out those that do not."""

import math
from itertools import chain, compress

import numpy as np

from ufim._base.ragged import Floats
from ufim._data.groups import Flags, Members, loops
from ufim._data.groups.evidence import NEAR, TINY, adds_up_to_one, fits, variation
from ufim._data.groups.rounding import SOFTMAX_ERROR, rounding_of

DOUBT = math.log(100)  # the odds that put an item into a group; twice this puts one out
STEADY = 1 / 16  # the `variation` of a sum that is all but constant
_LONE_CLASS = 0.95  # a lower value that is alone is a stranger, where the group is missing
_MOST_ROUNDS = 6  # a good guess settles in two or three


def refined(sample: Floats, group: Members, is_free: Flags) -> Members:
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
        of_others = np.abs(np.square(lack).sum() + is_member * (2 * pull - scatter))
        opposition = pull / (np.sqrt(scatter * of_others / len(lack)) + TINY)  # standard errors
        if adds_up_to_one(block):
            is_wanted = _odds(sample, group) > np.where(is_member, -2 * DOUBT, DOUBT)
        else:  # small scores fit wherever there is room, so they must show that they belong
            is_wanted = is_member | (fits(block) & ((opposition > 2) | (met.max(axis=1) > NEAR)))
            if variation(block) < STEADY:  # an independent item then stands out, however small
                is_wanted &= pull - scatter / 2 > -DOUBT * lack.var()
        order = np.argsort(-opposition)
        taken = loops.first_fit(sample, order[(is_wanted & is_free)[order]], *rounding_of(block))
        if len(taken) < 2 or np.array_equal(taken, group):
            break
        group = taken
    return group


def settled(sample: Floats, groups: list[Members]) -> list[Members]:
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
        n_outside = np.count_nonzero(odds.max(axis=0)[~is_member] < -DOUBT)
        least = (math.log(n_outside) if n_outside else -DOUBT) - 2 * DOUBT * is_member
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
