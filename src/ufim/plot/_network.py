"""Items, joined by the itemsets or rules that hold them."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim._results.ranking import largest
from ufim._results.rules import Rules
from ufim._results.sets import Sets
from ufim.plot import _canvas as canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A node is an item's code, or -1 - i for the dot where the lines of row i meet.
Link = tuple[int, int, int]  # from a node, to a node, for a row


def network(
    found: Itemsets | Rules, n: int = 30, *, by: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot items, joined by the strongest itemsets or rules. It needs networkx.

    Two items are joined by a line. More meet at a dot. A rule's arrows point to its consequents.

    Parameters
    ----------
    found : Itemsets or Rules
    n : int, default 30
        How many rules, or itemsets of two items or more, to draw.
    by : str, optional
        The column whose highest values are drawn, and give the colours. By default it is `lift`
        where there is one, and otherwise `expected_support`.
    ax : matplotlib.axes.Axes, optional
    """
    if not isinstance(found, Itemsets | Rules):
        raise TypeError(f"network takes Itemsets or Rules, not a {type(found).__name__}")
    by = by or ("lift" if "lift" in found._names else "expected_support")
    best = _strongest(found, by, check_whole("n", n))
    links = _links(best)
    places = _layout(links)
    ax = canvas.axes_for(ax, 6.5, 8.5)
    ax.set_axis_off()
    if not links:
        canvas.say(ax, "No itemset has two items." if len(found) else found._title())
        return ax

    from matplotlib import cm

    colours = cm.ScalarMappable(canvas.colour_range(best[by]), "viridis_r")
    row_colours = colours.to_rgba(best[by].astype(float))
    ax.figure.colorbar(colours, ax=ax, label=by.replace("_", " "), shrink=0.6)
    box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": canvas.GREY}
    style = {"ha": "center", "va": "center", "fontsize": "small", "bbox": box, **canvas.AS_TEXT}
    boxes = {}
    for node, (x, y) in places.items():
        if node < 0:
            ax.plot(x, y, "o", color=row_colours[-1 - node], markersize=6)
        else:
            label = textwrap.fill(canvas.shortened(found.source.items[node], 36), 18)
            boxes[node] = ax.text(x, y, label, zorder=4, **style).get_bbox_patch()
    for start, end, row in reversed(links):
        has_head = isinstance(found, Rules) and end >= 0
        line = {"color": row_colours[row], "linewidth": 1.5, "shrinkA": 0, "shrinkB": 0}
        line |= {"arrowstyle": "-|>" if has_head else "-", "patchB": boxes.get(end)}
        if has_head:  # a bend keeps a → b apart from b → a
            line["connectionstyle"] = "arc3,rad=0.1"
        ax.annotate("", places[end], places[start], arrowprops=line, zorder=5 if has_head else 1)
    ax.update_datalim(list(places.values()))
    ax.margins(0.1)
    ax.autoscale_view()
    noun = "rules" if isinstance(found, Rules) else "itemsets"
    ax.set_title(f"{len(best):,} of {len(found):,} {noun}", fontsize="medium")
    return ax


def _strongest(found: Itemsets | Rules, by: str, n: int) -> Itemsets | Rules:
    values = found[by]
    if isinstance(values, Sets) or values.dtype.kind not in "if":
        raise ValueError(f"by must name a column of numbers, and {by!r} is not one")
    is_drawable = np.isfinite(values)
    if isinstance(found, Itemsets):
        is_drawable &= found.itemsets.lengths > 1
    return found._take(largest(values, n, is_drawable))


def _links(best: Itemsets | Rules) -> list[Link]:
    code_of = {item: code for code, item in enumerate(best.source.items)}
    sides: Any = (
        zip(best.antecedents, best.consequents, strict=True)
        if isinstance(best, Rules)
        else ((items[:1], items[1:]) for items in best.itemsets)
    )
    links = []
    for row, (starts, ends) in enumerate(sides):
        if len(starts) + len(ends) == 2:
            links.append((code_of[starts[0]], code_of[ends[0]], row))
        else:
            links += [(code_of[item], -1 - row, row) for item in starts]
            links += [(-1 - row, code_of[item], row) for item in ends]
    return links


def _layout(links: list[Link]) -> dict[int, Any]:
    """Lay out each connected part by itself, in a square as large as its nodes need."""
    networkx = canvas.optional("networkx")
    graph = networkx.Graph(link[:2] for link in links)
    parts = sorted(networkx.connected_components(graph), key=len, reverse=True)
    sides = np.sqrt(list(map(len, parts)))
    shelf_width = 1.2 * np.sqrt(len(graph))
    places: dict[int, Any] = {}
    x = top = bottom = 0.0
    for part, side in zip(parts, sides, strict=True):
        if x and x + side > shelf_width:
            x, top = 0.0, bottom
        centre = x + side / 2, top - side / 2
        own = networkx.Graph(link[:2] for link in links if link[0] in part)
        scale = side / 2 - 0.3  # the rest is room for the labels
        places |= networkx.spring_layout(own, iterations=200, scale=scale, center=centre, seed=0)
        x, bottom = x + side, min(bottom, top - side)
    return places
