"""A handle on partitioned data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from ufim._backends.partitioned import Partitioned
from ufim._base.checks import check_choice
from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database, Duplicates, Missing
from ufim._data.labels import arrange
from ufim._data.relations import Relations
from ufim._data.tables.names import Choice
from ufim._data.validation import Policy
from ufim.dask import spanning
from ufim.dask.passes import Answer, Scheduler, Shards
from ufim.dask.readers import Labels, Reader, open_partitions
from ufim.dask.survey import Survey, merge_surveys, survey


class Partitions:
    """Transactions that stay in their partitions. Making one checks every value, in one pass.

    The miners of `ufim.dask` make one for themselves; make your own to mine the same data more
    than once. It is also the ``source`` of their results.

    Parameters
    ----------
    data : Dask dataframe, Dask array or path
        A wide or long dataframe; an array with a row for each transaction; or a Parquet file or
        a folder of them, which every worker must be able to read. It is read again for each
        level of the search, so it must not change.
    items : iterable of labels, optional
        Labels for the columns of an array.
    format : {"wide", "long"}, optional
        A table's layout, where it cannot be told from the first rows.
    transaction, item, probability, missing, duplicates
        As for `ufim.read`.
    client : distributed.Client, optional
        By default Dask's current client or, with none, its local scheduler.
    n_jobs : int, default -1
        The local scheduler's threads, each of which holds one partition at a time.

    Attributes
    ----------
    items : tuple
        The labels, in the order that a `Database` of the same data would have.
    n_transactions, n_items, n_partitions : int
    """

    def __init__(
        self,
        data: Any,
        items: Iterable[Hashable] | None = None,
        *,
        format: str | None = None,
        transaction: Hashable | None = None,
        item: Hashable | None = None,
        probability: Hashable | None = None,
        missing: Missing = "error",
        duplicates: Duplicates = "error",
        client: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        if format is not None:
            check_choice("format", format, ("wide", "long", "parquet"))
        choice = Choice(None if format == "parquet" else format, transaction, item, probability)
        policy = Policy(missing, duplicates)
        self._scheduler = Scheduler(client, thread_count(n_jobs))
        self._shuffle: Callable[[bool], Shards] | None = None
        self._held: Shards | None = None
        raws, reader = open_partitions(data, items, choice, policy, self._scheduler.compute)
        self._shards = Shards(raws, reader)
        found = self._survey(reader.is_long)
        self.items = arrange(found.items)[0] if reader.sorts_items else found.items
        if self._join_transactions(reader, found):
            found = self._survey(False)

        self.n_transactions, self.n_items = found.n_transactions, len(self.items)
        self.n_partitions = len(raws)
        self._most_transactions = found.most_transactions
        totals = found.totals_of(self.items)
        self._sketches = totals[:, :-1].copy()
        self._universal = np.flatnonzero(totals[:, -1] == self.n_transactions).astype(np.int32)
        self.expected_n_transactions, self._relations = self.n_transactions, Relations()
        self._catalogue = Database([], self.items)

    def __len__(self) -> int:
        return self.n_transactions

    def __repr__(self) -> str:
        return (
            f"<Partitions: {self.n_transactions:,} transactions, {self.n_items:,} items, "
            f"{self.n_partitions:,} partitions>"
        )

    def __getstate__(self) -> bytes:
        """The way to the data, but not to a cluster. A user's graph may well hold a lambda."""
        return cloudpickle.dumps(vars(self) | {"_scheduler": Scheduler(), "_held": None})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def codes(self, labels: Iterable[Hashable]) -> NDArray[np.int32]:
        """Return the position of each label in `items`."""
        return self._catalogue.codes(labels)

    def _backend(self, threads: Threads) -> Partitioned:
        return Partitioned(
            self, self._pass, self._sketches, self._universal, self._most_transactions, threads
        )

    def _pass(
        self,
        name: str,
        job: Callable[[Database, int], Answer],
        merge: Callable[[Answer, Answer], Answer],
        labels: Labels = None,
    ) -> Answer:
        return self._scheduler.compute([self._whole().reduce(name, job, merge, labels)])[0]

    def _whole(self) -> Shards:
        """Partitions that hold whole transactions."""
        if self._shuffle is None:
            return self._shards
        return self._held or self._shuffle(self._scheduler.client is not None)

    def _survey(self, is_long: bool) -> Survey:
        return self._pass("survey", partial(survey, is_long), merge_surveys)

    def _join_transactions(self, reader: Reader, found: Survey) -> bool:
        """Put each transaction in one partition; return whether any may have moved."""
        shards, extents = self._shards, found.extents
        shared = spanning.seams(extents)
        if shared is None:
            self._shuffle = partial(spanning.shuffled, shards, reader.policy, extents, self.items)
            self._held = spanning.held(self._whole(), self._scheduler)
        elif shared:
            self._shards = spanning.stitched(shards.raws, reader, extents, shared, self.items)
        return shared != set()
