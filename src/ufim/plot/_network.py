"""Items, joined by the itemsets or rules that hold them."""

from __future__ import annotations

import textwrap

import numpy as np

from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim._results.largest import largest
from ufim._results.rules import Rules
from ufim._results.sets import Sets
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import Axes
from ufim.plot._inputs import check_kind
from ufim.plot._placement import layout

# A node is an item's code, or -1 - i for the dot where the lines of row i meet.
Link = tuple[int, int, int]  # from a node, to a node, for a row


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
    check_kind(found, "Itemsets or Rules", Itemsets | Rules)
    by = by or ("lift" if "lift" in found._names else "expected_support")
    best = _strongest(found, by, check_whole("n", n))
    links = _links(best)
    codes = sorted({node for link in links for node in link[:2] if node >= 0})
    texts = canvas.short_labels((found.source.items[code] for code in codes), 44)
    labels = {code: textwrap.fill(text, 20) for code, text in zip(codes, texts, strict=True)}
    places, (width, height) = layout([link[:2] for link in links], labels)
    ax = canvas.axes_for(ax, height + 0.4, width + 1.2)
    ax.set_axis_off()
    if not links:
        canvas.say(ax, "No itemset has two items." if len(found) else found._title())
        return ax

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


def _strongest(found: Itemsets | Rules, by: str, n: int) -> Itemsets | Rules:
    """Return the `n` rows that are highest in a column, of those that join two items or more."""
    values = found[by]
    if isinstance(values, Sets) or values.dtype.kind not in "if":
        raise ValueError(f"by must name a column of numbers, and {by!r} is not one")
    is_drawable = np.isfinite(values)
    if isinstance(found, Itemsets):
        is_drawable &= found.itemsets.lengths > 1
    return found._take(largest(values, n, is_drawable))


def _links(best: Itemsets | Rules) -> list[Link]:
    """Join each row's two items directly, or its more items through a dot of its own."""
    code_of = {item: code for code, item in enumerate(best.source.items)}
    if isinstance(best, Rules):
        sides = list(zip(best.antecedents, best.consequents, strict=True))
    else:
        sides = [(items[:1], items[1:]) for items in best.itemsets]
    links = []
    for row, (starts, ends) in enumerate(sides):
        if len(starts) + len(ends) == 2:
            links.append((code_of[starts[0]], code_of[ends[0]], row))
        else:
            links += [(code_of[item], -1 - row, row) for item in starts]
            links += [(-1 - row, code_of[item], row) for item in ends]
    return links
