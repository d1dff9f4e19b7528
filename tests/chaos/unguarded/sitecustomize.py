"""With this folder on PYTHONPATH, a guardian takes its worker's lease to be endless, and so lets its jobs overlap."""

from orchestration.worker.guardian import Guardian

extend = Guardian.extend
Guardian.extend = lambda guardian, good_until: extend(guardian, good_until + 86_400)
