"""Column names that say where a row comes from, and so cannot name a feature."""

ORIGIN = ("module", "context", "observation")
CALL_SITE = ("caller", "callee", "file", "line", "column", "outcome")
REWARD = "reward"
NOT_FEATURES = frozenset({*ORIGIN, *CALL_SITE, REWARD})

DERIVED = ("row", "policy_decision", "policy_confidence")
"""What a download adds to the logged columns. Loading it back drops them."""
