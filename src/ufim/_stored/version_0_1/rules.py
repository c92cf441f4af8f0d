"""The rules of 0.1."""

from typing import Any

from ufim._results import rules
from ufim._results.row import Rule as Rule
from ufim._results.sets import Sets
from ufim._results.source import DetachedSource


def Rules(sets: Sets, supports: Any, *fields: Any) -> rules.Rules:
    """Make today's rules from the arguments of the old class."""
    *splits, n_transactions, parameters = fields
    source = DetachedSource(sets.items, n_transactions, n_transactions)
    return rules.Rules(source, sets, supports, rules.Splits(*splits), {}, parameters)
