"""Celery's remote control, limited to looking. Access to the broker gives no power over jobs or workers."""

from typing import Any

from celery.utils.functional import maybe_list
from celery.worker.control import Panel, control_command, inspect_command

from .tasks import TASK_NAME

# Celery's own versions of these answer. Every other command is replaced or refused, even one that a later Celery adds.
HARMLESS = frozenset(("active_queues", "clock", "conf", "ping", "registered", "reserved", "revoked", "scheduled"))


def make_read_only() -> None:
    for name in Panel.data.keys() - HARMLESS:
        control_command(name=name)(_refuse)
    for command in (active, query_task, stats):
        inspect_command()(command)
    control_command()(enable_events)


def _refuse(_panel: Any, **_arguments: Any) -> dict[str, str]:
    return {"error": "A workstation takes no commands through the broker. Use the console, the API or orchmon."}


def active(panel: Any, **_arguments: Any) -> list[dict[str, Any]]:
    return list(panel.consumer.controller.jobs.active())


def query_task(panel: Any, ids: list[str] | str, **_arguments: Any) -> dict[str, Any]:
    return {task["id"]: ("active", task) for task in active(panel) if task["id"] in (maybe_list(ids) or ())}


def stats(panel: Any, **_arguments: Any) -> dict[str, Any]:
    """Reports the slots as the concurrency, and leaves out the broker's options, which may hold a password."""
    controller = panel.consumer.controller
    found: dict[str, Any] = controller.stats()
    found["total"] = {TASK_NAME: controller.jobs.started}
    found["pool"]["max-concurrency"] = controller.concurrency
    found["broker"] = {name: found["broker"][name] for name in ("transport", "hostname", "port", "virtual_host")}
    return found


def enable_events(_panel: Any, **_arguments: Any) -> dict[str, str]:
    """Flower asks for this every few seconds."""
    return {"ok": "task events already enabled"}
