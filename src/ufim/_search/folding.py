"""Finish a level-wise run as a tree, where whole levels would be far larger than the answer.

This is the depth-first search's tree with its shortcuts (docs/method.md), but it is visited many
nodes at a time, so that a backend may read its data once for all of them.

A node is an itemset with its frequent extensions by one item. Each extension has a role:

    tail      the node's descendants may add it
    witness   they may not, but it can show that they are not closed, or not maximal
    folded    it was in the tail, and is *perfect*: certain wherever the itemset is possible

A folded item changes no probability, so it needs no branch. A perfect witness rules out a whole
branch. And if a node with all its tail keeps its support, or stays frequent, then only that one
set below it can be closed, or maximal: trying this is *looking ahead*.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.itemset_table import ItemsetTable
from ufim._base.ragged import NO_CODES, Codes, expand, offsets_of, runs_of
from ufim._base.tolerances import SCREENING_SLACK
from ufim._search import levels, tuning
from ufim._search.levels import MEAN, SUPPORT, VARIANCE, Batch, Level, StatsRows
from ufim._search.query import COUNTLESS, Query
from ufim._search.reporter import Reporter

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

_FOLDED, _TAIL, _WITNESS = np.arange(3, dtype=np.int8)


def n_skipped(query: Query, level: Level, above: Level) -> float:
    """Estimate how many longer itemsets the tree's shortcuts would skip, from two levels.

    An extension is *cheap* if it loses next to nothing. An itemset with n cheap extensions
    probably has 2^n supersets that the tree need not visit.
    """
    column, criterion = MEAN if query.target == "frequent" else SUPPORT, query.criterion
    cheap = level.stats[:, column] * (1 - SCREENING_SLACK)
    if query.target == "maximal":
        cheap *= (criterion.min_count / cheap) ** (1 / tuning.CHEAP_STEPS)
    prefixes = ItemsetTable(level.rows).find_rows(above.rows, without=level.length)
    n_cheap = np.bincount(prefixes[above.stats[:, column] >= cheap[prefixes]])
    return float((np.exp2(np.minimum(n_cheap, 64)) - 1).sum())


class _Extensions(NamedTuple):
    """The frequent extensions of some nodes, sorted by node."""

    node: Positions
    item: Codes
    role: NDArray[np.int8]
    stats: StatsRows  # of the node's itemset with the item; of no meaning once that is folded

    def select(self, chosen: NDArray[Any]) -> "_Extensions":
        return _Extensions(*(field[chosen] for field in self))

    def per_node(self, chosen: Mask, n_nodes: int) -> Positions:
        return np.bincount(self.node[chosen], minlength=n_nodes)


Step = tuple[Level, _Extensions]  # nodes without their folded items, which change no probability


class Folding:
    """Finds what the query wants of a whole level and of all its supersets, for a reporter.

    `judge` and `are_perfect` are as in `LevelBackend`. The itemsets are yielded at about `size`.
    """

    def __init__(
        self,
        query: Query,
        judge: Callable[[Codes], StatsRows],
        are_perfect: Callable[[Codes], Mask],
        stores: bool,
        size: int,
    ) -> None:
        self._query, self._judge, self._are_perfect = query, judge, are_perfect
        self._reporter = Reporter(query, stores)
        self._size = size if stores else COUNTLESS

    def narrow(self, query: Query) -> None:
        self._query = query
        self._reporter.narrow(query)

    def batches(self, level: Level) -> Iterator[Batch]:
        """Yield the answer. The level's rows must all list their items in one order."""
        to_do = [self._children(*_as_extensions(level, self._query.target != "frequent"))]
        while to_do:
            if (step := next(to_do[-1], None)) is None:
                to_do.pop()
                continue
            nodes, extensions = step
            extensions = extensions.select(levels.within_limits(self._query, 0, extensions.stats))
            is_open = self._fold(nodes, extensions)
            is_folded = extensions.role == _FOLDED
            beating = ~is_folded & self._beats(extensions.stats, nodes.stats[extensions.node])
            is_wanted = is_open & (extensions.per_node(beating, len(is_open)) == 0)
            yield from self._report(nodes, is_wanted, extensions.select(is_folded))
            is_open &= self._may_grow(nodes, extensions)
            yield from self._look_ahead(nodes, extensions, is_open)
            yield levels.batch_from([self._reporter])
            to_do.append(self._children(nodes.rows, extensions.select(is_open[extensions.node])))

    def _beats(self, supersets: StatsRows, subsets: StatsRows) -> Mask:
        if self._query.target == "frequent":
            return np.zeros(len(supersets), bool)
        return levels.beats(self._query, supersets[:, SUPPORT], subsets[:, SUPPORT])

    def _fold(self, nodes: Level, extensions: _Extensions) -> Mask:
        """Fold the tails' perfect extensions; return which nodes have no perfect witness."""
        node, item, role, stats = extensions
        before = nodes.stats[node]
        is_perfect = (role != _FOLDED) & (stats[:, MEAN] >= before[:, MEAN] * (1 - SCREENING_SLACK))
        is_perfect &= self._query.constraints.are_unrivalled(item, within=node)
        # Means without any variance are whole numbers, and exact. Others only raise a suspicion.
        is_whole = (before[:, VARIANCE] == 0) & (stats[:, VARIANCE] == 0)
        is_perfect &= ~is_whole | (stats[:, MEAN] == before[:, MEAN])
        unsure = np.flatnonzero(is_perfect & ~is_whole)
        if len(unsure):
            rows = np.column_stack([nodes.rows[node[unsure]], item[unsure]])
            is_perfect[unsure] = self._are_perfect(rows)
        role[is_perfect & (role == _TAIL)] = _FOLDED
        return extensions.per_node(is_perfect & (role == _WITNESS), len(nodes.rows)) == 0

    def _may_grow(self, nodes: Level, extensions: _Extensions) -> Mask:
        """Say which nodes have a tail, and room within the limits for one of its items."""
        query, n_nodes = self._query, len(nodes.rows)
        lengths = np.full(n_nodes, nodes.length + 1)
        if query.target != "frequent":  # whose folded items are not optional
            lengths += extensions.per_node(extensions.role == _FOLDED, n_nodes)
        has_tail = extensions.per_node(extensions.role == _TAIL, n_nodes) > 0
        return has_tail & levels.within_limits(query, lengths, nodes.stats)

    def _report(self, nodes: Level, chosen: Mask, folded: _Extensions) -> Iterator[Batch]:
        """Report the chosen nodes. Their folded items are optional only in frequent sets."""
        n_folded = np.bincount(folded.node, minlength=len(chosen))
        if self._query.target == "frequent":
            yield from self._report_families(nodes, n_folded, folded.item)
            return
        for n in np.unique(n_folded[chosen]):
            alike = chosen & (n_folded == n)
            rows, stats = nodes.select(alike)
            more = folded.item[alike[folded.node]].reshape(len(rows), n)
            whole = Level(np.hstack([rows, more]), stats)
            yield from self._report_families(whole, np.zeros(len(rows), np.intp), NO_CODES)

    def _report_families(self, level: Level, n_folded: Positions, folded: Codes) -> Iterator[Batch]:
        reporter, row = self._reporter, 0
        families = *level.ascending(), offsets_of(n_folded), folded
        while row < len(level.rows) or reporter.depth:
            row = reporter.report_each(*families, row, self._size)
            if reporter.n_held >= self._size:
                yield levels.batch_from([reporter])

    def _look_ahead(self, nodes: Level, extensions: _Extensions, is_open: Mask) -> Iterator[Batch]:
        """End each node that its whole tail beats, and report that set if no witness beats it."""
        query = self._query
        # Only under an anti-monotone measure does the whole tail vouch for the sets between.
        if query.target == "frequent" or not query.criterion.measure.is_antimonotone:
            return
        tails = extensions.select(extensions.role == _TAIL)
        hopeful = is_open & self._tail_may_beat(nodes, tails)
        whole = nodes._replace(stats=nodes.stats.copy())
        whole.stats[hopeful] = self._with_tails(nodes.rows[hopeful], np.flatnonzero(hopeful), tails)
        is_wanted = hopeful & self._beats(whole.stats, nodes.stats)
        is_open &= ~is_wanted

        witnesses = extensions.select(extensions.role == _WITNESS)
        witnesses = witnesses.select(self._beats(witnesses.stats, whole.stats[witnesses.node]))
        witnesses = witnesses.select(np.lexsort([-witnesses.stats[:, MEAN], witnesses.node]))
        is_likeliest = np.diff(witnesses.node, prepend=-1) > 0
        for turn in (is_likeliest, ~is_likeliest):  # one witness is enough
            node, item, *_ = witnesses.select(turn & is_wanted[witnesses.node])
            stats = self._with_tails(np.column_stack([nodes.rows[node], item]), node, tails)
            is_wanted[node[self._beats(stats, whole.stats[node])]] = False
        yield from self._report(whole, is_wanted, extensions.select(extensions.role != _WITNESS))

    def _tail_may_beat(self, nodes: Level, tails: _Extensions) -> Mask:
        """Guess which nodes are worth looking ahead from. A tail that holds rivals never is."""
        n_nodes, before = len(nodes.rows), nodes.stats[tails.node]
        is_good = self._beats(tails.stats, before)
        is_good &= self._query.constraints.are_unrivalled(tails.item, within=tails.node)
        n_tail = np.bincount(tails.node, minlength=n_nodes)
        kept = np.bincount(tails.node, np.log(tails.stats[:, MEAN] / before[:, MEAN]), n_nodes)
        mean_if_independent = nodes.stats[:, MEAN] * np.exp(kept)
        return (
            (n_tail >= tuning.SHORTEST_TAIL_TO_LOOK_AHEAD)
            & (tails.per_node(is_good, n_nodes) == n_tail)
            & (2 * mean_if_independent >= self._query.criterion.mean_floor)
        )

    def _with_tails(self, heads: Codes, nodes: Positions, tails: _Extensions) -> StatsRows:
        """Judge each head with its node's whole tail. It gets 0 if its last item has a rival."""
        starts, stops = np.searchsorted(tails.node, [nodes, nodes + 1])
        width, found = (stops - starts).max(initial=0), np.zeros((len(nodes), levels.N_STATS))
        for part in runs_of(np.full(len(nodes), heads.shape[1] + width), tuning.CELLS_PER_STEP):
            places = starts[part, np.newaxis] + np.arange(width)
            added, is_padding = tails.item.take(places, mode="clip"), places >= stops[part, None]
            is_allowed = self._query.constraints.may_meet(heads[part, -1:], added) | is_padding
            found[part] = self._judge(np.hstack([heads[part], np.where(is_padding, -1, added)]))
            found[part] *= is_allowed.all(axis=1, keepdims=True)
        return found

    def _children(self, parents: Codes, extensions: _Extensions) -> Iterator[Step]:
        """Yield, some at a time, a child for each item of a tail, with its extensions judged.

        The child's tail is the commoner items of its parent's, and the rarer become witnesses.
        Under top-k, items of equal support stand in their own order, as the ties will.
        """
        ranks = -extensions.stats[:, SUPPORT if self._query.most_per_family else MEAN]
        order = np.lexsort((extensions.item, ranks, extensions.role, extensions.node))
        node, item, role, stats = extensions.select(order)
        bounds = offsets_of(np.bincount(node))
        pivots = np.flatnonzero(role == _TAIL)
        # The child of an extension inherits those from its start to its stop.
        starts = bounds[node]
        stops = np.arange(len(node)) if self._query.target == "frequent" else bounds[node + 1]
        n_cells = (1 + stops - starts)[pivots] * (parents.shape[1] + 2)
        for part in runs_of(n_cells, tuning.CELLS_PER_STEP):
            own = pivots[part].astype(np.int64)
            children = Level(np.column_stack([parents[node[own]], item[own]]), stats[own])
            is_kept = ~self._reporter.have_no_use(*children.ascending(), item, starts[own], own)
            own, children = own[is_kept], children.select(is_kept)
            child = np.repeat(np.arange(len(own)), (stops - starts)[own])
            other = expand(starts[own], (stops - starts)[own])[1]
            kept = self._query.constraints.may_meet(item[own[child]], item[other])
            child, other = child[kept], other[kept]
            roles = np.where(other > own[child], _WITNESS, role[other])
            inherited = _Extensions(child, item[other], roles, children.stats[child])
            new = np.flatnonzero(roles != _FOLDED)
            rows = np.column_stack([children.rows[child[new]], inherited.item[new]])
            inherited.stats[new] = self._judge(rows)
            yield children, inherited


def _as_extensions(level: Level, witnesses_too: bool) -> tuple[Codes, _Extensions]:
    """Return the level as nodes: its distinct prefixes, with their last items as the tails."""
    prefixes, node = levels.distinct_rows(level.rows[:, :-1].copy(), int(level.rows.max()) + 1)
    found = [_Extensions(node, level.rows[:, -1], np.full(len(node), _TAIL), level.stats)]
    for column in range(level.length - 1 if witnesses_too else 0):
        node = ItemsetTable(prefixes).find_rows(level.rows, without=column).astype(np.int64)
        roles = np.full(len(node), _WITNESS)
        found.append(_Extensions(node, level.rows[:, column], roles, level.stats).select(node >= 0))
    return prefixes, _Extensions(*map(np.concatenate, zip(*found, strict=True)))
