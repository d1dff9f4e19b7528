"""Workflows, their versions and the editor."""
