"""What a command knows about the job that called it. The worker sets these variables; see `jobs.forwarding`."""

import json
import os

from orchestration.worker.jobs.masking import Mask, mask_for


def mask() -> Mask:
    """Returns the mask for the secrets in the command's arguments. Outside a job it finds none."""
    return mask_for(tuple(json.loads(os.environ.get("ORCHMON_CALLER_SECRETS", "[]"))), ())


def hand_over_waiting(order_id: int) -> bool:
    """Asks the job's worker to wait for the order. Returns False if no job called this command."""
    pipe = os.environ.get("ORCHMON_CALLER_WAIT_PIPE")
    if pipe:
        os.write(int(pipe), str(order_id).encode())
    return bool(pipe)
