"""The feed, the general settings, and the panel with a job's mail."""
