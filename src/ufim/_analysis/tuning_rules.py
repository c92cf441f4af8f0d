"""Constants of the rule search that change only speed and memory. All are estimates."""

# Items in the antecedents that are tried in one step. More spread Python's overhead, and fewer
# stay in the cache.
RULE_CODES_AT_ONCE = 1 << 19

# Rules whose generalisations are listed together. More share more of them, and take more memory.
RULES_COMPARED_AT_ONCE = 1 << 14

# The dives that foresee too many rules. More of them refuse answers that are nearer the limit.
RULE_DIVES = 1024

# A dive ends once its estimate is this many times the limit, when going on would add little proof.
RULE_DIVE_ENDS_AT = 30
