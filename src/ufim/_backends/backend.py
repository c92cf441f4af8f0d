"""What the questions need of the data, wherever it is.

There are three backends: local.py, executor.py and dask/backend.py. plan.py chooses among them.
"""

from collections.abc import Callable
from typing import Any, Protocol

from numpy.typing import NDArray

from ufim._base.ragged import Codes
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search.apriori import LevelBackend

VectorJob = Callable[[Database, NDArray[Any]], Any]  # takes some rows, and a value for each


class Backend(LevelBackend, Protocol):
    """Data and the means to search it, for the length of one call."""

    threads: Threads

    def sum_over_parts(self, job: VectorJob, items: Codes, vector: NDArray[Any]) -> Any:
        """Run ``job(part, its share of vector)`` on each part of the data, and add up the arrays.

        A part is a `Database` of some transactions with only `items`, numbered from 0 in that
        order. `vector` has a value for each transaction. Data in memory is a single part.
        """
