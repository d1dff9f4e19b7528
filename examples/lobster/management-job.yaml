# The management profile as a workflow, for choices that a restart rule cannot express: each minute it checks
# the target of outage.yaml, reads the error list, and hands order ids, one a line, to the restart.
workflow: lobster/management
schedule: {cron: "* * * * *", timezone: UTC, overlap: skip}
jobs:
  restart-errors: |
    if [ -e "${TMPDIR:-/tmp}/orchmon-example-target-down" ]; then
      echo "the target is still down"
      exit 0
    fi
    ids=$(orchmon errors list --workflow lobster/send --phase run --ids)
    [ -z "$ids" ] || echo "$ids" | orchmon errors restart
steps: [restart-errors]
