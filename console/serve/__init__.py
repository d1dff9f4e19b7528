"""The long-running processes: the web server, `up` with its supervisor, and the demo."""
