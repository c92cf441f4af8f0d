"""Every miner shows the same options, and takes no others."""

import inspect

import pytest

import ufim
from ufim._search.options import DEFAULTS

MINE = inspect.signature(ufim.mine).parameters
FIXED = {
    "pfim": {"target", "measure"},
    "pfcim": {"target", "measure"},
    "apriori_approx": {"measure"},
    "count": set(),
    "stream": set(),
}


def assert_shows(function, names):
    shown = inspect.signature(function).parameters
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in shown.values())
    for name in names:
        assert shown[name].default == MINE[name].default
        assert shown[name].annotation is not inspect.Parameter.empty
    with pytest.raises(TypeError, match=rf"{function.__name__}\(\) got an unexpected .* 'tua'"):
        function([["a"]], 0.5, tua=0.9)
    return shown.keys()


def test_mine_spells_out_the_one_definition():
    assert {name: MINE[name].default for name in list(MINE)[2:]} == DEFAULTS


@pytest.mark.parametrize("name", FIXED)
def test_the_other_miners_show_those_of_mine(name):
    wanted = MINE.keys() - FIXED[name]
    assert assert_shows(getattr(ufim, name), wanted) - {"batch_size"} == wanted


@pytest.mark.parametrize("name", ["mine", "count", "stream"])
def test_dask_miners_show_those_of_partitions_too(name):
    pytest.importorskip("dask")
    from ufim.dask.mining import DaskOptions

    wanted = MINE.keys() | inspect.signature(ufim.dask.Partitions).parameters.keys()
    assert assert_shows(getattr(ufim.dask, name), MINE) - {"batch_size"} == wanted
    assert DaskOptions.__annotations__.keys() == wanted - {"data", "min_support"}
    shown = inspect.signature(getattr(ufim.dask, name)).parameters
    for option, parameter in inspect.signature(ufim.dask.Partitions).parameters.items():
        assert shown[option].default == parameter.default
