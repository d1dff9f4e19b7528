"""With this folder on PYTHONPATH, guardians do not adopt orphans, as on macOS."""

from orchestration.worker.guardian import processes

processes.become_subreaper = lambda: False
