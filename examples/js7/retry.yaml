# `upload` fails twice, and each time the block begins again at `connect`. The last delay serves all later tries.
workflow: js7/retry
jobs:
  connect: echo connected
  upload:
    run: |
      echo "try $TRY_COUNT of $MAX_TRIES"
      [ "$TRY_COUNT" -ge 3 ] || { echo "Connection reset by peer" >&2; exit 1; }
    env: {TRY_COUNT: $js7TryCount, MAX_TRIES: $js7MaxTries}
  verify: echo verified
steps:
  - retry: [connect, upload, verify]
    tries: 10
    delays: [1s, 2s, 3s]
---
# Unlimited tries, with an extra job from the second one on.
workflow: js7/retry-unlimited
jobs:
  reconnect: echo reconnected
  upload:
    run: |
      [ "$TRY_COUNT" -ge 3 ] || { echo "Connection reset by peer" >&2; exit 1; }
    env: {TRY_COUNT: $js7TryCount}
steps:
  - retry:
      - if: $js7TryCount > 1
        then: [reconnect]
      - upload
    tries: unlimited
