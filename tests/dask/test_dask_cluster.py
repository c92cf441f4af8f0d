"""Both kinds of distributed mining, on a real cluster of processes."""

import gc
import os
import signal
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from agreement import MEASURES, TARGETS, assert_same, assert_same_rules, mixed_matrix
from distributed import Client, LocalCluster, WorkerPlugin

import ufim
from ufim.cli import main

MATRIX = mixed_matrix(300, 6)
ROW_CHUNKS = (0, 1, 120, 0, 179)

# Starting a cluster takes seconds, so all of these are left to the sweeps.
pytestmark = [pytest.mark.usefixtures("kept_apart"), pytest.mark.sweep]


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_until_idle(client):
    tasks = client.cluster.scheduler.tasks
    wait_until(lambda: all(task.state in ("memory", "released") for task in list(tasks.values())))


def scattered_long_frame():
    rows, items = np.nonzero(MATRIX)
    frame = pd.DataFrame({"tid": rows.astype(str), "item": items, "p": MATRIX[rows, items]})
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("measure", MEASURES)
def test_every_measure_and_target(client, measure, target):
    options = {"min_count": 30, "measure": measure, "target": target}
    expected = ufim.mine(MATRIX, **options)
    assert_same(ufim.mine(MATRIX, executor=client.get_executor(), **options), expected)
    assert_same(ufim.dask.mine(da.from_array(MATRIX, (ROW_CHUNKS, 6)), **options), expected)


@pytest.mark.parametrize("algorithm", ["auto", "apriori"])
def test_the_model_travels_to_the_workers(client, algorithm, monkeypatch):
    monkeypatch.undo()  # so that "auto" gathers the partitions
    matrix = np.hstack([MATRIX, np.random.default_rng(0).dirichlet([1, 1, 1], 300)])
    model, parents = {"existence": MATRIX[:, 1], "counts": np.arange(300) % 3}, {6: "P", 7: "P"}
    data = ufim.dask.Partitions(da.from_array(matrix, (ROW_CHUNKS, 9)), hierarchy=parents, **model)
    expected = ufim.mine(ufim.Database(matrix, **model).with_hierarchy(parents), 0.05)
    assert data.exclusive == ((6, 7, 8, "P"),)
    assert_same(ufim.dask.mine(data, 0.05, algorithm=algorithm), expected)


def test_top_k_and_apriori_on_the_executor(client):
    for options in ({"top_k": 20}, {"min_count": 10, "algorithm": "apriori"}):
        found = ufim.mine(MATRIX, executor=client.get_executor(), **options)
        assert_same(found, ufim.mine(MATRIX, **options))
    with pytest.raises(TypeError, match=r"client\.get_executor\(\)"):
        ufim.mine(MATRIX, 0.1, executor=client)


def test_a_shuffled_table_and_its_result_once_the_client_is_gone(cluster):
    frame = scattered_long_frame()
    with Client(cluster, set_as_default=False) as client:
        found = ufim.dask.mine(dd.from_pandas(frame, 4), 0.1, target="maximal", client=client)
        assert any("ufim_held" in name for name in cluster.scheduler.task_prefixes)
        wait_until(lambda: not cluster.scheduler.tasks)
    expected = ufim.mine(frame, 0.1, target="maximal")
    assert_same(found, expected)
    assert_same_rules(found, expected)


