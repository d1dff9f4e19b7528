"""Turns other schedulers' files into definitions. It does not use Django, needs no database, and runs nothing.

A reader takes `Source`s, and adds a `Draft` to a `Conversion` for each workflow, calendar and resource. `finish` then
writes the drafts as YAML, checks them as `apply` would, and makes the report.
"""

from .conversion import Conversion, Draft
from .finishing import Imported, Written, finish
from .sources import Place, Source, Unreadable

__all__ = ["Conversion", "Draft", "Imported", "Place", "Source", "Unreadable", "Written", "finish"]
