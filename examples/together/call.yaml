# Two statements go out through one shared workflow, which sends one file at a time.
# Submit together/statements. Its last job prints both receipts.
workflow: together/send
variables: {file: {required: true}, receipt: ""}
serial: true
jobs:
  send: echo "sending $file"; orchmon set receipt "receipt-for-$file"
steps: [send]
---
workflow: together/statements
variables: {banks: [north, south], receipt: ""}
jobs:
  report: echo "$receipt"
steps:
  - for_each: bank
    in: banks
    returns: receipt
    steps:
      - {call: together/send, variables: {file: $bank.csv}, returns: receipt}
  - report
