"""The default number of threads respects a container's quota."""

import math

import pytest

from ufim._base import threads

V1, V2 = "sys/fs/cgroup/cpu/", "sys/fs/cgroup/"


def version_1(folder, quota):
    return {
        f"{V1}{folder}cpu.cfs_quota_us": f"{quota}\n",
        f"{V1}{folder}cpu.cfs_period_us": "100000\n",
    }


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        (None, {}, math.inf),
        ("0::/\n", {V2 + "cpu.max": "max 100000\n"}, math.inf),
        ("0::/\n", {V2 + "cpu.max": "150000 100000\n"}, 1.5),
        ("0::/a/b\n", {V2 + "a/cpu.max": "200000 100000\n", V2 + "a/b/cpu.max": "max 100000\n"}, 2),
        ("0::/a/b\n", {V2 + "a/cpu.max": "200000 100000\n", V2 + "a/b/cpu.max": "5 10\n"}, 0.5),
        ("3:cpuset:/\n2:cpu,cpuacct:/\n0::/\n", version_1("", -1), math.inf),
        ("2:cpu,cpuacct:/docker/1f\n", version_1("", 300000), 3),  # which sees only its own group
        ("2:cpu:/job:1\n", version_1("", -1) | version_1("job:1/", 50000), 0.5),
    ],
)
def test_the_quota_of_either_version(tmp_path, groups, files, quota):
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert threads.cpu_quota(str(tmp_path)) == quota


@pytest.mark.parametrize(("quota", "n_threads"), [(0.3, 1), (2.5, 3), (100, 64), (math.inf, 64)])
def test_only_the_default_follows_the_quota(monkeypatch, quota, n_threads):
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    assert threads.thread_count(-1) == n_threads
    assert threads.thread_count(8) == 8
