"""Sending what is due.

A worker leases a destination and hands a batch of its messages to a courier: a thread that only talks to that place,
and holds no database connection. So each message goes once however many workers there are, a hanging place holds up
nothing else, and after a crash the lease lapses and another worker sends what was not yet marked as sent.
"""
