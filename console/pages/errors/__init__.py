"""The error list and the restart rules."""
