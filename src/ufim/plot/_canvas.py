"""What the plots share: their input, axes, colours, and users' labels as plain text."""

import textwrap
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from ufim._base.checks import check_whole
from ufim._data.database import as_database
from ufim._data.labels import shortened
from ufim._data.source import Summary
from ufim._results.largest import largest
from ufim._results.output.escaping import printable, shown_set
from ufim._results.result import Result
from ufim._results.source import model_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any  # matplotlib is imported by the first plot

BLUE, PALE, ORANGE, INK, GREY = "#2f6db5", "#bccbdd", "#d9731a", "#222222", "#666666"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # $x$ is not typeset
RANGE_FOR_LOG_AXES = 30  # the largest value over the least
_LONGEST_LABEL = 80


def source_of(data: Any) -> Any:
    """Return a result's data, a handle on partitions, or else a database."""
    if isinstance(data, Result):
        return data.source
    return data if hasattr(data, "_backend") else as_database(data)


def check_kind(result: Any, wanted: str, kind: Any, column: str | None = None) -> None:
    """Raise unless a result is of this kind, and has the column by which `wanted` is known."""
    if not isinstance(result, kind) or (column and column not in result.columns):
        raise TypeError(f"this plot takes {wanted}, and this {type(result).__name__} is not that")


def best_rows(found: Any, values: np.ndarray, n: int) -> Any:
    """Return the `n` rows with the largest values. A row with NaN is never chosen."""
    return found._take(largest(values, check_whole("n", n)))


def optional(module: str) -> Any:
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


def say(ax: Axes, text: str) -> Axes:
    """Write a message in axes that have nothing to show, such as an empty result's title."""
    style = {"ha": "center", "va": "center", "color": GREY, "fontsize": "small", **AS_TEXT}
    lines = textwrap.fill(printable(text), 60, max_lines=6)
    ax.text(0.5, 0.5, lines, transform=ax.transAxes, **style)
    ax.set(xticks=[], yticks=[])
    return ax


def caption(items: Sequence[Any], width: int, prefix: str = "") -> str:
    """Return a set as at most four lines of text."""
    return textwrap.fill(prefix + shown_set(items), width, max_lines=4, placeholder=" ...}")


def captions(found: Any, width: int = 50) -> list[str]:
    """Return a caption for each row of a result: its rule, or its itemset after any group."""
    starts = [""] * len(found)
    if hasattr(found, "antecedents"):
        starts = [f"{shortened(shown_set(left), 2 * width)} → " for left in found.antecedents]
    elif "group" in found.columns:
        starts = [f"{group}: " for group in short_labels(found.group, 30)]
    sets = getattr(found, "consequents", found.itemsets)
    return [caption(items, width, start) for items, start in zip(sets, starts, strict=True)]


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


def colours_for(values: np.ndarray) -> Any:
    """Return a scale from light to dark, whose lightest still shows on white."""
    from matplotlib import cm, colormaps, colors

    low, high = values.min(), values.max()
    margin = (0.1 * abs(high) or 1) if np.isclose(low, high, atol=0) else 0  # for a single value
    palette = colors.ListedColormap(colormaps["plasma"](np.linspace(0.85, 0, 256)))
    return cm.ScalarMappable(colors.Normalize(low - margin, high + margin), palette)
