# A sender whose target can go down. Apply it with restart-rule.yaml or management-job.yaml, then:
#
#   orchmon submit lobster/target state=down --wait
#   orchmon submit lobster/send file=order_1.xml     # fails
#   orchmon submit lobster/send file=order_2.xml     # waits behind it
#   orchmon submit lobster/target state=up           # both are then delivered, in order
workflow: lobster/send
variables: {file: order_0.xml}
serial: true
jobs:
  send: |
    if [ -e "${TMPDIR:-/tmp}/orchmon-example-target-down" ]; then
      echo "Connection refused by erp.example.com:443 for $file" >&2
      exit 7
    fi
    echo "delivered $file"
steps: [send]
---
# Stands in for the target system: it is down while the file exists.
workflow: lobster/target
variables: {state: up}
jobs:
  stop: touch "${TMPDIR:-/tmp}/orchmon-example-target-down"
  start: rm -f "${TMPDIR:-/tmp}/orchmon-example-target-down"
steps:
  - if: state == "down"
    then: [stop]
    else: [start]
