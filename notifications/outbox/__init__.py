"""Sends the messages that are due.

A worker leases a destination and hands a batch of its messages to a `Sender`. That is a thread which talks only to
this destination and holds no database connection. So each message goes once however many workers there are, and a
destination that hangs delays no other. After a crash the lease lapses, and another worker sends what was not yet
marked as sent.
"""
