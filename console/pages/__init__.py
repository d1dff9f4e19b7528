"""The console's pages. `docs/contributing-pages.md` says how to write one."""
