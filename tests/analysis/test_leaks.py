"""Thousands of calls leave the C heap and Python's as they were."""

import contextlib
import ctypes
import gc
import sys
from itertools import cycle, islice

import numpy as np
import pytest

import ufim

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="asks glibc about its heap")


class Mallinfo(ctypes.Structure):
    _fields_ = (("fields", ctypes.c_size_t * 10),)


def heap_bytes():
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if mallinfo is None:
        return 0
    mallinfo.restype = Mallinfo
    fields = mallinfo().fields
    return fields[4] + fields[7]  # mapped blocks, and others in use


def calls():
    random = np.random.default_rng(0)
    dense = random.random((300, 5)) ** (np.arange(5) > 0)
    sparse = ufim.Database(random.random((200, 90)) * (random.random((200, 90)) < 0.02))
    return [
        lambda: ufim.pfim(dense, 0.2, n_jobs=1),
        lambda: ufim.pfim(dense, 0.4, tau=1e-12, n_jobs=2),
        lambda: ufim.pfcim(sparse, min_count=1, tau=0.2, n_jobs=1),
        lambda: ufim.mine(dense > 0.3, 0.2, target="maximal", n_jobs=1),
        lambda: ufim.pfim(dense, 0.2, algorithm="apriori", method="dp", n_jobs=1),
        lambda: ufim.apriori_approx(dense, top_k=5, include=[1], n_jobs=1),
        lambda: ufim.count(dense, 0.2, n_jobs=1),
        lambda: next(ufim.stream(dense, 0.1, batch_size=2, n_jobs=1)),
        lambda: ufim.pfim(dense, 0.1, max_itemsets=3, n_jobs=1),
        lambda: ufim.evaluate(dense, [[1, 2, 3]], 0.1),
        lambda: ufim.frequentness(dense.T, 250),
        lambda: ufim.probabilistic_support(dense.T),
        lambda: ufim.support_distribution(dense.T),
    ]


def usage_after(calls, n_calls):
    for call in islice(cycle(calls), n_calls):
        with contextlib.suppress(ufim.TooManyItemsetsError):
            call()
    gc.collect()
    return np.array([heap_bytes(), sys.getallocatedblocks()])


@pytest.mark.parametrize("n_each", [100, pytest.param(800, marks=pytest.mark.sweep)])
def test_many_calls_leak_nothing(tune, n_each):
    before, block = heap_bytes(), bytearray(1 << 20)
    if heap_bytes() - before < len(block) // 2:
        pytest.skip("this allocator does not report its use")
    tune(WORK_BEFORE_THREADS=1)
    mixture = calls()
    warm = usage_after(mixture, n_each * len(mixture) // 4)
    n_bytes, n_objects = usage_after(mixture, n_each * len(mixture)) - warm
    # The smallest native buffer takes 128 bytes. Python's own caches may keep some objects.
    assert n_bytes < n_each * 100
    assert n_objects < 500
