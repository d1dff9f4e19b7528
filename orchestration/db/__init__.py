"""What the ORM lacks: the database's clock, batched writes, and transactions that are tried again."""
