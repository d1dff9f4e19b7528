"""One run on a workstation: its environment, its process, its log, and the commands that it may call."""
