"""With this folder on PYTHONPATH, a guardian takes its worker's lease to be endless, and so lets its jobs overlap."""

from orchestration.worker.guardian.pool import GuardianPool

extend = GuardianPool.extend
GuardianPool.extend = lambda pool, good_until: extend(pool, good_until + 86_400)
