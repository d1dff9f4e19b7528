# Code 1 is a warning: it is notified, and the order goes on. Submit it with code=2 for an error.
workflow: js7/warning
variables: {code: 1}
jobs:
  pick:
    run: echo picked
    return_codes: &codes {success: 0, warning: 1}
  weigh:
    run: echo "heavier than declared"; exit "$code"
    return_codes: *codes
  ship:
    run: echo shipped
    return_codes: *codes
steps: [pick, weigh, ship]
