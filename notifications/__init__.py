"""The feed, mail settings, digests, the outbox and its channels."""
