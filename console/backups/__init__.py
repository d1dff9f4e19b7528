"""Backups that either database can write and read."""
