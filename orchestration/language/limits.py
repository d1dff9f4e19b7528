"""How much one file may hold. Aliases count as if written out."""

MAX_BYTES = 5 * 1024 * 1024
MAX_VALUES = 250_000
MAX_STEPS = 5_000
MAX_LEVELS = 50
MAX_NESTING = 4 * MAX_LEVELS + 10  # This counts YAML's lists and mappings. A fork takes up to four for each level.
MAX_FAULTS = 200
