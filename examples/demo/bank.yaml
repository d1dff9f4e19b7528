# A bank's night in eight minutes. It is written to begin at 00:00, and the demo moves all its times to the present.
# The cron lines have six fields, so that they begin with the second.
calendar: demo-bank
description: The bank's business days. The demo opens the day on which it is started
timezone: UTC
day_starts: "00:00"
holidays: XECB
open: []
---
resource: ledger-db
description: Connections to the ledger's database
capacity: 2
---
workflow: cards/clearing
description: Clear the day's card payments
calendar: demo-bank
schedule: {cron: "0 0 0 * * *"}
jobs:
  clear: {run: 'echo "clearing 88,120 payments"; sleep 35', needs: ledger-db, usually: 35s}
steps: [clear]
---
workflow: finance/statements
description: Write the account statements, once the cards are cleared and the books are closed
calendar: demo-bank
schedule: {cron: "3 0 0 * * *"}
jobs:
  write: {run: 'echo "writing 61,004 statements"; sleep 50', needs: ledger-db, usually: 50s}
steps:
  - wait: [{workflow: finance/nightly-close}, {workflow: cards/clearing}]
  - write
---
workflow: payroll/transfer
description: Send the salaries to the clearing house before it closes
calendar: demo-bank
schedule: {cron: "0 2 0 * * *"}
deadline: "00:08"
jobs:
  transfer: {run: 'echo "sending 9,310 salaries"; sleep 45', usually: 45s}
steps:
  - wait: {workflow: finance/statements}
  - transfer
---
workflow: ledger/reorg
description: Reorganise the tables, which needs the whole database
calendar: demo-bank
schedule: {cron: "5 0 0 * * *"}
priority: 20
jobs:
  reorg: {run: 'echo "reorganising 14 tables"; sleep 40', needs: {ledger-db: all}, usually: 40s}
steps: [reorg]
---
# The card processor's file comes 90 seconds late, which is too late for risk/report. Release the order to save it.
workflow: visa/settlement
description: Book the card processor's settlement file
calendar: demo-bank
schedule: {cron: "0 0 0 * * *"}
variables: {inbox: /srv/inbox}
jobs:
  book: {run: 'echo "booking the settlement of $ORCHMON_ORDER_DATE"; sleep 60', usually: 60s}
steps:
  - wait: {file: "$inbox/visa_${order_date:%Y%m%d}.csv", stable: 2s}
    deadline: 10s
  - book
---
workflow: risk/report
description: Report the day's exposure to the regulator
calendar: demo-bank
schedule: {cron: "0 1 0 * * *"}
deadline: 2m
jobs:
  report: {run: 'echo "reporting the exposure"; sleep 100', usually: 100s}
steps:
  - wait: {workflow: visa/settlement}
  - report
