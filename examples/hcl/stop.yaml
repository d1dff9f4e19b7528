# `stop` is the default. `post` ends ABEND, the order fails, and `report` waits.
# Confirm the run of `post` to start `report`, or resume the order to run `post` again.
workflow: hcl/stop
jobs:
  post:
    run: |
      [ "$ORCHMON_RESTART" ] || { echo "the ledger is locked" >&2; exit 1; }
      echo posted
    recovery: stop
  report: echo reported
steps: [post, report]
---
# With a recovery job, `stop` goes on if that job succeeds. `post` is not run again.
workflow: hcl/stop-after
jobs:
  post:
    run: echo "the ledger is locked" >&2; exit 1
    recovery: stop after post-tomorrow
  post-tomorrow: echo "$ORCHMON_FAILED_JOB ended with $ORCHMON_FAILED_RETURN_CODE; its entries go into the next batch"
  report: echo reported
steps: [post, report]
