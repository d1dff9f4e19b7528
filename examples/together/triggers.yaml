# Each file in ~/orchmon-inbox starts an import, and each import that succeeds starts a report for the same date.
# Make that folder, apply this file, and put a file into it whose name ends in .csv.
workflow: together/import
variables: {path: {required: true}}
trigger: {file: ~/orchmon-inbox/*.csv, stable: 1s, set: path}
jobs:
  count: wc -l < "$path"
steps: [count]
---
workflow: together/report
trigger: {workflow: together/import}
jobs:
  report: echo "the report for $ORCHMON_ORDER_DATE"
steps: [report]
