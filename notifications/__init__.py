"""Tells people what happened.

`recording` writes a notification in its event's transaction. Workers then fold it into the feed and put its messages
in the outbox (`routing`), and send them (`outbox`) by `mail` and through `channels`.
"""
