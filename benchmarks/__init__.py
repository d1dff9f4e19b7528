"""Measurements of a real installation. `make bench` runs them; docs/performance.md has the figures."""
