"""The Plan page, and the report of the night."""
