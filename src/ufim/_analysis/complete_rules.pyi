from ufim._analysis.rule_search import RuleQuery
from ufim._base.ragged import Codes
from ufim._results.itemsets import Itemsets

def complete_rules(itemsets: Itemsets, query: RuleQuery) -> Codes: ...
