"""Exact and fast frequent itemset mining from uncertain data."""

import importlib as _importlib
import typing as _typing

from ufim import _stored  # noqa: F401 (it defines the pickles)
from ufim._analysis.mining import apriori_approx, count, mine, pfcim, pfim, stream
from ufim._base.progress import Progress
from ufim._base.version import __version__
from ufim._data.database import Database
from ufim._data.layout import UnclearLayout
from ufim._results.itemsets import Itemset, Itemsets
from ufim._results.rules import Rule, Rules
from ufim._search.apriori import apriori_gen
from ufim._search.limits import TooManyItemsetsError

# What mining does not need is imported on first use, from the module named here.
_ON_FIRST_USE = {
    "TooManyRulesError": "_analysis.rule_search",
    "association_rules": "_analysis.association",
    "contrast": "_analysis.contrasts",
    "dask": "dask",
    "datasets": "datasets",
    "estimate": "_analysis.estimation",
    "evaluate": "_analysis.evaluation",
    "frequentness": "_stats.distribution",
    "load": "_stored.parquet",
    "plot": "plot",
    "probabilistic_support": "_stats.distribution",
    "read": "_readers.reader",
    "show_config": "_kernels.config",
    "significance": "_analysis.significance",
    "support_distribution": "_stats.distribution",
    "surprising": "_analysis.surprise",
    "validate": "_analysis.validation",
}

if _typing.TYPE_CHECKING:  # the same, for editors
    from ufim import dask as dask
    from ufim import datasets, plot
    from ufim._analysis.association import association_rules
    from ufim._analysis.contrasts import contrast
    from ufim._analysis.estimation import estimate
    from ufim._analysis.evaluation import evaluate
    from ufim._analysis.rule_search import TooManyRulesError
    from ufim._analysis.significance import significance
    from ufim._analysis.surprise import surprising
    from ufim._analysis.validation import validate
    from ufim._kernels.config import show_config
    from ufim._readers.reader import read
    from ufim._stats.distribution import frequentness, probabilistic_support, support_distribution
    from ufim._stored.parquet import load
else:

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'ufim' has no attribute {name!r}")
        module = _importlib.import_module(f"ufim.{_ON_FIRST_USE[name]}")
        if name not in globals():  # importing a submodule puts it there
            globals()[name] = getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Database",
    "Itemset",
    "Itemsets",
    "Progress",
    "Rule",
    "Rules",
    "TooManyItemsetsError",
    "TooManyRulesError",
    "UnclearLayout",
    "__version__",
    "apriori_approx",
    "apriori_gen",
    "association_rules",
    "contrast",
    "count",
    "datasets",
    "estimate",
    "evaluate",
    "frequentness",
    "load",
    "mine",
    "pfcim",
    "pfim",
    "plot",
    "probabilistic_support",
    "read",
    "show_config",
    "significance",
    "stream",
    "support_distribution",
    "surprising",
    "validate",
]
