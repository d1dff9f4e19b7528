# A large payment needs a second person. Submit one, and approve it on the monitor as another user:
#
#     orchmon submit approvals/payment amount=25000
#     orchmon user add treasurer --role operator
workflow: approvals/payment
variables: {amount: 250, iban: DE02 1203 0000 0000 2020 51}
jobs:
  check: echo "$iban can be reached"
  pay: echo "paid $amount to $iban"
steps:
  - check
  - if: int(amount) > 10000
    then:
      - approve: Release $amount to $iban
        timeout: 2h
  - pay
