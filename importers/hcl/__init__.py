"""Reads the text that HCL Workload Automation's `composer` extracts.

`blocks` and `parsing` turn the text into the definitions of `model`, and `export` collects those. Each job stream then
becomes a workflow in `streams`, with the help of the other modules.
"""

from ..conversion import Conversion
from ..sources import Source
from .blocks import blocks_of
from .dates import DATE_FORMATS, WrongDateFormat
from .export import Export
from .parsing import Parser
from .settings import MATCHINGS, Settings, minutes_of_day
from .streams import convert

__all__ = ["DATE_FORMATS", "MATCHINGS", "minutes_of_day", "read"]


def read(
    sources: list[Source],
    conversion: Conversion,
    *,
    timezone: str,
    start_of_day: str = "0600",
    matching: str = "sameday",
    date_format: str = "mdy",
) -> None:
    """The options stand for settings of the HCL installation, which its exports do not show."""
    parser, export = Parser(date_format), Export(conversion)
    for block in conversion.track("Reading", [block for source in sources for block in blocks_of(source)]):
        with conversion.reading():
            try:
                export.add(block, parser.definitions_in(block))
            except WrongDateFormat as error:
                conversion.unread(error.place, error.message)
                return
    if place := parser.dates.first_ambiguous:
        conversion.note(place, f"Dates like this one are read in the format {date_format} (--date-format).")
    convert(export, Settings(timezone, minutes_of_day(start_of_day), matching.upper()), conversion)
