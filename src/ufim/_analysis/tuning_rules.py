"""Constants of the rule search that change only speed and memory. All are estimates."""

# Items in the antecedents that are tried in one step. More spread Python's overhead, and fewer
# stay in the cache.
RULE_CODES_AT_ONCE = 1 << 19

# Rules whose generalisations are listed together. More share more of them, and take more memory.
RULES_COMPARED_AT_ONCE = 1 << 14
