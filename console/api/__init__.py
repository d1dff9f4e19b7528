"""The HTTP API under /api/v1. `root` puts it together from a router for each kind of thing."""
