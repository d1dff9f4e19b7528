from typing import Any

from django import forms

from notifications.acknowledging import LONGEST_COMMENT
from notifications.channels import KINDS
from notifications.queries.feed import SeriesFilter
from orchestration.db import LARGEST_ID
from orchestration.language import Mail, parse_addresses
from orchestration.language.notifications import EVENTS

EVENT_CHOICES = [(event, event.capitalize()) for event in EVENTS]


class Id(forms.IntegerField):
    def __init__(self) -> None:
        super().__init__(required=False, min_value=0, max_value=LARGEST_ID, widget=forms.HiddenInput)


class Ids(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[int]:
        return [Id().clean(each) for each in value or () if each]


class Names(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[str]:
        return [forms.CharField(max_length=1000).clean(each) for each in value or () if each.strip()]


class Addresses(forms.CharField):
    def __init__(self, label: str) -> None:
        typing = {"inputmode": "email", "autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
        super().__init__(label=label, required=False, max_length=5000, widget=forms.TextInput(typing))

    def clean(self, value: Any) -> tuple[str, ...]:
        try:
            return parse_addresses(super().clean(value))
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from None

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, tuple) else value


def _events(label: str, **options: Any) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(label=label, choices=EVENT_CHOICES, widget=forms.CheckboxSelectMultiple, **options)


class Filters(forms.Form):
    type = forms.ChoiceField(choices=EVENT_CHOICES, required=False, widget=forms.HiddenInput)
    workflow = Names(required=False)
    open = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def series_filter(self) -> SeriesFilter:
        given = self.cleaned_data
        return SeriesFilter(given.get("type", ""), given.get("workflow", ()), given.get("open", False))


class Acknowledgement(Filters):
    """Names single notifications, rows of the feed, or all rows that match the filters."""

    id = Ids(required=False)
    series_id = Ids(required=False)
    all = forms.BooleanField(required=False, widget=forms.HiddenInput)
    until = Id()  # This was the newest of the rows' repeats when the dialog opened.
    comment = forms.CharField(
        required=False, max_length=LONGEST_COMMENT, widget=forms.TextInput({"autofocus": True, "autocomplete": "off"})
    )

    def series_filter(self) -> SeriesFilter:
        if self.cleaned_data["all"]:
            return super().series_filter()
        return SeriesFilter(ids=self.cleaned_data["series_id"])


class MailForm(forms.Form):
    version = forms.CharField(required=False, widget=forms.HiddenInput)
    on = _events("Mail on", required=False)
    to = Addresses("To")
    cc = Addresses("Cc")
    bcc = Addresses("Bcc")
    only_final = forms.BooleanField(label="Only errors that nothing automatic follows", required=False)
    after_failures = forms.IntegerField(label="Failures in a row", required=False, min_value=1, max_value=1_000_000)

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        events = self.fields["on"]
        assert isinstance(events, forms.MultipleChoiceField)
        if "approval" not in (self["on"].value() or ()):  # It comes with errors anyway, so only a file sets it alone.
            events.choices = [each for each in EVENT_CHOICES if each[0] != "approval"]

    def mail(self) -> Mail:
        given = {name: value for name, value in self.cleaned_data.items() if name != "version"}
        return Mail.model_validate(given | {"after_failures": given["after_failures"] or 1})


class ChannelForm(forms.Form):
    kind = forms.ChoiceField(choices=KINDS, initial="url", widget=forms.RadioSelect)
    target = forms.CharField(
        label="Path, command or URL",
        max_length=5000,
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
        help_text="Such as /var/log/alerts.jsonl, to-nagios, stomp://mq.example.com/queue/alerts, an https:// webhook "
        "or any Apprise URL. A URL's passwords and tokens are not shown again, and backups leave them out.",
    )
    secret = forms.BooleanField(
        label="That is the NAME of a secret", required=False, help_text="Workers read it from ORCHMON_SECRET_NAME."
    )
    on = _events("Send on", initial=["error", "warning"])
    workflow = forms.CharField(label="Workflows", initial="*", max_length=1000, help_text="A glob, such as finance/*")
    name = forms.CharField(required=False, max_length=100, help_text="Optional. It tells two URLs on one host apart.")

    def written(self) -> dict[str, Any]:
        given = self.cleaned_data
        target = {"secret": given["target"]} if given["secret"] else given["target"]
        name = {"name": given["name"]} if given["name"] else {}
        return {given["kind"]: target, "on": given["on"], "workflow": given["workflow"], **name}
