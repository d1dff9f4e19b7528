"""`orchmon submit` and `orchmon errors` inside a job. A job lacks the settings, so the worker runs them for it."""

import json
import os
import subprocess
import sys
from collections.abc import Callable

from orchestration.operations.submit_wait import WaitResult, result_of_waiting
from orchestration.polling import poll
from orchestration.refusals import WrongState

from .execution import Execution

# With these, the command would go back to the worker or on to a server, rather than to the database.
NOT_FOR_THE_COMMAND = ("ORCHMON_SOCKET", "ORCHMON_URL", "ORCHMON_TOKEN")


def run_command(execution: Execution, words: list[str], folder: str, streams: list[int]) -> tuple[int, int | None]:
    """Runs the ordinary command on the job's own streams.

    Returns its exit code and, for `submit --wait`, the order to wait for. The command does not wait itself, since each
    waiting job would then hold a Python process and a database connection.
    """
    secrets = {word[start:end] for word in words for start, end in execution.mask.find(word)}
    environment = {name: value for name, value in os.environ.items() if name not in NOT_FOR_THE_COMMAND}
    read_end, write_end = os.pipe()
    environment |= {
        "ORCHMON_CALLER": f"order {execution.assignment.order.id}",
        "ORCHMON_CALLER_DATE": execution.assignment.context.date,
        "ORCHMON_CALLER_FOLDER": folder,
        "ORCHMON_CALLER_SECRETS": json.dumps(sorted(secrets)),
        "ORCHMON_CALLER_TEAM": execution.run_as.team,
        "ORCHMON_CALLER_USER": execution.run_as.account.name if execution.run_as.account else "",
        "ORCHMON_CALLER_WAIT_PIPE": str(write_end),
    }
    with os.fdopen(read_end, "rb") as pipe:
        try:
            helper = subprocess.Popen(
                [sys.executable, "-Pm", "console", *words],
                env=environment,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=[write_end],
                start_new_session=True,  # Ctrl-C at the worker's terminal lets jobs finish, so it must spare this too.
            )
        finally:
            os.close(write_end)
        execution.helpers.append(helper)
        order_id = pipe.read()
    return abs(helper.wait()), int(order_id) if order_id else None


def wait_for_order(execution: Execution, order_id: int, still_wanted: Callable[[], bool]) -> WaitResult:
    def check() -> WaitResult | None:
        if not still_wanted():
            raise WrongState("This run is over.")
        # The log writer's thread runs the query, so that waiting jobs share one database connection.
        return execution.worker.log_writer.retry_on_outage(lambda: result_of_waiting(order_id))

    return poll(check)
