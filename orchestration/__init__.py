"""Definitions, the engine, stored state, the operations on it, and the worker."""
