# `fetch` fails once, and its rerun succeeds. `repeatevery 0005` would wait five minutes before each rerun.
workflow: hcl/rerun
jobs:
  fetch:
    run: |
      [ "$ORCHMON_RESTART" ] || { echo "the line is busy" >&2; exit 1; }
      echo fetched
    recovery: rerun same_workstation repeatevery 0000 for 3 attempts
  report: echo reported
steps: [fetch, report]
---
# load, free-space, load, report. The monitor shows the second `load`; Run instances shows all four.
workflow: hcl/rerun-after
jobs:
  load:
    run: |
      [ "$ORCHMON_RESTART" ] || { echo "No space left on device" >&2; exit 1; }
      echo loaded
    recovery: rerun for 2 attempts after free-space
  free-space: echo "made room for $ORCHMON_FAILED_JOB"
  report: echo reported
steps: [load, report]
