# The error only means that there is nothing to do, so the order leaves with a successful outcome.
workflow: js7/leaves-successful
jobs:
  connect: echo connected
  find-returns: echo "no returns today" >&2; exit 1
  refund: echo refunded
steps:
  - try: [connect, find-returns]
    catch:
      - finish: successful
        message: Nothing to refund
  - refund
