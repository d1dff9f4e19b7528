"""The OpenID Connect provider. Authlib checks the state, the nonce and the ID token, and adds PKCE."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError

TIMEOUT = 5  # seconds
USUAL_SCOPES = ["openid", "profile", "email"]
CALLBACK_PATH = "/login/sso/callback/"


class ProviderError(Exception):
    """The message is for the person who signs in. `detail` is for the log, since a stranger may have written it."""

    status = 403

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class ProviderDown(ProviderError):
    status = 503


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    name: str  # People may choose it at their provider, so it proves nothing.
    groups: frozenset[str]


def callback_url() -> str:
    return f"{settings.BASE_URL}{CALLBACK_PATH}"


def send_to_provider(request: HttpRequest) -> HttpResponse:
    with _errors_in_words():
        client = _client()
        # Some providers give groups only with this scope, and others refuse a scope that they do not list.
        for_groups = ["groups"] if "groups" in client.server_metadata.get("scopes_supported", ()) else []
        scope = settings.OIDC.scopes or " ".join([*USUAL_SCOPES, *for_groups])
        response: HttpResponse = client.authorize_redirect(request, callback_url(), scope=scope)
        return response


def identity_from(request: HttpRequest) -> Identity:
    """Takes the request with which the provider has sent the browser back."""
    with _errors_in_words():
        client, groups_claim = _client(), settings.OIDC.groups_claim
        expected = {"iss": {"values": [settings.OIDC.issuer]}, "aud": {"values": [settings.OIDC.client_id]}}
        token = client.authorize_access_token(request, claims_options=expected)
        if "id_token" not in token:
            raise ProviderError("The provider did not say who you are.", "Its answer has no ID token")
        claims = dict(token["userinfo"])
        if groups_claim not in claims and "userinfo_endpoint" in client.server_metadata:
            more = dict(client.userinfo(token=token))
            claims = more | claims if more.get("sub") == claims["sub"] else claims
    subject = claims["sub"]
    if not isinstance(subject, str) or not subject or not subject.isprintable():
        raise ProviderError("The provider did not say who you are.", f"The subject is {subject!r}")
    name = claims.get("preferred_username") or claims.get("email") or claims.get("name") or subject
    return Identity(claims["iss"], subject, str(name), _texts_in(claims.get(groups_claim)))


def check() -> Mapping[str, Any]:
    """Returns what the provider says of itself, once its keys have been fetched too."""
    with _errors_in_words():
        client = _client()
        client.fetch_jwk_set()
        metadata: Mapping[str, Any] = client.server_metadata
        return metadata


def refuses_client() -> bool:
    """Offers a code that cannot be right. A provider checks the client first, and says so if that is what is wrong."""
    try:
        with _errors_in_words():
            _client().fetch_access_token(callback_url(), code="orchmon-doctor")
    except ProviderError as error:
        return error.detail.startswith(("invalid_client", "unauthorized_client"))
    return False


def _client() -> Any:
    """Each request gets a new one, so that a provider's new keys and addresses count at once."""
    config = settings.OIDC
    client = OAuth().register(
        "provider",
        client_id=config.client_id,
        client_secret=config.client_secret,
        server_metadata_url=f"{config.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "default_timeout": TIMEOUT},
    )
    if (issuer := client.load_server_metadata().get("issuer")) != config.issuer:
        raise ValueError(f"It calls itself {issuer!r}, which does not match ORCHMON_OIDC_ISSUER")
    return client


def _texts_in(claim: object) -> frozenset[str]:
    """Some providers give a single group as text, and not as a list."""
    return frozenset(each for each in (claim if isinstance(claim, list) else [claim]) if isinstance(each, str))


@contextmanager
def _errors_in_words() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        message = f"This sign-in is too old, or did not begin in this browser at {settings.BASE_URL}. Try again."
        raise ProviderError(message) from None
    except requests.RequestException as error:
        raise ProviderDown("Single sign-on does not answer. Local accounts still work.", str(error)) from None
    # Authlib raises the last two for a document that lacks a part, or is not what it should be.
    except (AuthlibBaseError, JoseError, RuntimeError, ValueError) as error:
        if getattr(error, "error", "") == "access_denied":
            raise ProviderError("The provider did not let you in.", str(error)) from None
        raise ProviderError("Single sign-on has failed. The server's log says why.", str(error)) from None
