"""The miners for partitioned data.

They take the options of `Partitions` beside those of `ufim.mine`, open the data for the length of
the call, and then run as the other miners do.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, Any, Unpack

from ufim._analysis.call import Call, check_suits_partitions
from ufim._analysis.mining import all_itemsets, batches_of_itemsets, checked_call, count_itemsets
from ufim._base.checks import check_whole
from ufim._data.database import Database, Duplicates, Missing, ValueKind
from ufim._results.itemsets import Itemsets
from ufim._search.options import DEFAULTS, Options, shows_options
from ufim.dask.partitions import Partitions


class DaskOptions(Options, total=False):
    """The miners' options, and those of `Partitions`."""

    items: Annotated[Iterable[Hashable] | None, None]
    format: Annotated[str | None, None]
    transaction: Annotated[Any, None]
    item: Annotated[Any, None]
    probability: Annotated[Any, None]
    item_separator: Annotated[str | None, None]
    ignore: Annotated[Any, None]
    transpose: Annotated[bool, False]
    values: Annotated[ValueKind, "probabilities"]
    bins: Annotated[Any, None]
    sd: Annotated[Any, None]
    categories: Annotated[Any, None]
    transactions: Annotated[Any, None]
    missing: Annotated[Missing, "error"]
    duplicates: Annotated[Duplicates, "error"]
    exclusive: Annotated[Any, "auto"]
    existence: Annotated[Any, None]
    counts: Annotated[Any, None]
    hierarchy: Annotated[Any, None]
    client: Annotated[Any, None]


def _prepared(data: Any, min_support: float | None, options: Any) -> AbstractContextManager[Call]:
    """Check the options as far as they can be before the data is read, which takes a pass."""
    check_suits_partitions(options)
    reading = {name: options.pop(name) for name in options.keys() - DEFAULTS.keys()}
    checked_call(Database([]), min_support, **options | {"include": (), "exclude": ()})
    if not isinstance(data, Partitions):
        return _opened(data, reading, min_support, options)
    if reading:
        raise ValueError(f"give {min(reading)}= to Partitions, which reads the data")
    return nullcontext(Call(data, min_support, **options))


@contextmanager
def _opened(data: Any, reading: Any, min_support: float | None, options: Any) -> Iterator[Call]:
    """Open `data` for the length of a call."""
    partitions = Partitions(data, n_jobs=options.get("n_jobs", DEFAULTS["n_jobs"]), **reading)
    try:
        yield Call(partitions, min_support, **options)
    finally:
        partitions._surveyed.placement.release()  # a result must not pin a shuffled copy


@shows_options(DaskOptions)
def mine(data: Any, min_support: float | None = None, **options: Unpack[DaskOptions]) -> Itemsets:
    """Find the itemsets that `ufim.mine` would, from data in partitions.

    Parameters
    ----------
    data : Dask dataframe, Dask array, path or Partitions
        A wide or long dataframe, an array, or a Parquet file or a folder of them.
    min_support : float, optional
        The least support as a fraction of the transactions, in (0, 1].
    **options
        Those of `ufim.mine`, except `executor`, ``algorithm="depth-first"`` and ``method="dp"``;
        and those of `Partitions`, such as `client` and the names of a long table's columns.

    Returns
    -------
    Itemsets
        Its ``source`` is a `Partitions`, which `ufim.association_rules` may read again.
    """
    with _prepared(data, min_support, options) as call:
        return all_itemsets(call)


@shows_options(DaskOptions)
def count(data: Any, min_support: float | None = None, **options: Unpack[DaskOptions]) -> int:
    """Count the itemsets that `mine` would return with these options."""
    with _prepared(data, min_support, options) as call:
        return count_itemsets(call)


@shows_options(DaskOptions)
def stream(
    data: Any,
    min_support: float | None = None,
    *,
    batch_size: int = 100_000,
    **options: Unpack[DaskOptions],
) -> Iterator[Itemsets]:
    """Yield the itemsets that `mine` would return, at most `batch_size` at a time."""
    size = check_whole("batch_size", batch_size)
    prepared = _prepared(data, min_support, options)

    def batches() -> Iterator[Itemsets]:
        with prepared as call:
            yield from batches_of_itemsets(call, size)

    return batches()
