"""Find closed or maximal itemsets the paper's way: list the frequent ones, and drop those beaten.

An itemset is *beaten* by a superset of one more item that has the same support or, if maximal sets
are wanted, that is frequent at all. Where a fair share of the frequent sets are unbeaten, sifting
them is about twice as fast as the direct search, which looks at the data for each one. Where few
are, sifting could go on for ever. So it counts the survivors now and then, and if they are too few
it gives way to the direct search. It does so too if, under `max_len`, the sets that are one item
too long far outnumber the others.
"""

import time
from collections.abc import Iterator

from ufim._search import tuning
from ufim._search.depth_first import DepthFirst
from ufim._search.levels import Batch, Level, by_length, unbeaten
from ufim._search.query import Query
from ufim._search.roots import ItemTotals


def sifted(totals: ItemTotals, query: Query, size: int) -> Iterator[Batch]:
    """Yield the query's answer. If sifting succeeds, all of it comes in the last batch."""
    wider = query._replace(target="frequent", max_len=query.max_len + 1)
    search, started = DepthFirst(totals, wider, "all"), time.perf_counter()
    held: list[Level] = []
    n_held = n_bytes = n_survivors = 0
    next_look = tuning.FIRST_LOOK
    while n_bytes <= tuning.MOST_SIFTED_BYTES:
        room = (tuning.MOST_SIFTED_BYTES - n_bytes) * (n_held + 1) // (n_bytes + 1) + 1
        batch = search.next_batch(min(next_look - n_held, room, size))
        held += batch.levels
        n_held, n_bytes = n_held + batch.n_itemsets, n_bytes + batch.n_bytes
        if search.finished:
            yield Batch(survivors(held, query), fraction=1.0)
            return
        if n_held >= next_look:
            n_wanted = sum(len(level.rows) for level in held if level.length <= query.max_len)
            if n_held > tuning.MOST_HELD_PER_WANTED * n_wanted:
                break
            n_survivors = Batch(survivors(held, query)).n_itemsets
            share_done = max(batch.fraction or 0, tuning.SHARE_SIFTED_ON_TRIAL)
            may_fit = n_bytes <= share_done * tuning.MOST_SIFTED_BYTES
            if not _are_enough(n_survivors, n_wanted, query, may_fit and n_wanted < n_held):
                break
            next_look = tuning.GROWTH_BETWEEN_LOOKS * n_held
        # Under a high min_len the search may wander among short itemsets, and report none.
        seconds_allowed = tuning.SECONDS_PER_SIFTED_ITEMSET * (n_held + tuning.FIRST_LOOK)
        if query.min_len > 2 and time.perf_counter() - started > seconds_allowed:
            break
        yield Batch([], fraction=batch.fraction, n_pending=n_survivors)
    del search, held, batch
    yield from DepthFirst(totals, query, "all").batches(size)


def _are_enough(n_survivors: int, n_wanted: int, query: Query, may_wait: bool) -> bool:
    """Say whether so many survivors, among the sets of a wanted length, make it worth going on.

    `may_wait` says that `max_len` has been reached, and that at the rate so far all the frequent
    sets would fit in memory.
    """
    if query.target == "closed":
        return n_survivors >= tuning.LEAST_CLOSED_SHARE * n_wanted
    # The search starts among the commonest items, where few sets are maximal, so it is given time.
    # Under max_len there may be none at all among those, and yet many among the rarer ones.
    if may_wait:
        return True
    share = min(n_wanted / tuning.HELD_WHEN_ALL_MUST_BE_MAXIMAL, tuning.MAXIMAL_SHARE_TO_GO_ON)
    return n_survivors >= share * n_wanted


def survivors(held: list[Level], query: Query) -> list[Level]:
    """Return the wanted itemsets that none of the held beats. It joins `held` in place."""
    held[:] = by_length(held)
    above = {level.length - 1: level for level in held}
    wanted = [level for level in held if level.length <= query.max_len]
    return [unbeaten(query, x, above.get(x.length, Level.empty(0))) for x in wanted]
