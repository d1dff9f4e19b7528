"""What the API and the commands' `--json` show of each stored thing, and the lists that they share."""
