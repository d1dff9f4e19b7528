"""How each state looks: always an icon, a word and a colour."""

from typing import NamedTuple

from orchestration.models import Run, Workstation


class Look(NamedTuple):
    word: str
    tone: str  # This is a CSS class: bad, warn, busy, held, good or idle
    icon: str  # This is a symbol in parts/icons.html
    meaning: str = ""


LOOKS = {
    "failed": Look("Failed", "bad", "cross", "Stopped by a failure; it waits for a person or a restart rule"),
    "running": Look("Running", "busy", "play"),
    "waiting": Look("Waiting", "warn", "clock", "Waits for a condition, a delay, its children or its turn"),
    "suspended": Look("Suspended", "held", "pause", "Held by an operator"),
    "pending": Look("Pending", "idle", "circle", "Its start time is ahead"),
    "finished": Look("Finished", "good", "check"),
    "unsuccessful": Look("Ended badly", "bad", "flag", "Finished, with a failed outcome"),
    "cancelled": Look("Cancelled", "idle", "ban", "Stopped by an operator"),
    "planned": Look("Planned", "idle", "circle", "It has no order yet"),
    "missed": Look("Missed", "bad", "alert", "Its time has passed, and it got no order"),
    "held": Look("Held", "held", "pause", "An operator or a hold keeps it from starting"),
    "ready": Look("Ready", "idle", "clock", "Waits for a slot on a workstation"),
    "succ": Look("SUCC", "good", "check", "Succeeded, or was confirmed by an operator"),
    "warning": Look("Warning", "warn", "alert", "Succeeded, with a warning code"),
    "abend": Look("ABEND", "bad", "cross", "Abnormal end: it ran, and ended with an error code, a signal or a timeout"),
    "fail": Look("FAIL", "bad", "ban", "It could not be started"),
    "lost": Look("Lost", "bad", "alert", "The workstation went silent"),
    "suppr": Look("SUPPR", "idle", "skip", "Suppressed: not run, because its condition was false or it was too late"),
    "skipped": Look("Skipped", "held", "skip", "An operator let the order go on without this step"),
    "met": Look("Met", "good", "check", "All that the step waited for has come"),
    "released": Look("Released", "held", "skip", "An operator let the order past this wait"),
    "approval": Look("Approval", "warn", "user", "A person is asked to approve"),
    "approved": Look("Approved", "good", "check"),
    "rejected": Look("Rejected", "bad", "cross"),
    "posted": Look("Posted", "good", "check"),
    "error": Look("Error", "bad", "cross"),
    "success": Look("Success", "good", "check"),
    "recovered": Look("Recovered", "good", "redo"),
    "online": Look("Online", "good", "check"),
    "draining": Look("Draining", "held", "pause", "Takes no new runs"),
    "stopping": Look("Stopping", "warn", "clock", "Leaves once its jobs have ended"),
    "stopped": Look("Stopped", "idle", "ban", "Was shut down cleanly"),
    "disabled": Look("Disabled", "held", "pause", "Takes no new orders, and holds those that have not started"),
    "removed": Look("Removed", "idle", "ban", "Its history is kept"),
    "paused": Look("Paused", "held", "pause"),
    "hold-active": Look("Active", "held", "pause", "No job that it covers starts"),
    "hold-planned": Look("Planned", "idle", "clock", "It has yet to begin"),
    "breaker": Look("Breaker open", "warn", "pause", "Further runs of the jobs that failed wait"),
    "watching": Look("Watching", "good", "circle", "Looks for matching failures"),
    "blocked": Look("Blocked", "bad", "cross", "No workstation can run its probe, so it restarts nothing"),
    "probing": Look("Probing", "busy", "play", "Runs its probe"),
    "trial": Look("Trial", "busy", "play", "One order was restarted; the rest follow if it succeeds"),
    "releasing": Look("Restarting", "busy", "redo", "The trial succeeded, and the rest are being restarted"),
}


def run_look(run: Run) -> str:
    return "warning" if run.warning and run.state == "succ" else run.state


def order_look(state: str, outcome: str | None) -> str:
    return "unsuccessful" if (state, outcome) == ("finished", "failed") else state


def workstation_look(workstation: Workstation) -> str:
    if not workstation.online:
        return "stopped" if workstation.state == Workstation.State.STOPPED else "lost"
    return "draining" if workstation.draining and workstation.state == Workstation.State.ONLINE else workstation.state
