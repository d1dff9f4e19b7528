"""Tells the mail server's lasting refusals from those that clear by themselves."""

import re
from typing import NamedTuple

# By RFC 5321 every 5xx reply is permanent, but servers also use them for quotas and limits. The enhanced codes are
# those of RFC 3463 for a full mailbox (5.2.2), a full server (5.3.1) and congestion (5.4.5, Gmail's daily quota).
_CLEARS_BY_ITSELF = re.compile(
    r"^5\.(?:2\.2|3\.1|4\.5)\b|quota|mailbox (?:is )?full|rate.?limit|too many (?:messages|e?-?mails)"
    r"|try (?:again )?later|\b(?:daily|hourly|sending)\b.*\blimit",
    re.IGNORECASE,
)
_TOO_MANY_RECIPIENTS = re.compile(r"^[45]\.5\.3\b|too many recipients", re.IGNORECASE)
_MESSAGE_TOO_BIG = re.compile(r"^5\.(?:2\.3|3\.4)\b")
SIGN_IN_REQUIRED, STORAGE_EXCEEDED = 530, 552


class Reply(NamedTuple):
    code: int
    text: str

    def __str__(self) -> str:
        return f"{self.code} {self.text}"

    @property
    def is_good(self) -> bool:
        return 200 <= self.code < 300

    @property
    def says_too_many_recipients(self) -> bool:
        return not self.is_good and bool(_TOO_MANY_RECIPIENTS.search(self.text))

    def is_permanent(self, command: str) -> bool:
        """Returns whether it is pointless to repeat the RCPT or DATA command that got this reply."""
        if self.code < 500 or self.code == SIGN_IN_REQUIRED:
            return False
        if _MESSAGE_TOO_BIG.search(self.text):
            return True
        # RFC 5321, section 4.5.3.1.10, says to take a 552 to RCPT as "too many recipients", and so as temporary.
        if command == "RCPT" and self.code == STORAGE_EXCEEDED:
            return False
        return not (self.says_too_many_recipients or _CLEARS_BY_ITSELF.search(self.text))
