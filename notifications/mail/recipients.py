"""Works out who gets a mail. The settings count as they are when it is sent, not as they were when it was queued."""

from notifications.digests import Recipients
from notifications.models import Delivery, Notification
from notifications.settings.policy import Policy
from orchestration.language import Mail


def recipients_of(mail: Mail) -> Recipients:
    return {"to": list(mail.to), "cc": list(mail.cc), "bcc": list(mail.bcc)}


def readdress(mail: Delivery, about: Notification, settings: Policy) -> None:
    """Gives an unsent mail the current recipients of its job, without saving it. Nobody gets the mail twice."""
    reached = set(mail.addresses) - set(mail.unreached or ())
    current = settings.mail_settings(about.type, about.workflow, about.job)
    everyone = (*current.to, *current.cc, *current.bcc) if current else ()
    wanted = [address for address in everyone if address not in reached]
    if current and wanted:
        mail.recipients, mail.unreached = recipients_of(current), list(dict.fromkeys(wanted))
        return
    # Nobody is left to send it to.
    mail.state = Delivery.State.SENT if reached else Delivery.State.DROPPED
    mail.due_at, mail.unreached, mail.error = None, None, ""
    if reached:
        before = mail.recipients or {}
        mail.recipients = {field: [each for each in before[field] if each in reached] for field in before}
