"""Measurements of a real installation. `make harness` runs them; docs/performance.md has the figures."""
