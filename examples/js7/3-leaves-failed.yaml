# The order leaves with a failed outcome, and needs no operator. `ship` never runs.
workflow: js7/leaves-failed
jobs:
  pick: echo picked
  charge: echo "the card was declined" >&2; exit 1
  ship: echo shipped
steps:
  - try: [pick, charge]
    catch:
      - finish: failed
        message: Not paid
  - ship
