# A job stream with conditional dependencies. `live-rates` ends ABEND, so `cached-rates` runs and `archive-rates`
# is SUPPR. Submit it with feed=up for the other way round. `invoices` depends on neither.
workflow: hcl/stream
variables: {feed: down}
jobs:
  open-day: echo opened
  live-rates:
    run: |
      [ "$feed" = up ] || { echo "the rate feed is down" >&2; exit 1; }
    recovery: continue
  archive-rates: echo archived
  cached-rates: echo "using yesterday's rates"
  invoices: echo invoiced
  close-day: echo closed
steps:
  - stream:
      open-day:
      live-rates: {follows: open-day}
      invoices: {follows: open-day}
      archive-rates: {follows: {job: live-rates, if: succ}}
      cached-rates: {follows: {job: live-rates, if: [abend, fail]}}
      close-day:
        follows:
          - invoices
          - {job: archive-rates, if: [succ, suppr]}
          - {job: cached-rates, if: [succ, suppr]}
