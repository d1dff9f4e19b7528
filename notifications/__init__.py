"""Tells people what happened.

A notification takes these steps:

1. `recording` writes it in the transaction of its event.
2. `routing` folds it into a row of the feed, and puts its messages into the outbox. `digests` gathers repeats.
3. `outbox` sends those messages, by `mail` or through `channels`, and tries again until they arrive.

Pages, the API and commands read all of this through `queries`.
"""
