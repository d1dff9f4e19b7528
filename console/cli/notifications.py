from collections.abc import Callable
from functools import partial

import click

from orchestration.refusals import Invalid, Refusal

from .common import Family, Id, actor, json_option, one_of, with_database, workflow_option
from .output import counted, harmless, say, show_list


@click.group(cls=Family)
def notifications() -> None:
    """List and acknowledge notifications, and test where they go.

    $ orchmon notifications list --type error
    $ orchmon notifications test dba@example.com
    """


@notifications.command("list")
@workflow_option
@click.option("--order", type=Id)
@click.option("--type", "event", type=one_of(["error", "warning", "success", "recovered"]))
@click.option("--limit", type=click.IntRange(0), default=50, show_default=True, help="At most so many; 0 for all.")
@json_option
@with_database
def list_notifications(workflow: str, order: int | None, event: str | None, limit: int, as_json: bool) -> None:
    """List them, newest first.

    $ orchmon notifications list --workflow 'edi/*' --json
    """
    from console.records.notifications import listing
    from console.records.paging import every

    found = every(partial(listing, order, workflow, event or ""), limit or None)
    columns = "id", "at", "type", "order", "workflow", "job", "acknowledged_by", "text"
    show_list(found, columns, as_json, "No such notifications.")


@notifications.command()
@click.argument("ids", nargs=-1, type=Id)
@click.option("--all", "everything", is_flag=True, help="Every one that has no acknowledgement yet.")
@click.option("--comment", default="", help="Shown beside your name.")
@with_database
def acknowledge(ids: tuple[int, ...], everything: bool, comment: str) -> None:
    """Say that you have seen them.

    $ orchmon notifications acknowledge 912 913 --comment 'The ERP is down until 06:00'
    """
    from notifications import acknowledging, feed

    if bool(ids) == everything:
        raise click.UsageError("Give either ids or --all.")
    if everything:
        count = acknowledging.acknowledge_series(feed.series(), actor(), comment)
    else:
        count = len(acknowledging.acknowledge(ids, actor(), comment))
    say(f"Acknowledged {counted(count, 'notification')}.")


@notifications.command("test")
@click.argument("addresses", nargs=-1)
@with_database
def send_tests(addresses: tuple[str, ...]) -> None:
    """Send a test, and print each answer.

    It goes to the addresses or, with none, to the general recipients and every channel. Exits 1 if any of them fails.

    $ orchmon notifications test
    """
    tests = _tests(" ".join(addresses))
    if not tests:
        raise Invalid("There is no general mail and no channel to test. Name an address to test the mail server.")
    if not all([_passes(label, send) for label, send in tests]):  # noqa: C419 - a failure must not stop the rest
        raise click.exceptions.Exit(1)


def _tests(addresses: str) -> list[tuple[str, Callable[[], str]]]:
    from notifications import channels
    from notifications.mail.letters import send_test
    from notifications.settings import general
    from orchestration.language import Mail, NotificationSettings, parse_addresses

    try:
        settings = NotificationSettings(mail=Mail(to=parse_addresses(addresses))) if addresses else general.stored()
    except ValueError as error:
        raise Invalid(f"{error}.") from None
    mail = (
        [("Mail", partial(send_test, settings.mail, "all jobs", actor()))] if settings.mail and settings.mail.to else []
    )
    return [*mail, *((channels.label(each), partial(channels.send_test, each, actor())) for each in settings.channels)]


def _passes(label: str, send: Callable[[], str]) -> bool:
    try:
        passed, answer = True, send()
    except Refusal as failure:
        passed, answer = False, str(failure)
    click.echo(harmless(f"{'ok' if passed else 'FAILED':6} {label}: {answer}"))
    return passed
