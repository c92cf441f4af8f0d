"""The limits on input, which docs/formats.md states, and the checks that enforce them."""

MAX_TRANSACTIONS = 2**31 - 1
MAX_ITEMS = 50_000_000
# The search addresses transactions and entries together with 32 bits.
MAX_TRANSACTIONS_AND_ENTRIES = 2**32 - 65
MAX_LINE_BYTES = 64 << 20
# A compressed file may expand to the larger of these: a size, and a multiple of its own.
MAX_EXPANDED_BYTES = 128 << 20
MAX_EXPANSION = 500


def check_expansion(n_expanded: int, n_packed: int) -> None:
    """Refuse compressed bytes that expand too far."""
    if n_expanded > max(MAX_EXPANDED_BYTES, MAX_EXPANSION * n_packed):
        raise ValueError(
            f"it expands to over {MAX_EXPANDED_BYTES >> 20} MiB and over {MAX_EXPANSION} times "
            "its size, which is the limit; if you trust the file, decompress it first"
        )


def check_size(n_transactions: int = 0, n_items: int = 0, n_entries: int = 0) -> None:
    """Refuse a database that is too large for one process."""
    if n_items > MAX_ITEMS:
        raise ValueError(
            f"the data has {n_items:,} items or more, and the limit is {MAX_ITEMS:,}; "
            "leave out the rarest, and check that no identifier is being read as an item"
        )
    if n_transactions > MAX_TRANSACTIONS:
        size, limit = f"{n_transactions:,} transactions", MAX_TRANSACTIONS
    elif n_transactions + n_entries > MAX_TRANSACTIONS_AND_ENTRIES:
        size = f"{n_transactions + n_entries:,} transactions and entries"
        limit = MAX_TRANSACTIONS_AND_ENTRIES
    else:
        return
    raise ValueError(
        f"the data has {size} or more, and the limit is {limit:,}; "
        "mine it in partitions with ufim.dask.mine"
    )
