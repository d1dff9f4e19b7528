# A job's own mail settings replace the general ones. Add addresses to `to`: while it is empty, no mail is sent.
workflow: js7/mail
jobs:
  invoice:
    run: echo invoiced
    mail: {on: [error, warning, success], to: [], cc: [], bcc: []}
  tidy-up:
    run: echo "nothing to tidy" >&2; exit 1
    recovery: continue
    notify: false  # not even the feed hears of this job
steps: [invoice, tidy-up]
