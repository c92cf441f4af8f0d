"""Progress of long runs: a callback, a bar, or silence."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_SECONDS_BEFORE_BAR = 1.0
_SECONDS_BETWEEN_DRAWINGS = 0.1


class Progress(NamedTuple):
    """What a ``progress`` callback is given.

    Attributes
    ----------
    itemsets : int
        How many itemsets have been found so far.
    fraction : float or None
        An estimate of the share of the search that is done, or None where there is none.
    """

    itemsets: int
    fraction: float | None


Callback = Callable[[Progress], object]


@contextmanager
def reporting(progress: bool | Callback | None) -> Iterator[Callback | None]:
    """Turn a miner's ``progress`` option into a callback, or None when nobody is watching."""
    if callable(progress):
        yield progress
    elif progress not in (None, False, True):
        raise TypeError(
            f"progress must be True, False or a function that takes a Progress, not {progress!r}"
        )
    elif progress and _is_watched():
        bar = _Bar()
        try:
            yield bar.show
        finally:
            bar.close()
    else:
        yield None


def _is_watched() -> bool:
    """Whether standard error is a terminal, or this is a notebook."""
    if sys.stderr is not None and sys.stderr.isatty():
        return True
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _Bar:
    """A tqdm bar that short runs neither draw nor import."""

    def __init__(self) -> None:
        self._due = time.perf_counter() + _SECONDS_BEFORE_BAR
        self._bar: Any = None

    def show(self, progress: Progress) -> None:
        if time.perf_counter() < self._due:
            return
        self._due = time.perf_counter() + _SECONDS_BETWEEN_DRAWINGS
        if self._bar is None:
            from tqdm import tqdm

            # The text bar also works in notebooks, where tqdm.auto warns without ipywidgets.
            # tqdm's monitor thread would outlive the run.
            unmonitored = type("Bar", (tqdm,), {"monitor_interval": 0})
            self._bar = unmonitored(total=1.0, leave=False, bar_format="{desc}")
            if not self._bar.disable:  # as by TQDM_DISABLE
                self._bar.start_t -= _SECONDS_BEFORE_BAR
        if self._bar.disable:
            return
        share = "" if progress.fraction is None else "{percentage:3.0f}%|{bar}| "
        self._bar.bar_format = share + "{desc} [{elapsed}]"
        self._bar.n = min(progress.fraction or 0.0, 1.0)
        self._bar.set_description_str(f"{progress.itemsets:,} itemsets")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
