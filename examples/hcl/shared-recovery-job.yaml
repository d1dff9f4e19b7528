# One recovery job can serve many workflows.
workflow: hcl/toolbox
jobs:
  unlock: echo "released the locks"
steps: [unlock]
---
# It is named as WORKSTATION#WORKFLOW/JOB. Here it runs in the pool `default`.
workflow: hcl/shared-recovery-job
jobs:
  post:
    run: |
      [ "$ORCHMON_RESTART" ] || { echo "the ledger is locked" >&2; exit 1; }
      echo posted
    recovery: rerun after default#hcl/toolbox/unlock
steps: [post]
