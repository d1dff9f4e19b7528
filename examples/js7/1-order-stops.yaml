# Nothing handles the error, so the order becomes `failed` at `pack`, with no outcome yet.
# Resume it there, at `pick` or at `ship`; or suspend or cancel it.
workflow: js7/order-stops
jobs:
  pick: echo picked
  pack: |
    [ "$ORCHMON_RESTART" ] || { echo "out of boxes" >&2; exit 1; }
    echo packed
  ship: echo shipped
steps: [pick, pack, ship]
