"""Check a question's arguments, and start the threads and the backend that it needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Unpack

from ufim._backends.backend import Backend
from ufim._backends.plan import open_backend
from ufim._base.progress import Callback, reporting
from ufim._base.threads import Threads, thread_count
from ufim._data.database import as_database
from ufim._search.options import DEFAULTS, Options
from ufim._search.query import Query, make_query


class Run(NamedTuple):
    """What a question needs while it is being answered."""

    backend: Backend
    query: Query
    parameters: dict[str, Any]  # for the result to show
    report: Callback | None


class Call:
    """A question's arguments, checked. `running` starts what they need, and ends it.

    `data` is anything that `Database` takes, or `ufim.dask.Partitions`.
    """

    def __init__(
        self, data: Any, min_support: float | None = None, **given: Unpack[Options]
    ) -> None:
        self._options = {**DEFAULTS, **given}
        self._n_threads = thread_count(self._options["n_jobs"])
        if hasattr(type(data), "_backend"):
            check_suits_partitions(given)
            self.source = data
        else:
            self.source = as_database(data, self._n_threads)
        self.query, self.parameters = make_query(self.source, min_support, **given)

    @contextmanager
    def running(self) -> Iterator[Run]:
        algorithm, executor = self._options["algorithm"], self._options["executor"]
        with (
            reporting(self._options["progress"]) as report,
            Threads(self._n_threads) as threads,
            open_backend(self.source, threads, algorithm, executor) as backend,
        ):
            yield Run(backend, self.query, self.parameters, report)


def check_suits_partitions(options: Options) -> None:
    """Refuse the options that need all the rows in one place."""
    has_executor = options.get("executor") is not None
    if has_executor or options.get("algorithm") == "depth-first":
        option = "executor=" if has_executor else "algorithm='depth-first'"
        raise ValueError(
            f"{option} needs all the transactions on every worker, so it is for ufim.mine; "
            "partitions are searched level by level, on Dask's client"
        )
    if options.get("method") == "dp":
        raise ValueError(
            "method='dp' takes the transactions one after another, which partitions cannot; "
            "the default gives the same answer"
        )
