"""Exact and fast frequent itemset mining from uncertain data."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from ufim import _stored, datasets, plot  # noqa: F401 (_stored defines the pickles)
from ufim._analysis.association import association_rules
from ufim._analysis.contrasts import contrast
from ufim._analysis.evaluation import evaluate
from ufim._analysis.mining import apriori_approx, count, mine, pfcim, pfim, stream
from ufim._analysis.rule_search import TooManyRulesError
from ufim._analysis.significance import significance
from ufim._analysis.surprise import surprising
from ufim._analysis.validation import validate
from ufim._base.progress import Progress
from ufim._base.version import __version__
from ufim._data.database import Database
from ufim._kernels.config import show_config
from ufim._readers.reader import read
from ufim._results.itemsets import Itemset, Itemsets
from ufim._results.rules import Rule, Rules
from ufim._search.apriori import apriori_gen
from ufim._search.limits import TooManyItemsetsError
from ufim._stats.distribution import frequentness, probabilistic_support, support_distribution

__all__ = [
    "Database",
    "Itemset",
    "Itemsets",
    "Progress",
    "Rule",
    "Rules",
    "TooManyItemsetsError",
    "TooManyRulesError",
    "__version__",
    "apriori_approx",
    "apriori_gen",
    "association_rules",
    "contrast",
    "count",
    "datasets",
    "evaluate",
    "frequentness",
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


def __getattr__(name: str) -> _ModuleType:
    if name == "dask":  # optional, and slow to import
        return _import_module("ufim.dask")
    raise AttributeError(f"module 'ufim' has no attribute {name!r}")
