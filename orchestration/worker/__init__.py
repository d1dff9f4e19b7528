"""A workstation: a Celery worker whose threads run jobs, with a dispatcher, a lease, periodic tasks and guardians."""
