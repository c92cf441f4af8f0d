import pytest

from ufim.dask import surveyed


@pytest.fixture
def kept_apart(monkeypatch):
    """Treat small partitions as large ones are treated: neither joined nor gathered."""
    monkeypatch.setattr(surveyed, "_LEAST_TASK_SIZE", 1)
    monkeypatch.setattr(surveyed, "_MOST_JOINED_SIZE", -1)


@pytest.fixture
def passes(monkeypatch):
    """The name and the merged answer of each pass that is run, after the first."""
    seen, run = [], surveyed.Surveyed.run

    def recording(self, name, *arguments, **options):
        seen.append((name, run(self, name, *arguments, **options)))
        return seen[-1][1]

    monkeypatch.setattr(surveyed.Surveyed, "run", recording)
    return seen
