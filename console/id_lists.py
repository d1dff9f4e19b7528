from contextlib import suppress

from orchestration.refusals import Invalid, TooLarge

MAX_BYTES = 16 * 2**20


def decode(data: bytes) -> str:
    """Returns the text of a file of ids."""
    if len(data) > MAX_BYTES:
        raise TooLarge(f"A list of ids has at most {MAX_BYTES // 2**20} MB.")
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode("utf-8-sig")
    raise Invalid("The list of ids is not UTF-8 text. Save it as UTF-8, with an id a line.")
