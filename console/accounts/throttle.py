"""Slows down the guessing of passwords. The count is in the database, so it holds across processes and restarts."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from console.models import SignInAttempt, User

WINDOW = timedelta(minutes=5)
REFUSAL = "Too many attempts. Try again in five minutes."
# The wider limits are looser, so that one stranger cannot lock a user out, nor one user an office.
LIMITS = {"both": 10, "same_name": 100, "same_address": 100}


def admit(request: HttpRequest, username: str) -> bool:
    """Returns whether another attempt is allowed. It is counted at once, so that parallel guesses gain nothing."""
    name, address = _key(username), address_of(request)
    with transaction.atomic():
        SignInAttempt.objects.filter(at__lt=timezone.now() - WINDOW).delete()
        attempt = SignInAttempt.objects.create(name=name, address=address, at=timezone.now())
    counts = SignInAttempt.objects.aggregate(
        both=Count("id", filter=Q(name=name, address=address)),
        same_name=Count("id", filter=Q(name=name)),
        same_address=Count("id", filter=Q(address=address)),
    )
    if all(counts[kind] <= limit for kind, limit in LIMITS.items()):
        return True
    SignInAttempt.objects.filter(id=attempt.id).delete()
    return False


def forgive(request: HttpRequest, username: str) -> None:
    """Forgets the failed attempts for this name from this address, once the right password was given."""
    SignInAttempt.objects.filter(name=_key(username), address=address_of(request)).delete()


def _key(username: str) -> str:
    return salted_hmac("sign-in", User.normalize_username(username.strip()).upper(), algorithm="sha256").hexdigest()


def address_of(request: HttpRequest) -> str:
    # Only the last entry is the proxy's own; a client can write those before it.
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.BEHIND_PROXY else ""
    return forwarded.rpartition(",")[2].strip()[:64] or str(request.META.get("REMOTE_ADDR", ""))
