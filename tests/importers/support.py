"""Imports in this process."""

import json

from importers import Conversion, Source, crontab, finish, js7
from orchestration import language


def from_crontab(text, timezone="UTC", folder="", **options):
    conversion = Conversion(folder)
    crontab.read([Source("tab", text)], conversion, timezone=timezone, **options)
    return finish(conversion)


def js7_files(entries):
    return {f"{name}.json": json.dumps(entry, indent=2).encode() for name, entry in entries.items()}


def from_js7(entries, folder=""):
    """`entries` has names such as pay/close.workflow."""
    conversion = Conversion(folder)
    js7.read([js7.File(name, name, data) for name, data in js7_files(entries).items()], conversion)
    return finish(conversion)


def definitions_of(imported, kind):
    return {each.document.name: each.document.definition for each in imported.files if each.document.kind == kind}


def starts_of(imported, name, first, last):
    workflow, calendars = definitions_of(imported, "workflow")[name], definitions_of(imported, "calendar")
    return [start.at for start in language.starts_between(workflow, calendars, first, last)]


def todos_of(imported):
    return [
        line.message for section in imported.report.sections if section.heading == "To do" for line in section.lines
    ]
