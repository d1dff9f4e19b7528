"""Celery's remote control, limited to looking. Access to the broker gives no power over jobs or workers."""

from typing import Any

from celery.worker import state
from celery.worker.control import Panel, control_command, inspect_command

# Every other command is refused, including any that a later Celery adds.
ANSWERED = frozenset(
    ("active", "active_queues", "clock", "conf", "ping", "query_task", "registered", "revoked", "scheduled")
) | {"enable_events", "reserved", "stats"}


def make_read_only() -> None:
    for name in Panel.data.keys() - ANSWERED:
        control_command(name=name)(_refuse)
    for command in (active, reserved, stats):
        inspect_command()(command)
    control_command()(enable_events)


def _refuse(_panel: Any, **_arguments: Any) -> dict[str, str]:
    return {"error": "A workstation takes no orders through the broker. Use the console, the API or orchmon."}


def active(_panel: Any, safe: bool = False, **_arguments: Any) -> list[dict[str, Any]]:
    """Lists the running jobs. Celery's own version fails if one starts or ends meanwhile on another thread."""
    return [request.info(safe=safe) for request in state.requests.copy().values()]


def reserved(_panel: Any, **_arguments: Any) -> list[dict[str, Any]]:
    """A workstation claims a job only when it can start it, so none is reserved."""
    return []


def stats(panel: Any, **_arguments: Any) -> dict[str, Any]:
    """Reports the slots as the concurrency, and leaves out the broker's options, which may hold a password."""
    controller = panel.consumer.controller
    found: dict[str, Any] = controller.stats()
    found["pool"]["max-concurrency"] = controller.concurrency
    found["broker"] = {name: found["broker"][name] for name in ("transport", "hostname", "port", "virtual_host")}
    return found


def enable_events(_panel: Any, **_arguments: Any) -> dict[str, str]:
    """Flower asks for this every few seconds."""
    return {"ok": "task events already enabled"}
