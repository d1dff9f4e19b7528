"""Run instances, and a run's page with its log."""
