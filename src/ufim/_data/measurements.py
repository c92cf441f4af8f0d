"""Noisy readings as exclusive bins."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.checks import check_whole
from ufim._data.arrays import BLOCK_CELLS, from_blocks
from ufim._data.gaussian import bin_masses
from ufim._data.labels import declared, listed, shown
from ufim._data.limits import check_size
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy

Floats = NDArray[np.float64]


def binned(columns: Mapping[Any, Floats], bins: Any, sd: Any, policy: Policy) -> Transactions:
    """An exclusive group for each column of readings. `bins` and `sd` may be given by column."""
    sensors = [
        _Sensor(
            name, readings, _for_column("bins", bins, name), _for_column("sd", sd, name), policy
        )
        for name, readings in columns.items()
    ]
    labels = declared(label for sensor in sensors for label in sensor.labels)
    n_rows, height = len(sensors[0].readings), BLOCK_CELLS // len(labels) + 1
    check_size(n_rows, len(labels))

    def blocks() -> Iterator[Floats]:
        for start in range(0, n_rows, height):
            yield np.hstack([sensor.masses(slice(start, start + height)) for sensor in sensors])

    bounds = np.cumsum([0, *(len(sensor.labels) for sensor in sensors)]).tolist()
    groups = tuple(tuple(range(*ends)) for ends in pairwise(bounds) if ends[1] - ends[0] > 1)
    transactions = from_blocks(blocks(), n_rows, labels, policy)
    return transactions._replace(relations=Relations(groups, are_declared=True))


class _Sensor:
    """One column of readings, with their standard deviations and the points that cut the bins."""

    def __init__(self, name: Any, readings: Floats, bins: Any, sd: Any, policy: Policy) -> None:
        self._name, self.readings = name, readings
        self._is_missing = np.isnan(readings)
        if not policy.skip_missing:
            advice = 'fill it in, or pass missing="absent" to put it in no bin'
            self._refuse(self._is_missing, f"the reading is missing; {advice}")
        self._refuse(np.isinf(readings), "the reading is infinite")
        deviations = np.asarray(sd, np.float64)
        if deviations.shape not in ((), readings.shape):
            raise ValueError(
                f"sd has the shape {deviations.shape}; give one number, one for each of the "
                f"{len(readings):,} rows, or a dict of those by column"
            )
        self._deviations = np.broadcast_to(deviations, readings.shape)
        is_valid = np.isfinite(deviations) & (deviations >= 0)
        self._refuse(~is_valid & ~self._is_missing, "sd must be a finite number of at least 0")
        self._cuts = self._cut_points(bins)
        shown_cuts = self._cuts
        if np.ndim(bins) == 0:  # to a thousandth of a bin, since nobody chose their digits
            width = (np.nanmax(readings) - np.nanmin(readings)) / bins
            shown_cuts = shown_cuts.round(3 - int(np.floor(np.log10(width))))
        self.labels = _bin_labels(name, shown_cuts.tolist())

    def masses(self, rows: slice) -> Floats:
        masses = bin_masses(self.readings[rows], self._deviations[rows], self._cuts)
        masses[self._is_missing[rows]] = 0
        return masses

    def _cut_points(self, bins: Any) -> Floats:
        if np.ndim(bins) == 0:
            n_bins, known = check_whole("bins", bins, least=2), self.readings[~self._is_missing]
            check_size(n_items=n_bins)
            if not len(known) or known.min() == known.max():
                raise ValueError(
                    f"column {shown(self._name)} has no range to divide; give cut points as bins"
                )
            return np.unique(np.linspace(known.min(), known.max(), n_bins + 1)[1:-1])
        cuts = np.asarray(bins, np.float64)
        if cuts.ndim != 1 or not np.isfinite(cuts).any() or not (cuts[1:] > cuts[:-1]).all():
            raise ValueError(
                f"bins for column {shown(self._name)} must be a number of bins or a list of "
                f"ascending cut points, not {shown(bins)}"
            )
        return cuts[np.isfinite(cuts)]

    def _refuse(self, is_bad: NDArray[np.bool_], cause: str) -> None:
        if is_bad.any():
            raise ValueError(f"row {is_bad.argmax()}, column {shown(self._name)}: {cause}")


def _for_column(option: str, given: Any, name: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    if name not in given:
        raise ValueError(f"{option} has {listed(list(given))}, but not the column {shown(name)}")
    return given[name]


def _bin_labels(name: Any, cuts: list[float]) -> list[str]:
    texts = [repr(cut).removesuffix(".0") for cut in cuts]
    inner = (f"{low}<={name}<{high}" for low, high in pairwise(texts))
    return [f"{name}<{texts[0]}", *inner, f"{name}>={texts[-1]}"]


def from_measurements(frame: Any, bins: Any, sd: Any, policy: Policy) -> Transactions:
    """Bin the columns that `bins` or `sd` names, or else all that hold numbers."""
    import pyarrow as pa

    ids = np.array(frame.index) if hasattr(frame, "iloc") else None
    if isinstance(frame, np.ndarray | list) and np.ndim(frame) == 2:
        frame = dict(enumerate(np.ma.filled(np.ma.asarray(frame, np.float64), np.nan).T))
    if hasattr(frame, "items"):
        columns = {name: pa.array(values) for name, values in frame.items()}
    else:
        table = pa.table(frame)
        columns = dict(zip(table.column_names, table.columns, strict=True))

    def numbers(name: Any) -> Floats:
        if name not in columns:
            raise ValueError(f"there is no column {shown(name)} among {listed(list(columns))}")
        if not holds_numbers(name):
            raise ValueError(f"column {shown(name)} holds {columns[name].type}, not numbers")
        return np.asarray(columns[name].cast(pa.float64(), safe=False), np.float64)

    def holds_numbers(name: Any) -> bool:
        kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null
        return any(is_kind(columns[name].type) for is_kind in kinds)

    named = [name for given in (bins, sd) if isinstance(given, Mapping) for name in given]
    if isinstance(sd, Mapping):  # a column may hold each reading's own
        sd = {
            name: numbers(given) if isinstance(given, str) else given for name, given in sd.items()
        }
    elif isinstance(sd, str):
        named, sd = (
            named or [name for name in filter(holds_numbers, columns) if name != sd],
            numbers(sd),
        )
    readings = {name: numbers(name) for name in named or filter(holds_numbers, columns)}
    if not readings:
        raise ValueError(f"none of the columns {listed(list(columns))} holds numbers")
    others = {str(name): values for name, values in columns.items() if name not in readings}
    return binned(readings, bins, sd, policy)._replace(
        make_ids=None if ids is None else partial(np.asarray, ids),
        metadata=pa.table(others) if others else None,
    )
