"""Rules by support, confidence and lift."""

from __future__ import annotations

from ufim._base.checks import check_whole
from ufim._results.largest import largest
from ufim._results.rules import Rules
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import Axes
from ufim.plot._inputs import check_kind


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
    check_kind(found, "the Rules of association_rules", Rules)
    best = found._take(largest(found.lift, check_whole("n", n)))
    named = best[: check_whole("n_named", n_named, least=0)]
    ax = canvas.axes_naming(ax, named, [f", lift {lift:.3g}" for lift in named.lift], (7.5, 4.6))
    ax.set(xlabel="support (share of transactions)", ylabel="confidence")
    ax.grid(alpha=0.3)
    canvas.explain_if_empty(ax, found)
    if not len(best):
        return ax
    drawn = best[::-1]  # the highest lift lies on top
    colours = canvas.colours_for(drawn.lift)
    ax.scatter(drawn.support, drawn.confidence, 20, colours.to_rgba(drawn.lift), zorder=2)
    ax.figure.colorbar(colours, ax=ax, label="lift")
    ax.margins(0.09)
    if len(best) < len(found):
        title = f"The {len(best):,} of {len(found):,} rules with the highest lift"
        ax.set_title(title, fontsize="medium")
    canvas.number_points(ax, named.support, named.confidence)
    return ax
