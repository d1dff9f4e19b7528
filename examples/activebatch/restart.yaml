# After a failure the job restarts on the same workstation; if that is lost, on another of the pool.
# Both kinds count towards the same five restarts.
workflow: activebatch/restart
jobs:
  copy:
    run: |
      [ "$ABAT_RESTART" = TRUE ] || { echo "the share is not mounted yet" >&2; exit 1; }
      echo "copied on $ORCHMON_WORKSTATION"
    recovery: {on_failure: restart, on_machine_failure: failover, attempts: 5, every: 1s}
steps: [copy]
---
# Restart & Failover: another member of the pool takes the job, or the same one if it is alone.
workflow: activebatch/failover
jobs:
  render:
    run: |
      [ "$ABAT_RESTART" = TRUE ] || { echo "out of memory on $ORCHMON_WORKSTATION" >&2; exit 1; }
      echo "rendered on $ORCHMON_WORKSTATION"
    recovery: {on_failure: failover}
steps: [render]
