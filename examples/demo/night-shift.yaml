# The rest of the night in bank.yaml, so that the monitor has every kind of row.
workflow: search/reindex
description: Rebuild the search index, reporting its progress
calendar: demo-bank
schedule: [{cron: "0 0 0 * * *"}, {cron: "0 3 0 * * *"}, {cron: "0 6 0 * * *"}]
jobs:
  snapshot: {run: echo "took a snapshot", usually: 1s}
  index:
    run: |
      percent=${ORCHMON_CHECKPOINT:-0}
      while [ "$percent" -lt 100 ]; do
        percent=$((percent + 1))
        printf 'segment %s \033[32mindexed\033[0m\n' "$percent"
        orchmon progress "$percent" "$((percent * 50))k of 5M rows"
        orchmon checkpoint "$percent"
        sleep 1
      done
    recovery: {on_machine_failure: restart, attempts: 10}
    usually: 110s
  switch: {run: echo "the new index is live", usually: 1s}
steps: [snapshot, index, switch]
---
workflow: billing/export
description: Upload invoices to a partner whose server answers only on the fifth try
calendar: demo-bank
jobs:
  collect: echo "collected 412 invoices"
  upload:
    run: |
      [ "$try" -ge 5 ] || { echo "SFTP handshake timed out" >&2; exit 255; }
      echo "uploaded"
    env: {try: $try_count}
  confirm: echo "the partner has confirmed"
steps:
  - collect
  - retry: [upload]
    tries: 10
    delays: [10s, 20s, 40s]
  - confirm
---
workflow: stores/rollup
description: Add up each shop's takings; one till is offline until its order is resumed
calendar: demo-bank
variables: {shops: []}
jobs:
  list-shops: printf '%s\n' bern graz lyon oslo porto riga | orchmon set shops -
  add-up: |
    if [ "$shop" = oslo ] && [ -z "$ORCHMON_RESTART" ]; then
      echo "the till in $shop sent no closing record" >&2
      exit 4
    fi
    echo "$shop is added up"
  total: echo "all shops are in"
steps:
  - list-shops
  - label: each-shop
    for_each: shop
    in: shops
    steps: [add-up]
  - total
---
workflow: ledger/post
description: Post batches strictly one after the other
calendar: demo-bank
serial: true
variables: {batch: "1"}
jobs:
  post:
    run: echo "posting batch $batch"; sleep 15
    recovery: {on_machine_failure: restart}
    usually: 15s
  reconcile: {run: echo "batch $batch is reconciled", usually: 1s}
steps: [post, reconcile]
---
workflow: warehouse/refresh
description: A job stream; each job starts when those that it follows have ended
calendar: demo-bank
schedule: [{cron: "10 0 0 * * *"}, {cron: "10 2 0 * * *"}, {cron: "10 4 0 * * *"}, {cron: "10 6 0 * * *"}]
jobs:
  customers: sleep 2
  products: sleep 1
  sales: sleep 3
  cubes: sleep 2
  page-the-dba: echo "only if sales fails"
steps:
  - label: refresh
    stream:
      customers: {}
      products: {}
      sales: {follows: [customers, products]}
      cubes: {follows: sales}
      page-the-dba: {follows: [{job: sales, if: abend}]}
