"""Wording that messages, pages and commands share. It imports nothing, so that commands start quickly."""


def counted(count: int, noun: str) -> str:
    """Returns text such as "1 order" or "1,200 orders"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