@pytest.mark.parametrize("closed", ["client", "cluster"])
def test_a_shuffled_handle_outlives_its_cluster(closed):
    frame = scattered_long_frame()
    local = {
        "n_workers": 1,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    # A client that loses its cluster leaves itself behind in Dask's configuration.
    restored = dask.config.set(scheduler=None)
    with restored, LocalCluster(**local) as cluster, Client(cluster) as client:
        data = ufim.dask.Partitions(dd.from_pandas(frame, 4))
        (client if closed == "client" else cluster).close()
        assert_same(ufim.dask.mine(data, 0.2), ufim.mine(frame, 0.2))


def killer(marker, task_name, n_spared):
    class Killer(WorkerPlugin):
        """Ends the first worker process that starts enough such tasks."""

        n_started = 0

        def transition(self, key, start, finish, **_):
            self.n_started += finish == "executing" and task_name in str(key)
            if self.n_started > n_spared:
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    return Killer()


@pytest.mark.parametrize("mode", ["executor", "partitions"])
def test_a_worker_killed_in_mid_run(client, mode, tmp_path):
    marker = tmp_path / "killed"
    client.register_plugin(
        killer(marker, "ufim_task" if mode == "executor" else "ufim_sketch2", 2), "killer"
    )
    try:
        if mode == "executor":
            data = mixed_matrix(300, 14)
            found = ufim.mine(data, top_k=500, executor=client.get_executor())
            expected = ufim.mine(data, top_k=500)
        else:  # which also loses the shuffled partitions that the worker held
            data = scattered_long_frame()
            found, expected = ufim.dask.mine(dd.from_pandas(data, 8), 0.1), ufim.mine(data, 0.1)
    finally:
        client.unregister_worker_plugin("killer")
    assert marker.exists()
    assert_same(found, expected)


def test_the_only_copy_of_the_database_dies_with_its_worker(client, monkeypatch):
    scatter, copies = client.scatter, []

    def scatter_and_lose_the_first(*arguments, **options):
        copies.append(scatter(*arguments, **options))
        if len(copies) == 1:
            holder = list(client.who_has(copies)[copies[0].key])
            client.run(lambda: threading.Timer(0.3, os._exit, [1]).start(), workers=holder)
            wait_until(lambda: copies[0].status != "finished")
        return copies[-1]

    monkeypatch.setattr(client, "scatter", scatter_and_lose_the_first)
    assert_same(ufim.mine(MATRIX, 0.1, executor=client.get_executor()), ufim.mine(MATRIX, 0.1))
    assert len(copies) == 2


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_database_does_not_go_into_the_graph(client):
    db = ufim.Database(mixed_matrix(300_000, 6))
    assert_same(ufim.mine(db, 0.3, executor=client.get_executor()), ufim.mine(db, 0.3))


def slow_array(folder, n_partitions, value):
    """Each partition leaves a file behind when it is made."""

    def make(number):
        (folder / str(number)).touch()
        time.sleep(0.05)
        return np.full((5, 2), value)

    parts = [da.from_delayed(dask.delayed(make)(i), (5, 2), float) for i in range(n_partitions)]
    return da.concatenate(parts)


def test_a_bad_value_is_named_and_cancels_the_other_tasks(client, tmp_path):
    with pytest.raises(ValueError, match=r"^partition \d+, row 0, item 0: 2\.0 is not a prob"):
        ufim.dask.mine(slow_array(tmp_path, 200, 2.0), 0.1)
    wait_until_idle(client)
    assert len(list(tmp_path.iterdir())) < 100


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
@pytest.mark.parametrize("mode", ["executor", "partitions"])
def test_ctrl_c_cancels_the_outstanding_tasks(client, mode, tmp_path):
    def interrupt():
        wait_until(lambda: client.cluster.scheduler.n_tasks > n_before + 4)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    n_before = client.cluster.scheduler.n_tasks
    data = slow_array(tmp_path, 200, 0.5)
    endless = np.random.default_rng(0).uniform(0.99, 1, (200, 60))
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt) as caught:  # which keeps the frames, as a notebook does
        if mode == "executor":
            ufim.count(endless, 0.1, executor=client.get_executor())
        else:
            ufim.dask.mine(data, 0.1)
    wait_until_idle(client)
    assert caught.traceback
    assert len(list(tmp_path.iterdir())) < 100


def test_the_command_line_takes_an_address(cluster, tmp_path, capsys):
    frame = pd.DataFrame(np.ceil(MATRIX), columns=list("abcdef"))
    frame.to_csv(tmp_path / "data.csv", index=False)
    dd.from_pandas(frame, 3).to_parquet(tmp_path / "folder")
    options = ["--min-support", "0.1", "--target", "closed"]
    assert main(["mine", str(tmp_path / "data.csv"), *options]) == 0
    expected = capsys.readouterr().out
    options += ["--scheduler", cluster.scheduler_address]
    for name in ("data.csv", "folder"):
        n_before = cluster.scheduler.n_tasks
        assert main(["mine", str(tmp_path / name), *options]) == 0
        assert capsys.readouterr().out == expected
        assert cluster.scheduler.n_tasks > n_before


def test_workers_hold_no_database_soon_after_a_call(client):
    def n_kept():  # which workers cannot import from the tests' helpers
        return sum(type(each) is ufim.Database for each in gc.get_objects())

    wait_until(lambda: not any(client.run(n_kept).values()))  # those of interrupted calls
    batches = ufim.stream(mixed_matrix(300, 12), 0.01, batch_size=9, executor=client.get_executor())
    assert any(any(client.run(n_kept).values()) for _ in batches)
    batches.close()
    wait_until(lambda: not any(client.run(n_kept).values()))
