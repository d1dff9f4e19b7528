# `warm-cache` ends ABEND, and `report` runs all the same.
workflow: hcl/continue
jobs:
  warm-cache:
    run: echo "the cache is full" >&2; exit 1
    recovery: continue
  report: echo reported
steps: [warm-cache, report]
---
# The recovery job runs in between. Only if it could not even start would the order stop.
workflow: hcl/continue-after
jobs:
  warm-cache:
    run: echo "the cache is full" >&2; exit 1
    recovery: continue after empty-cache
  empty-cache: echo emptied
  report: echo reported
steps: [warm-cache, report]
