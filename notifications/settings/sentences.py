"""Describes mail settings in a sentence."""

from django.utils.text import get_text_list

from orchestration.language import Mail
from orchestration.language.notifications import EVENTS


def who_gets_mail(mail: Mail | None, subject: str = "this job") -> str:
    if not mail or not mail.to:
        return "Nobody gets mail, because To is empty." if mail else "Nobody gets mail."
    if not mail.on:
        return "Nobody gets mail, because no event is chosen."
    copies = [f"a {kind} to {_all_of(some)}" for kind, some in (("copy", mail.cc), ("blind copy", mail.bcc)) if some]
    occasions = get_text_list([_occasion(mail, event) for event in EVENTS if event in mail.on], "or")
    return f"Mail goes to {_all_of(mail.to)} when {subject} {occasions}{', with ' if copies else ''}{_all_of(copies)}."


def _all_of(parts: tuple[str, ...] | list[str]) -> str:
    return str(get_text_list(list(parts), "and"))


def _occasion(mail: Mail, event: str) -> str:
    if event != "error":
        return {
            "warning": "ends with a warning",
            "success": "succeeds",
            "recovered": "recovers",
            "approval": "waits for an approval",
        }[event]
    often = f" {mail.after_failures:,} times in a row" if mail.after_failures > 1 else ""
    return f"fails{often}{' with nothing automatic to follow' if mail.only_final else ''}"
