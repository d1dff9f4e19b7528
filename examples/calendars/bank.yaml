# A bank's day runs from 06:00 to 06:00, so a job at 00:30 on Saturday still works for Friday.
# `orchmon starts 'calendars/*'` lists the starts, and `orchmon calendars bank` the closed days.
calendar: bank
description: Open days of the branch in Frankfurt
timezone: Europe/Berlin
day_starts: "06:00"
holidays: [DE-HE, XECB]
closed: [12-24, 12-31]
---
# The close runs on the evening of each open day, and must be done by 05:30 of the next morning.
workflow: calendars/close
calendar: bank
deadline: "05:30"
schedule: {cron: "0 23 * * *"}
jobs:
  book:
    run: echo "Booking $FILE, with interest up to $ORCHMON_NEXT_DATE"
    env: {FILE: "entries_${order_date:%Y%m%d}.csv"}
    warn_after: 2x
    runbook: Find the rejected entry in the log, correct it, and resume. See https://wiki.example.com/close
steps: [book]
---
# Salaries go out on the 25th, or on the open day before it.
workflow: calendars/salaries
calendar: bank
schedule: {cron: "0 10 25 * *", if_closed: previous}
jobs:
  pay: echo "Paying for $ORCHMON_ORDER_DATE"
steps: [pay]
---
# The report is for the month's last open day, and is made on the following morning.
workflow: calendars/month-end
calendar: bank
schedule: {cron: "0 8 * * *", open_day: -1, days_later: 1}
jobs:
  report: echo "Reporting up to $ORCHMON_ORDER_DATE"
steps: [report]
