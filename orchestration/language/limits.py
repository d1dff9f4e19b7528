"""How much one file may hold. Aliases count as if written out."""

MAX_BYTES = 5 * 1024 * 1024
MAX_VALUES = 250_000
MAX_STEPS = 5_000
MAX_LEVELS = 50
MAX_NESTING = 4 * MAX_LEVELS + 10  # of YAML's lists and mappings: a fork spends up to four on each level
MAX_FAULTS = 200
