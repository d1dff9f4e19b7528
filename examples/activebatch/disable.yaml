# A failure disables the workflow, so that no more orders run into the same trouble.
# `orchmon enable activebatch/disable` lets them in again.
workflow: activebatch/disable
jobs:
  pay:
    run: |
      [ "$ABAT_RESTART" = TRUE ] || { echo "the totals do not match" >&2; exit 1; }
      echo paid
    recovery: {on_failure: disable}
steps: [pay]
