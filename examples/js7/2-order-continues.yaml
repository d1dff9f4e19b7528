# An empty catch lets the order go on with `ship`. The error is still notified.
workflow: js7/empty-catch
jobs:
  pick: echo picked
  gift-wrap: echo "out of paper" >&2; exit 1
  ship: echo shipped
steps:
  - try: [pick, gift-wrap]
    catch: []
  - ship
---
# A job in the catch makes up for the error. If it failed too, the order would stop there.
workflow: js7/catch-with-a-job
jobs:
  pick: echo picked
  gift-wrap: echo "out of paper" >&2; exit 1
  add-voucher: echo "added a voucher instead"
  ship: echo shipped
steps:
  - try: [pick, gift-wrap]
    catch: [add-voucher]
  - ship
