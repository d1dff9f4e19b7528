"""Tags and filters that every template has."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from console.models import User
from orchestration.hidden_text import masked
from orchestration.language.runbooks import split_at_links
from orchestration.models import Rule
from orchestration.principal import Right
from orchestration.queries.runbooks import runbook_of, runbook_of_failure

from . import params, times
from .looks import LOOKS, Look

register = template.Library()
register.filter("since", times.since)
register.filter("until", times.until)
register.filter("took", times.took)
register.filter("runbook", runbook_of)
register.filter("runbook_of_failure", runbook_of_failure)


@register.filter
def number(value: int) -> str:
    return f"{value:,}"


@register.filter
def shortened(value: object) -> str:
    """Keeps at most a short paragraph, however much a user or a job supplied."""
    text = str(value)
    kept = "\n".join(text[:600].split("\n")[:12])
    return text if kept == text else f"{kept}… ({len(text):,} characters in all)"


@register.filter
def expandable(text: str) -> str:
    """Shows a long text's beginning, which opens to all of it."""
    if shortened(text) == text:
        return text
    markup = '<details class="long"><summary><span>{}…</span> <b>Show all</b></summary><div>{}</div></details>'
    return format_html(markup, text[:300], text)


@register.filter
def linked(text: str) -> SafeString:
    """Makes links of the http and https addresses in what a user wrote. All else stays text."""
    link = '<a class="underlined" href="{0}" target="_blank" rel="noopener noreferrer">{0}</a>'
    pieces = ((format_html(link, piece) if is_link else piece,) for piece, is_link in split_at_links(str(text)))
    return format_html_join("", "{}", pieces)


@register.filter
def without_long_folder(name: str) -> str:
    """A column cuts a name at its end, and the end is what tells the workflows of a folder apart."""
    folder, _, last = name.rpartition("/")
    return f"…/{last}" if len(name) > 32 and len(folder) > 12 else name


@register.simple_tag
@lru_cache
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)


@register.simple_tag
@lru_cache
def badge(state: str, word: str = "") -> SafeString:
    """`word` replaces the state's own, as in {% badge "success" "Sent" %}."""
    look = LOOKS.get(state) or Look(state, "idle", "circle")
    title = format_html(' title="{}"', look.meaning) if look.meaning and not word else ""
    return format_html('<span class="badge {}"{}>{}{}</span>', look.tone, title, icon(look.icon), word or look.word)


@register.simple_tag(takes_context=True)
def hour(context: template.Context, moment: datetime) -> str:
    return f"{moment.astimezone(context['frame'].zone):%H:%M}"


@register.simple_tag(takes_context=True)
def when(context: template.Context, moment: datetime | None, seconds: bool = False) -> str:
    """Shows a time in the viewer's zone, and in full on hover."""
    if not moment:
        return ""
    zone = context["frame"].zone
    local = moment.astimezone(zone)
    shown = times.clock(moment, zone, seconds)
    return SafeString(f'<time datetime="{local.isoformat(timespec="seconds")}" title="{local:%F %T %Z}">{shown}</time>')


@register.simple_tag(takes_context=True)
def log_time(context: template.Context, seconds: int) -> str:
    """Shows the time of a log's line. It leaves out the day, so that all lines have the same width."""
    return _log_time(seconds, context["frame"].zone)


@lru_cache
def _log_time(seconds: int, zone: ZoneInfo) -> str:
    local = datetime.fromtimestamp(seconds, zone)
    return SafeString(f'<time title="{local:%F %T %Z}">{local:%T}</time>')


@register.inclusion_tag("parts/repeated_filters.html", takes_context=True)
def repeated_filters(context: template.Context, *names: str) -> dict[str, list[tuple[str, str]]]:
    """A filter's field shows only its last value, so each earlier value gets a link that drops it."""
    request, links = context["request"], []
    for name in names:
        values = request.GET.getlist(name)
        for value in values[:-1]:
            query = dict(request.GET.lists()) | {name: [each for each in values if each != value], "before": None}
            links.append((f"or {name} {value}", params.link(request.path, **query)))
    return {"links": links}


register.filter("masked", masked)


@register.filter
def authors(user: User, workflow: str | int) -> bool:
    """Takes a workflow's name or id, as in {% if user|authors:workflow.id %}."""
    return user.principal.may(Right.AUTHOR, workflow)


@register.filter
def authors_rule(user: User, rule: Rule) -> bool:
    return user.principal.may_in_team(Right.AUTHOR, rule.version.team)
