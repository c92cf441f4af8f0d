"""Items, joined by the itemsets or rules that hold them.

A node is an item's place among those that are shown, or -1 - i for the dot where the lines of row
i meet. A spring layout orders the nodes along each axis. They are spread evenly in that order, and
then boxes that still overlap are nudged apart, so that no label covers another. Lengths are in
inches.
"""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import Axes

_CHARACTER = np.array([0.075, 0.15])  # at the labels' font size
_ROOM_AROUND = 0.35
_LEAST_FRAME = np.array([6.5, 5.0])
_FRAME_PER_BOXES = 3  # in area
_MOST_NUDGES, _LEAST_NUDGE = 300, 0.005


def network(
    found: Itemsets | Rules, n: int = 20, *, by: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot items, joined by the strongest itemsets or rules. It needs networkx.

    Two items are joined by a line. More meet at a dot. A rule's arrows lead to its consequents.

    Parameters
    ----------
    found : Itemsets or Rules
    n : int, default 20
        How many rules, or itemsets of two items or more, to draw.
    by : str, optional
        The column whose highest values are drawn, and give the colours. By default it is `lift`
        where there is one, and otherwise `expected_support`.
    ax : matplotlib.axes.Axes, optional
    """
    canvas.check_kind(found, "Itemsets or Rules", Itemsets | Rules)
    by = by or ("lift" if "lift" in found._names else "expected_support")
    values = found[by]
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "if":
        raise ValueError(f"by must name a column of numbers, and {by!r} is not one")
    is_joining = isinstance(found, Rules) or found.itemsets.lengths > 1
    best = canvas.best_rows(found, np.where(is_joining & np.isfinite(values), values, np.nan), n)
    sets = best.itemsets[:].compacted()
    labels = [textwrap.fill(text, 20) for text in canvas.short_labels(sets.items, 44)]
    links = list(_links(best, {item: code for code, item in enumerate(sets.items)}))
    places, (width, height) = _layout([link[:2] for link in links], labels)
    ax = canvas.axes_for(ax, height + 0.4, width + 1.2)
    ax.set_axis_off()
    if not links:
        return canvas.say(ax, "No itemset has two items." if len(found) else found._title())

    colours = canvas.colours_for(best[by])
    row_colours = colours.to_rgba(best[by].astype(float))
    ax.figure.colorbar(colours, ax=ax, label=by.replace("_", " "), shrink=0.6)
    for start, end, row in reversed(links):
        tail, head, colour = places[start], places[end], row_colours[row]
        ax.plot(*np.transpose([tail, head]), color=colour, linewidth=1.3)
        if isinstance(found, Rules):  # at its end, an arrow's point would be under a label
            point, base = (tail + share * (head - tail) for share in (0.62, 0.6))
            arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", point, base, arrowprops=arrow, size=14)
    box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": canvas.GREY}
    style = {"ha": "center", "va": "center", "fontsize": "small", "bbox": box, **canvas.AS_TEXT}
    for node, (x, y) in places.items():
        if node < 0:
            ax.plot(x, y, "o", color=row_colours[-1 - node], markersize=6)
        else:
            ax.text(x, y, labels[node], zorder=4, **style)
    ax.set(xlim=(0, width), ylim=(0, height))
    noun = "rules" if isinstance(found, Rules) else "itemsets"
    ax.set_title(f"{len(best):,} of {len(found):,} {noun}", fontsize="medium")
    return ax


def _links(best: Any, node_of: dict[Any, int]) -> Iterator[tuple[int, int, int]]:
    """Yield the start, the end and the row of each line. Two items need no dot between them."""
    for row, items in enumerate(best.itemsets):
        starts = best.antecedents[row] if isinstance(best, Rules) else items[:1]
        ends = [node_of[item] for item in items if item not in starts]
        meeting = ends.pop() if len(items) == 2 else -1 - row
        yield from ((node_of[item], meeting, row) for item in starts)
        yield from ((meeting, end, row) for end in ends)


def _layout(edges: list[tuple[int, int]], labels: list[str]) -> tuple[dict[int, Any], Any]:
    """Return each node's place, and the width and height of the frame around them."""
    if not edges:
        return {}, _LEAST_FRAME
    networkx = canvas.optional("networkx")
    graph = networkx.Graph(edges)
    nodes = list(graph)
    # Weak ties to one more node keep unconnected parts from drifting apart.
    graph.add_edges_from([("centre", node) for node in nodes], weight=0.1)
    springs = networkx.spring_layout(graph, iterations=200, seed=0)
    places = np.array([springs[node] for node in nodes], float)

    lines = [labels[node].split("\n") if node >= 0 else [""] for node in nodes]
    sizes = np.array([(max(map(len, x)), len(x)) for x in lines]) * _CHARACTER + _ROOM_AROUND
    needed = _FRAME_PER_BOXES * sizes.prod(axis=1).sum() / _LEAST_FRAME.prod()
    frame = _LEAST_FRAME * max(np.sqrt(needed), 1)
    # Ranks along each axis close the gaps that springs leave, and open up the crowds.
    shares = places.argsort(axis=0).argsort(axis=0) / (len(nodes) - 1)
    places = sizes / 2 + shares * (frame - sizes)
    for _ in range(_MOST_NUDGES):
        if np.abs(nudges := _nudges(places, sizes)).max() < _LEAST_NUDGE:
            break
        places = np.clip(places + nudges, sizes / 2, frame - sizes / 2)
    return dict(zip(nodes, places, strict=True)), frame


def _nudges(places: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return a step for each box, straight away from those that it overlaps."""
    apart = places[:, np.newaxis] - places
    overlaps = ((sizes[:, np.newaxis] + sizes) / 2 - np.abs(apart)).min(axis=2).clip(0)
    distances = np.maximum(np.linalg.norm(apart, axis=2), 1e-6)
    return np.einsum("ij,ijk->ik", overlaps / distances / 2, apart)
