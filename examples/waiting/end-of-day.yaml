# The close waits for the cards, for one job of the loans, and for the exchange rates. Submit it first:
#
#     orchmon submit waiting/close     # it waits, and its row says for what
#     orchmon submit waiting/cards
#     orchmon submit waiting/loans
#     orchmon post rates-fixed         # now it reports, and finishes
workflow: waiting/cards
jobs: {settle: echo "cards are settled for $ORCHMON_ORDER_DATE"}
steps: [settle]
---
workflow: waiting/loans
jobs:
  book: echo "interest is booked"
  letters: echo "letters are printed"
steps: [book, letters]
---
workflow: waiting/close
jobs:
  balance: echo "the books balance"
  report: echo "reported at today's rates"
steps:
  - wait: [{workflow: waiting/cards}, {workflow: waiting/loans, job: book}]
    deadline: 1h
  - stream:
      balance: {}
      report: {follows: balance, wait: {event: rates-fixed}, timeout: 2h}
  - post: books-closed
