"""What the ORM lacks, for any table: the clock of the database, batched writes and retried transactions."""

LARGEST_ID = 2**63 - 1
