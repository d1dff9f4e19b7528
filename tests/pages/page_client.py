"""A signed-in user, without a browser."""

import html
import json
import re

from django.test import Client

from console.models import User


class PageClient:
    def __init__(self, role):
        self.client = Client()
        name = f"the-{role}"
        self.client.force_login(
            User.objects.filter(username=name).first() or User.objects.create(username=name, role=role)
        )

    def html(self, url, **headers):
        response = self.client.get(url, headers=headers)
        assert response.status_code == 200, response.content
        return response.content.decode()

    def text(self, url):
        return words(self.html(url))

    def rows(self, url, **headers):
        return [int(id) for id in re.findall(r'data-row="(\d+)"', self.html(url, **headers))]

    def why(self, order):
        return html.unescape(
            re.search(r'<td class="clip" title="(.*?)"', self.html(f"/?state=all&q={order}", **{"X-Rows": str(order)}))[
                1
            ]
        )

    def open(self, url):
        """A dialog's hidden fields, as the browser would send them back."""
        return hidden_fields(self.html(url))

    def send(self, url, fields):
        """For a form that comes back. Returns its words, and the fields for sending it again."""
        markup = self.client.post(url, fields, headers={"HX-Request": "true"}).content.decode()
        return words(markup), fields | hidden_fields(markup)

    def press(self, url, fields=None):
        """Gives the toast, the address that it leads to, or the dialog's words."""
        response = self.client.post(url, fields or {}, headers={"HX-Request": "true"})
        assert response.status_code in (200, 204), response.content
        toast = json.loads(response.get("HX-Trigger", "{}")).get("done", {}).get("message")
        return toast or response.get("HX-Redirect") or words(response.content.decode())

    def refusal(self, url):
        """The toast that comes in place of a dialog whose action would be refused."""
        return json.loads(self.client.get(url)["HX-Trigger"])["done"]["message"]

    def confirm(self, url, **fields):
        return self.press(url, self.open(url) | fields)


def hidden_fields(markup):
    found = re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)"', markup)
    return {name: html.unescape(value) for name, value in found}


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())
