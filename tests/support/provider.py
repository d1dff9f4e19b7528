"""An OpenID Connect provider on loopback: oidc-provider-mock, which is built on Authlib's server."""

import os
import re
import threading
from unittest import mock

import flask
import oidc_provider_mock
import requests
from werkzeug.serving import make_server

from .waiting import PATIENCE


class Provider:
    def __init__(self):
        self.app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        self.app.after_request(self._note_and_keep_local)
        self.received = []  # It holds the parameters of each request.
        self._server = make_server("127.0.0.1", 0, self.app, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.http = requests.Session()
        self.http.trust_env = False

    def __enter__(self):
        self._plain_http = mock.patch.dict(os.environ, AUTHLIB_INSECURE_TRANSPORT="1")
        self._plain_http.start()
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._plain_http.stop()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def _note_and_keep_local(self, response):
        """Its pages would load a style sheet from the internet."""
        self.received.append(flask.request.values.to_dict())
        if response.mimetype == "text/html":
            response.set_data(re.sub(rb"<link\b[^>]*>", b"", response.get_data()))
        return response

    def register(self, base_url):
        """Returns the settings of a console at this address."""
        wanted = {"redirect_uris": [f"{base_url}/login/sso/callback/"]}
        client = self.http.post(f"{self.url}/oauth2/clients", json=wanted, timeout=PATIENCE).json()
        return {
            "ORCHMON_OIDC_ISSUER": self.url,
            "ORCHMON_OIDC_CLIENT_ID": client["client_id"],
            "ORCHMON_OIDC_CLIENT_SECRET": client["client_secret"],
        }

    def set_user(self, subject, **claims):
        self.http.put(f"{self.url}/users/{subject}", json=claims, timeout=PATIENCE).raise_for_status()

    def answer(self, url, **form):
        """Fills in its sign-in page, and returns the address that it sends the browser back to."""
        return self.http.post(url, data=form, allow_redirects=False, timeout=PATIENCE).headers["Location"]
