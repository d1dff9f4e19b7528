"""A workstation: a Celery worker whose threads run jobs, with a dispatcher, a lease, a clock and a guardian."""
