# Both jobs fail once. Compare their runs' logs: `keeps` prints the same time twice, and `resets` a later one.
workflow: activebatch/active-variables
jobs:
  keeps: &job
    run: |
      echo "the cut-off is $CUT_OFF"
      [ "$ABAT_RESTART" = TRUE ] || { echo "the source is not ready" >&2; exit 1; }
    env: {CUT_OFF: {from: date +%T}}
    recovery: {on_failure: restart, every: 1s}
  resets:
    <<: *job
    recovery: {on_failure: restart, every: 1s, reset_variables: true}
steps: [keeps, resets]
