"""Closed and maximal itemsets, where whole levels would be far larger than the answer.

This is the depth-first search's tree with its shortcuts (docs/method.md), visited many nodes at a
time, so that a backend may read its data once for all of them. A node is an itemset with its
frequent extensions: its descendants add those of its *tail*, and the others are *witnesses*.

- A perfect extension in the tail is folded in. A perfect witness rules out the whole branch.
- If a node with all its tail keeps its support, or stays frequent, only that set can be wanted.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, expand, offsets_of, runs_of
from ufim._base.tolerances import SCREENING_SLACK
from ufim._search.levels import MEAN, N_STATS, SUPPORT, VARIANCE, Batch, Level, Stats, batch_of
from ufim._search.query import Query

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

_TAIL, _WITNESS, _FOLDED = np.arange(3, dtype=np.int8)

# Only speed depends on these.
_CELLS_PER_STEP = 1 << 21  # of the rows that are judged together
_WORK_PER_CELL = 5000  # rough cycles, apart from those for its transactions
_SHORTEST_TAIL_TO_LOOK_AHEAD = 3
_WASTE_WORTH_FOLDING = 16  # unwanted itemsets ahead, for each one that is held
_CHEAP_STEPS = 8  # an extension is cheap if so many like it would leave an itemset frequent


def within_limits(query: Query, lengths: Any, stats: Stats) -> Mask:
    """Whether itemsets are frequent and short enough. Top-k tightens both as the search goes."""
    criterion, support = query.criterion, stats[:, SUPPORT]
    is_above = criterion.least_tie(support) > criterion.min_count
    most = np.where(is_above, query.max_len, min(query.max_len, query.max_len_at_threshold))
    return (support >= criterion.least_support) & (lengths <= most)


def beats(query: Query, supersets: NDArray[np.float64], subsets: NDArray[np.float64]) -> Mask:
    """Given both supports: whether each superset shows that its subset is not wanted."""
    criterion = query.criterion
    if query.target == "maximal":
        return supersets >= criterion.least_support
    return (supersets >= criterion.least_tie(subsets)) & (subsets >= criterion.least_tie(supersets))


def worth_folding(query: Query, length: int, level: Level, above: Level, subsets: Codes) -> bool:
    """Whether the levels ahead are likely to be large, and full of unwanted itemsets.

    The normal approximation is not monotone, which folding needs; "dp" is the paper's, as printed.
    """
    criterion = query.criterion
    if criterion.measure == "normal" or criterion.recurrence_only:
        return False
    if level.length == 0 or length + 1 >= query.max_len:
        return False
    cheap = criterion.least_tie(level.stats[:, SUPPORT])
    if query.target == "maximal":
        cheap = cheap * (criterion.min_count / cheap) ** (1 / _CHEAP_STEPS)
    n_cheap = np.zeros(len(cheap))
    for rows in subsets:
        n_cheap += np.bincount(rows[above.stats[:, SUPPORT] >= cheap[rows]], minlength=len(cheap))
    n_ahead = np.exp2(np.minimum(n_cheap, 64)).sum()  # if cheap extensions combine freely
    return bool(n_ahead > _WASTE_WORTH_FOLDING * (len(level.rows) + len(above.rows)))


class LevelRun(Protocol):
    """The level-wise run that hands over. Its rows hold ranks, and leave out `required`."""

    query: Query
    required: Codes
    ranked: Codes

    def judge(self, rows: Codes) -> tuple[Stats, NDArray[np.int64]]: ...

    def are_perfect(self, rows: Codes) -> Mask: ...

    def report(self, level: Level, size: int) -> Iterator[Batch]: ...


class _Extensions(NamedTuple):
    """The frequent extensions of some nodes, sorted by node."""

    node: Positions
    item: Codes
    role: NDArray[np.int8]
    stats: Stats  # of the node's itemset with the item; of no meaning once that is folded

    def select(self, chosen: NDArray[Any]) -> _Extensions:
        return _Extensions(*(field[chosen] for field in self))

    def per_node(self, chosen: Mask, n_nodes: int) -> Positions:
        return np.bincount(self.node[chosen], minlength=n_nodes)


Step = tuple[Level, _Extensions]  # nodes without their folded items, which change no probability


class Folding:
    """The rest of a run, from a level on."""

    def __init__(self, run: LevelRun, size: int, n_transactions: int) -> None:
        self._run, self._size = run, size
        self._work_per_cell = _WORK_PER_CELL + n_transactions

    def batches(self, level: Level, above: Level, subsets: Codes) -> Iterator[Batch]:
        """`subsets[c]` has the row of `level` that each row of `above` is without its column c."""
        to_do, n_found = [_first_steps(level, above, subsets)], 0
        while to_do:
            if (step := next(to_do[-1], None)) is None:
                to_do.pop()
                continue
            nodes, extensions = step
            n_found += int(np.count_nonzero(extensions.role != _FOLDED))
            work = len(extensions.node) * (nodes.length + 1) * self._work_per_cell
            yield batch_of([], n_pending=n_found, work=work)
            extensions = extensions.select(within_limits(self._run.query, 0, extensions.stats))
            is_open = self._fold(nodes, extensions)
            is_folded = extensions.role == _FOLDED
            beating = ~is_folded & self._beats(extensions.stats, nodes.stats[extensions.node])
            is_wanted = is_open & (extensions.per_node(beating, len(is_open)) == 0)
            yield from self._report(nodes, is_wanted, extensions.select(is_folded))
            is_open &= self._may_grow(nodes, extensions)
            yield from self._look_ahead(nodes, extensions, is_open)
            to_do.append(self._children(nodes, extensions.select(is_open[extensions.node])))
        yield batch_of([])

    def _beats(self, supersets: Stats, subsets: Stats) -> Mask:
        return beats(self._run.query, supersets[:, SUPPORT], subsets[:, SUPPORT])

    def _fold(self, nodes: Level, extensions: _Extensions) -> Mask:
        """Fold the tails' perfect extensions; return which nodes have no perfect witness."""
        run, (node, item, role, stats) = self._run, extensions
        before = nodes.stats[node]
        is_perfect = (role != _FOLDED) & (stats[:, MEAN] >= before[:, MEAN] * (1 - SCREENING_SLACK))
        is_perfect &= run.query.constraints.are_unrivalled(run.ranked[item], within=node)
        # Means without any variance are whole numbers, and exact. Others only raise a suspicion.
        is_whole = (before[:, VARIANCE] == 0) & (stats[:, VARIANCE] == 0)
        is_perfect &= ~is_whole | (stats[:, MEAN] == before[:, MEAN])
        if len(unsure := np.flatnonzero(is_perfect & ~is_whole)):
            rows = np.column_stack([nodes.rows[node[unsure]], item[unsure]])
            is_perfect[unsure] = run.are_perfect(rows)
        role[is_perfect & (role == _TAIL)] = _FOLDED
        return extensions.per_node(is_perfect & (role == _WITNESS), len(nodes.rows)) == 0

    def _may_grow(self, nodes: Level, extensions: _Extensions) -> Mask:
        query, n_nodes = self._run.query, len(nodes.rows)
        n_tail = extensions.per_node(extensions.role == _TAIL, n_nodes)
        n_folded = extensions.per_node(extensions.role == _FOLDED, n_nodes)
        lengths = len(self._run.required) + nodes.length + n_folded
        is_long_enough = lengths + n_tail >= query.min_len
        return (n_tail > 0) & is_long_enough & within_limits(query, lengths + 1, nodes.stats)

    def _report(self, nodes: Level, chosen: Mask, added: _Extensions) -> Iterator[Batch]:
        n_added = np.bincount(added.node, minlength=len(chosen))
        for n in np.unique(n_added[chosen]):
            alike = chosen & (n_added == n)
            rows, stats = nodes.select(alike)
            more = added.item[alike[added.node]].reshape(len(rows), n)
            yield from self._run.report(Level(np.hstack([rows, more]), stats), self._size)

    def _look_ahead(self, nodes: Level, extensions: _Extensions, is_open: Mask) -> Iterator[Batch]:
        """Close each node that is beaten by its whole tail, and report that set if it is wanted."""
        tails = extensions.select(extensions.role == _TAIL)
        hopeful = is_open & self._tail_may_beat(nodes, tails)
        if not hopeful.any():
            return
        whole = nodes._replace(stats=nodes.stats.copy())
        whole.stats[hopeful] = self._judge_with_tail(nodes, tails, np.flatnonzero(hopeful))
        is_wanted = hopeful & self._beats(whole.stats, nodes.stats)
        is_open &= ~is_wanted

        witnesses = extensions.select(extensions.role == _WITNESS)
        witnesses = witnesses.select(self._beats(witnesses.stats, whole.stats[witnesses.node]))
        witnesses = witnesses.select(np.lexsort([-witnesses.stats[:, MEAN], witnesses.node]))
        is_likeliest = np.diff(witnesses.node, prepend=-1) > 0
        for turn in (is_likeliest, ~is_likeliest):  # one witness is enough
            node, item, *_ = witnesses.select(turn & is_wanted[witnesses.node])
            if len(node):
                stats = self._judge_with_tail(nodes, tails, node, item)
                is_wanted[node[self._beats(stats, whole.stats[node])]] = False
        yield from self._report(whole, is_wanted, extensions.select(extensions.role != _WITNESS))

    def _tail_may_beat(self, nodes: Level, tails: _Extensions) -> Mask:
        """A guess, which only has to exclude the tails that hold rivals."""
        run, n_nodes, before = self._run, len(nodes.rows), nodes.stats[tails.node]
        is_good = self._beats(tails.stats, before)
        is_good &= run.query.constraints.are_unrivalled(run.ranked[tails.item], within=tails.node)
        n_tail = np.bincount(tails.node, minlength=n_nodes)
        kept = np.bincount(tails.node, np.log(tails.stats[:, MEAN] / before[:, MEAN]), n_nodes)
        mean_if_independent = nodes.stats[:, MEAN] * np.exp(kept)
        return (
            (n_tail >= _SHORTEST_TAIL_TO_LOOK_AHEAD)
            & (tails.per_node(is_good, n_nodes) == n_tail)
            & (2 * mean_if_independent >= run.query.criterion.mean_floor)
        )

    def _judge_with_tail(
        self, nodes: Level, tails: _Extensions, chosen: Positions, items: Codes | None = None
    ) -> Stats:
        """Stats for each chosen node with all its tail, and with one of `items`."""
        run, padding = self._run, len(self._run.ranked)
        starts = np.searchsorted(tails.node, chosen)
        n_tail = np.searchsorted(tails.node, chosen, "right") - starts
        width = n_tail.max()
        found = np.zeros((len(chosen), N_STATS))
        for part in runs_of(np.full(len(chosen), nodes.length + width), _CELLS_PER_STEP):
            added = np.full((len(chosen[part]), width), padding, np.int32)
            added[np.arange(width) < n_tail[part, np.newaxis]] = tails.item[
                expand(starts[part], n_tail[part])[1]
            ]
            rows = np.hstack([nodes.rows[chosen[part]], added])
            allowed = np.ones(len(rows), bool)
            if items is not None:
                rows = np.column_stack([rows, items[part]])
                cells = np.nonzero(added < padding)
                pairs = np.column_stack([added[cells], items[part][cells[0]]])
                allowed[cells[0][~run.query.constraints.allow(run.ranked[pairs])]] = False
            stats, places = run.judge(rows[allowed])
            found[part][allowed] = stats[places]
        return found

    def _children(self, nodes: Level, extensions: _Extensions) -> Iterator[Step]:
        """A child for each item of a tail. The rarest get the longest tails."""
        run = self._run
        keys: list[Any] = [-extensions.stats[:, MEAN], extensions.role, extensions.node]
        order = np.lexsort(keys)
        node, item, role, stats = extensions.select(order)
        n_extensions = np.bincount(node)
        starts = offsets_of(n_extensions)
        pivots = np.flatnonzero(role == _TAIL)
        for part in runs_of(n_extensions[node[pivots]] * (nodes.length + 2), _CELLS_PER_STEP):
            own = pivots[part][within_limits(run.query, 0, stats[pivots[part]])]
            children = Level(np.column_stack([nodes.rows[node[own]], item[own]]), stats[own])
            child = np.repeat(np.arange(len(own)), n_extensions[node[own]])
            other = expand(starts[node[own]], n_extensions[node[own]])[1]
            pairs = run.ranked[np.column_stack([item[own[child]], item[other]])]
            kept = (other != own[child]) & run.query.constraints.allow(pairs)
            child, other = child[kept], other[kept]
            roles = np.where((role[other] == _TAIL) & (other > own[child]), _WITNESS, role[other])
            inherited = _Extensions(child, item[other], roles, children.stats[child])
            if len(new := np.flatnonzero(roles != _FOLDED)):
                rows = np.column_stack([children.rows[child[new]], inherited.item[new]])
                judged, places = run.judge(rows)
                inherited.stats[new] = judged[places]
            yield children, inherited


def _first_steps(level: Level, above: Level, subsets: Codes) -> Iterator[Step]:
    """Each itemset of the level is a node, whose tail is the items that rank after all of its."""
    order = np.argsort(subsets.ravel(), kind="stable")
    n_extensions = np.bincount(subsets.ravel(), minlength=len(level.rows))
    starts = offsets_of(n_extensions)
    for part in runs_of((1 + n_extensions) * above.length, _CELLS_PER_STEP):
        column, row = np.divmod(order[starts[part.start] : starts[part.stop]], len(above.rows))
        role = np.where(column == level.length, _TAIL, _WITNESS)
        node = subsets[column, row].astype(np.intp) - part.start
        extensions = _Extensions(node, above.rows[row, column], role, above.stats[row])
        yield Level(level.rows[part], level.stats[part]), extensions
