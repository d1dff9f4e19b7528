# Restarts the orders of outage.yaml once their target is back: one as a trial, then the rest.
# Errors with another cause stay on the list.
restart_rule: lobster/target-is-back
match: {workflow: lobster/send, phase: run, return_code: 7, text: connection refused}
probe: test ! -e "${TMPDIR:-/tmp}/orchmon-example-target-down"
every: 5s
