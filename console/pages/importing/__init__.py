"""The page that imports other schedulers' files."""
