"""Real servers and a real installation, for tests and benchmarks. Everything listens on loopback."""
