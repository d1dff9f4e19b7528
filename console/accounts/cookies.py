from django.conf import settings
from django.contrib.messages.storage.cookie import CookieStorage


class MessageCookie(CookieStorage):
    """Messages are kept in a cookie, so that showing one writes nothing to the database."""

    cookie_name = f"{settings.COOKIE_PREFIX}_messages"
