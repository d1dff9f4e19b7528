# The child order of `paper` fails and waits, while `goods` runs to its end. Resume the child, and `ship` follows.
# Cancel it, and the parent fails at the fork.
workflow: js7/fork
jobs:
  pick: echo picked
  pack: echo packed
  print-label: |
    [ "$ORCHMON_RESTART" ] || { echo "the printer is jammed" >&2; exit 1; }
    echo printed
  ship: echo shipped
steps:
  - fork:
      goods: [pick, pack]
      paper: [print-label]
  - ship
---
# JS7's ForkList: a job makes the list, and each line gets a child order.
workflow: js7/fork-list
variables: {shops: []}
jobs:
  list-shops: printf '%s\n' oslo rome bern | orchmon set shops -
  count-stock: echo "counted $shop"
  total: echo "all shops are counted"
steps:
  - list-shops
  - for_each: shop
    in: shops
    steps: [count-stock]
    max_parallel: 2
  - total
