"""What each release stored must open in this one, and go on. `record.py` makes the data in `releases/`."""
