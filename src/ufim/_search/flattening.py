"""Sort levels that came in any order into the flat arrays of a result.

Each length is sorted on its own, and written straight to its place in one block of memory. The
levels are freed as they are copied, so a large result is never held twice.
"""

from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes
from ufim._base.runtime import empty_block
from ufim._base.threads import Threads
from ufim._search import tuning
from ufim._search.levels import FREQUENTNESS, MEAN, N_STATS, SUPPORT, VARIANCE, Level, StatsRows
from ufim._search.ordering import lexicographic_order, mark_items


def _drain(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Join the parts in reverse, freeing each once it is copied."""
    if len(parts) == 1:
        return parts.pop()
    shape = sum(map(len, parts)), parts[0].shape[1]
    block = empty_block(sum(part.nbytes for part in parts))
    joined: NDArray[Any] = np.ndarray(shape, parts[0].dtype, block)
    start = 0
    while parts:
        joined[start : start + len(parts[-1])] = parts[-1]
        start += len(parts.pop())
    return joined


def flatten(
    levels: list[Level], n_items: int, has_support: bool, threads: Threads
) -> tuple[NDArray[np.int64], Codes, dict[str, NDArray[Any]]]:
    """Return offsets, codes and columns, by length and then by items. It empties `levels`."""
    by_length: dict[int, list[Level]] = {}
    used = np.zeros(n_items, np.uint8)
    while levels:
        mark_items(levels[-1].rows, used)
        by_length.setdefault(levels[-1].length, []).append(levels.pop())
    # Numbering only the items that occur makes the sort's keys shorter.
    ranks = np.cumsum(used, dtype=np.int32) - 1
    rank_bits = int(ranks[-1]).bit_length() if n_items else 0

    lengths = sorted(by_length)
    sizes = [sum(len(part.rows) for part in by_length[length]) for length in lengths]
    first_rows, first_codes = [0, *accumulate(sizes)], [0, *accumulate(map(mul, sizes, lengths))]
    n_itemsets, n_codes = first_rows[-1], first_codes[-1]
    n_columns = N_STATS if has_support else SUPPORT
    n_words = n_columns * n_itemsets + n_itemsets + 1  # one block holds the table and the offsets
    block = empty_block(n_words * np.float64().itemsize + n_codes * np.int32().itemsize)
    table: StatsRows = np.ndarray((n_columns, n_itemsets), np.float64, block)
    offsets: NDArray[np.int64] = np.ndarray(n_itemsets + 1, np.int64, block, table.nbytes)
    codes: Codes = np.ndarray(n_codes, np.int32, block, table.nbytes + offsets.nbytes)
    offsets[-1] = n_codes
    columns = {"expected_support": table[MEAN], "variance": table[VARIANCE]}
    if has_support:
        columns["probabilistic_support"] = table[SUPPORT].view(np.int64)
        columns["frequentness"] = table[FREQUENTNESS]

    def write(at: int) -> None:
        own, (start, stop) = slice(*first_rows[at : at + 2]), first_codes[at : at + 2]
        row_parts, stats_parts = map(list, zip(*by_length.pop(lengths[at]), strict=True))
        rows = _drain(row_parts)
        order = lexicographic_order(rows, ranks, rank_bits)
        offsets[own] = np.arange(start, stop, lengths[at])
        # With the default mode, NumPy would sort into a copy first.
        rows.take(order, 0, codes[start:stop].reshape(rows.shape), mode="clip")
        del rows
        stats = _drain(stats_parts)
        for first in range(0, len(order), tuning.ITEMSETS_COPIED_AT_ONCE):
            part = slice(first, first + tuning.ITEMSETS_COPIED_AT_ONCE)
            for column, values in zip(columns.values(), stats.take(order[part], 0).T, strict=False):
                column[own][part] = values

    largest_first = sorted(range(len(lengths)), key=lambda at: -sizes[at] * lengths[at])
    threads.map(write, largest_first, n_itemsets > tuning.ITEMSETS_WORTH_SORTING_THREADS)
    return offsets, codes, columns
