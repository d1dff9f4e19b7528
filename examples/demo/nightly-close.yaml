# `load` fails three times, so its reruns are used up and the order waits for you.
# payroll/transfer depends on it, so the failure says by when to resume it.
# Resume it: the fourth run goes on from its checkpoint, and succeeds.
workflow: finance/nightly-close
description: Close the day's books
variables: {region: emea}
calendar: demo-bank
schedule: {cron: "0 0 0 * * *"}
jobs:
  extract:
    run: |
      for table in accounts invoices payments; do
        echo "extracting $region.$table for $ORCHMON_ORDER_DATE"
        sleep 0.2
      done
    usually: 1s
  validate:
    run: |
      echo "checked 1,204,332 rows"
      echo "3 invoices have no cost centre" >&2
      exit 1
    return_codes: {success: 0, warning: 1}
    usually: 1s
  free-space: echo "dropped last week's staging tables"
  load:
    run: |
      partition=$((${ORCHMON_CHECKPOINT:-0} + 1))
      echo "loading partition $partition of 4 (301,083 rows)"
      sleep 0.4
      orchmon checkpoint "$partition"
      if [ "$partition" -lt 4 ]; then
        echo "unable to extend table LEDGER: tablespace USERS is full" >&2
        exit 3
      fi
      echo "all partitions are loaded"
    recovery: rerun for 2 attempts after free-space
    runbook: Add a data file to the tablespace, then resume
    usually: 2s
  publish: {run: echo "the books of $ORCHMON_ORDER_DATE are published"; sleep 1, usually: 1s}
  report: {run: echo "the report is written"; sleep 1, usually: 1s}
  archive: {run: echo "the extracts are archived"; sleep 1, usually: 1s}
steps:
  - extract
  - validate
  - load
  - retry: [publish]
    tries: 10
    delays: [10s, 20s, 30s]
  - fork:
      report: [report]
      archive: [archive]
