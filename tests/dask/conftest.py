import re

import dask
import pytest


@pytest.fixture
def kept_apart(tune):
    """Treat small partitions as large ones are treated: neither joined nor gathered."""
    tune(LEAST_TASK_SIZE=1, USUAL_PARTITION_SIZE=-1)


class PassLog(list):
    """A Dask scheduler that lists the name and the merged answer of each pass of a search.

    `opening` has the names of the other passes, and `n_threads` each pass's number of threads.
    """

    def __init__(self):
        self.opening, self.n_threads = [], []

    def __call__(self, graph, keys, **options):
        results = dask.get(graph, keys)
        name = re.search(r"ufim_([a-z0-9]+)|$", str(keys))[1] or "other"
        if re.match("sketch|band|screen|doubt|gather", name):
            is_nested = isinstance(keys[0], list)  # as older versions of Dask give them
            self.append((name, results[0][0] if is_nested else results[0]))
            self.n_threads.append(options["num_workers"])
        else:
            self.opening.append(name)
        return results


@pytest.fixture
def passes():
    log = PassLog()
    with dask.config.set(scheduler=lambda *arguments, **options: log(*arguments, **options)):
        yield log
