"""The chaos test: orders run while machines fail, and the jobs' own records say whether the promises held."""
