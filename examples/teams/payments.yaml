# The night shift runs the payments and the auditors watch. A user with the role member sees no other workflow:
#   orchmon user add night-shift --role member
team: payments
description: Sends the day's payments to the bank
workflows: [teams/*]
viewers: [audit]
operators: [night-shift]
secrets: [SWIFT]  # No workflow outside the team can use it.
---
workflow: teams/send
jobs:
  send: echo "Sent 12 payments"
steps: [send]
