"""What the plots share: axes, colours, and users' labels as plain text."""

from __future__ import annotations

import cmath
import textwrap
from collections.abc import Iterable, Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ufim._data.labels import shortened
from ufim._data.source import Summary
from ufim._results.output.escaping import printable, shown_set
from ufim._results.result import Result
from ufim._results.rules import Rules
from ufim._results.source import model_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
else:
    Axes = Any  # matplotlib is imported by the first plot

BLUE, PALE, ORANGE, INK, GREY = "#2f6db5", "#bccbdd", "#d9731a", "#222222", "#666666"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # $x$ is not typeset
RANGE_FOR_LOG_AXES = 30  # the largest value over the least
_LONGEST_LABEL = 80


def optional(module: str) -> ModuleType:
    """Import a library of the ``plot`` extra."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        raise ModuleNotFoundError(f"this plot needs {library}: pip install {library}") from error


def axes_for(ax: Axes | None, height: float, width: float = 7.5) -> Axes:
    """Return the caller's axes, or those of a new figure of this many inches."""
    if ax is None:
        pyplot = optional("matplotlib.pyplot")
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def axes_with_rows(ax: Axes | None, shown: Result[Any]) -> Axes:
    """Return axes with a result's captioned rows at y = 0, 1, ..., from the top down."""
    texts = captions(shown)
    n_breaks = max((text.count("\n") for text in texts), default=0)
    height = 1.6 + (0.3 + 0.2 * n_breaks) * max(len(texts), 3)
    ax = axes_for(ax, height, 10 if max(map(len, texts), default=0) > 35 else 7.5)
    ax.set_yticks(np.arange(len(texts)), texts, **AS_TEXT)
    ax.set_ylim(max(len(texts), 1) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    return ax


def mark_rows(ax: Axes, values: Any, ends: Any, colour: str, label: str, shift: float = 0) -> None:
    """Draw a dot on each row, and a band between the low and high `ends`, unless those are None."""
    y = np.arange(len(values)) + shift
    if ends is not None:
        ax.hlines(y, *ends, color=colour, alpha=0.3, linewidth=6)
    # A dot may lie on the frame. With no dot, an unclipped line would upset the layout.
    ax.plot(values, y, "o", color=colour, ms=5, label=label, zorder=3, clip_on=not len(y))


def finish_rows(ax: Axes, shown: Result[Any], note: str) -> Axes:
    """Add the legend and the footnote to axes with rows, and return them."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize="small", frameon=False)
    footnote(ax, note)
    explain_if_empty(ax, shown)
    return ax


def axes_naming(
    ax: Axes | None, named: Any, facts: list[str], size: tuple[float, float], *notes: str
) -> Axes:
    """Return axes with a footnote that numbers some rows, each with a fact about it."""
    lines = [f"{i + 1}. {text}{facts[i]}" for i, text in enumerate(captions(named))]
    width, height = size
    ax = axes_for(ax, height + 0.14 * sum(1 + len(line) // 90 for line in lines), width)
    footnote(ax, *notes, *lines)
    return ax


def footnote(ax: Axes, *paragraphs: str) -> None:
    """Write small text under the label of the x axis."""
    text = "\n".join(textwrap.fill(paragraph, 100) for paragraph in paragraphs)
    style = {"ha": "center", "va": "top", "fontsize": "x-small", "color": GREY, **AS_TEXT}
    style["multialignment"] = "left" if len(paragraphs) > 1 else "center"
    place = {"xycoords": ax.xaxis.label, "xytext": (0, -5), "textcoords": "offset points"}
    ax.annotate(text, (0.5, 0), **place, **style)  # type: ignore[arg-type]


def assumptions(source: Summary) -> str:
    """Say what an exact distribution of a support takes for granted."""
    text = "Assumes that the probabilities are calibrated and the items independent"
    if model := model_of(source):
        text += f", given {' and '.join(model)}"
    return f"{text}. ufim.validate checks that against true labels."


def explain_if_empty(ax: Axes, result: Result[Any]) -> None:
    """Write an empty result's title, which says what came nearest, in place of its marks."""
    if not len(result):
        say(ax, result._title())


def say(ax: Axes, text: str) -> None:
    """Write a message in the middle of axes that have nothing to show."""
    style = {"ha": "center", "va": "center", "color": GREY, "fontsize": "small", **AS_TEXT}
    lines = textwrap.fill(printable(text), 60, max_lines=6)
    ax.text(0.5, 0.5, lines, transform=ax.transAxes, **style)
    ax.set(xticks=[], yticks=[])


def caption(items: Sequence[Any], width: int, prefix: str = "") -> str:
    """Return a set as at most four lines of text."""
    return textwrap.fill(prefix + shown_set(items), width, max_lines=4, placeholder=" ...}")


def captions(found: Any, width: int = 50) -> list[str]:
    """Return a caption for each row of a result: its rule, or its itemset after any group."""
    if isinstance(found, Rules):
        sides = zip(found.antecedents, found.consequents, strict=True)
        return [
            caption(right, width, f"{shortened(shown_set(left), 2 * width)} → ")
            for left, right in sides
        ]
    if "group" not in found.columns:
        return [caption(items, width) for items in found.itemsets]
    groups = zip(short_labels(found.group, 30), found.itemsets, strict=True)
    return [caption(items, width, f"{group}: ") for group, items in groups]


def round_log_ticks(axis: Any, low: float, high: float) -> None:
    """Label a logarithmic axis with round numbers, as many as its range has room for."""
    from matplotlib import ticker

    if high < 8 * low:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
    axis.set(major_formatter="{x:,.10g}", minor_locator=ticker.NullLocator())


def short_labels(values: Iterable[Any], width: int) -> list[str]:
    """Return each label on one line of `width`, or of more if two would otherwise look alike."""
    texts = [printable(str(value)) for value in values]
    while True:
        short = [shortened(text, width) for text in texts]
        if len(set(short)) == len(set(texts)) or width > _LONGEST_LABEL:
            return short
        width += 4


def number_points(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Number some points from 1. They may share a place, so each number has its own direction."""
    pointer = {"arrowstyle": "-", "color": GREY, "linewidth": 0.7, "shrinkA": 0}
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "small"}
    if not len(x):
        return
    # The directions go round in the order in which the points surround their centre.
    angles = np.arctan2(*((axis - axis.mean()) / (axis.std() or 1) for axis in (y, x)))
    directions = angles.min() + cmath.tau * angles.argsort().argsort() / len(x)
    for number, point in enumerate(zip(x, y, strict=True), 1):
        offset = cmath.rect(20, directions[number - 1])
        place = point, (offset.real, offset.imag)
        ax.annotate(str(number), *place, textcoords="offset points", arrowprops=pointer, **style)


def colours_for(values: np.ndarray) -> ScalarMappable:
    """Return a scale from light to dark, whose lightest still shows on white."""
    from matplotlib import cm, colormaps, colors

    low, high = values.min(), values.max()
    margin = (0.1 * abs(high) or 1) if np.isclose(low, high, atol=0) else 0  # for a single value
    palette = colors.ListedColormap(colormaps["plasma"](np.linspace(0.85, 0, 256)))
    return cm.ScalarMappable(colors.Normalize(low - margin, high + margin), palette)
