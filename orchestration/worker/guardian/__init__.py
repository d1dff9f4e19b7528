"""Guardians: the small processes that start jobs and stop them.

Each running job has a guardian as its parent. On Linux the guardian is a subreaper, so a process whose parent has died
becomes the guardian's child. Whatever a job does with sessions, groups, users or its environment, all its processes
therefore stay below its guardian, and the job is over when the guardian has no children.

A guardian acts by itself when its worker dies or stops renewing the lease. It runs one job after another.

    pool.py       the worker's side: it hands out guardians and tells them of the lease
    server.py     the process that guardians are forked from, and a guardian's main loop
    job.py        what a guardian does with one job
    other_user.py starting a job as another user
    processes.py  finding and signalling a job's processes
    leftovers.py  killing a job whose guardian is gone
    messages.py   what the worker and a guardian tell each other

Only pool.py may import Django or other large packages, because there is a guardian for each busy slot.
"""
