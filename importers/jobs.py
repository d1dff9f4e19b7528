"""Puts a source's scripts and variables into a job, with their passwords as secrets."""

from typing import Any

from .conversion import Conversion, Draft
from .names import shell_name
from .passwords import holds_password
from .sources import Place


def literal(text: str) -> str:
    """Returns what stands for exactly this text where $name is filled in, as in `env` and `directory`."""
    return text.replace("$", "$$")


def add_script(job: dict[str, Any], script: str, draft: Draft, conversion: Conversion, place: Place) -> None:
    hidden = conversion.secrets.hide_in_script(script, place)
    job["run"] = hidden.script
    job.setdefault("env", {}).update(hidden.env)
    if not hidden.is_exact:
        message = f"A password is replaced where a variable may not be filled in: {', '.join(hidden.env)}."
        draft.todo(place, message, job, "run")


def set_variable(
    job: dict[str, Any], name: str, value: str, draft: Draft, conversion: Conversion, place: Place
) -> None:
    """Gives the job an environment variable with exactly this value."""
    if is_fit_for_env(name, job, draft, place):
        is_secret = holds_password(name, value)
        job.setdefault("env", {})[name] = conversion.secrets.add(name, value, place) if is_secret else literal(value)


def is_fit_for_env(name: str, job: dict[str, Any], draft: Draft, place: Place) -> bool:
    """Leaves a TODO if it is not."""
    is_fit = name == shell_name(name) and not name.startswith("ORCHMON_")
    if not is_fit:
        draft.todo(place, f"The variable {name} is left out, because a job's variable cannot have that name.", job)
    return is_fit
