"""The keys of the language, for whoever writes a definition in the editor."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration import language

FIRST = ("Workflow", "Job", "Recovery")


@dataclass(frozen=True)
class Section:
    title: str
    description: str
    keys: list[tuple[str, bool, str]]  # Each has its name, whether it is required, and what it means.


def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "workflows/reference.html", {"sections": _sections()})


@cache
def _sections() -> list[Section]:
    """They come from the JSON Schema, so they always describe what this installation accepts."""
    parts = language.json_schema()["definitions"]
    sections = (_section(name, parts[name]) for name in dict.fromkeys([*FIRST, *parts]))
    return [each for each in sections if each.keys]


def _section(name: str, schema: dict[str, Any]) -> Section:
    mapping = next((each for each in [schema, *schema.get("anyOf", ())] if "properties" in each), {})
    keys = [
        (key, key in mapping.get("required", ()), value.get("description", ""))
        for key, value in mapping.get("properties", {}).items()
    ]
    return Section(re.sub(r"(?<=.)(?=[A-Z])", " ", name).capitalize(), schema.get("description", ""), keys)
