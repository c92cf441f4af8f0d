"""Rules by support, confidence and lift."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from ufim._base.checks import check_whole
from ufim._results.output.escaping import shown_set
from ufim._results.ranking import largest
from ufim._results.rules import Rules
from ufim.plot import _canvas as canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def rules(found: Rules, n: int = 10_000, *, n_named: int = 5, ax: Axes | None = None) -> Axes:
    """Plot a point for each rule at its support and confidence, coloured by its lift.

    Parameters
    ----------
    found : Rules
    n : int, default 10,000
        The most rules to draw: those with the highest lift.
    n_named : int, default 5
        How many of the highest to number, and spell out under the plot.
    ax : matplotlib.axes.Axes, optional
    """
    if not isinstance(found, Rules):
        raise TypeError(
            f"this plot takes the Rules of association_rules, not a {type(found).__name__}"
        )
    best = found._take(largest(found.lift, check_whole("n", n)))
    named = best[: check_whole("n_named", n_named, least=0)]
    ax = canvas.axes_for(ax, 4.6 + 0.17 * len(named))
    ax.set(xlabel="support (share of transactions)", ylabel="confidence")
    ax.grid(alpha=0.3)
    canvas.explain_if_empty(ax, found)
    if not len(best):
        return ax
    drawn = best[::-1]  # the highest lift lies on top
    scale = canvas.colour_range(drawn.lift)
    points = ax.scatter(
        drawn.support, drawn.confidence, 22, drawn.lift, cmap="viridis_r", norm=scale, zorder=2
    )
    ax.figure.colorbar(points, ax=ax, label="lift")
    ax.margins(0.07)
    if len(best) < len(found):
        title = f"The {len(best):,} of {len(found):,} rules with the highest lift"
        ax.set_title(title, fontsize="medium")

    lines = []
    for number, rule in enumerate(named, 1):
        # Rules of one itemset share a support, so the numbers take turns on either side.
        offset = (6 if number % 2 else -11, 4)
        place = rule.support, rule.confidence
        ax.annotate(str(number), place, offset, textcoords="offset points", fontsize="small")
        sides = (
            textwrap.shorten(
                shown_set([canvas.shortened(x, 30) for x in side]), 50, placeholder=" …}"
            )
            for side in rule[:2]
        )
        lines.append(f"{number}. {' → '.join(sides)}, lift {rule.lift:.3g}")
    canvas.footnote(ax, *lines)
    return ax
