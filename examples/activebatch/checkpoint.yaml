# The first run breaks off in batch 3, and the restart begins there. The monitor shows the progress meanwhile.
workflow: activebatch/checkpoint
jobs:
  migrate:
    run: |
      batch=${ABAT_CHECKPOINTVAL:-1}
      while [ "$batch" -le 4 ]; do
        if [ "$batch" = 3 ] && [ "$ABAT_RESTART" != TRUE ]; then
          echo "deadlock in batch $batch" >&2
          exit 1
        fi
        sleep 1
        echo "batch $batch is done"
        orchmon progress $((batch * 25)) "batch $batch of 4"
        batch=$((batch + 1))
        abatchkpt "$batch"
      done
    recovery: {on_failure: restart}
steps: [migrate]
