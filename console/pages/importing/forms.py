"""A form for each kind of source. The importers are loaded only once a form is used."""

from typing import TYPE_CHECKING, Any, ClassVar

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile

from orchestration.language.zones import find_zone

if TYPE_CHECKING:
    from importers import Conversion, Source

PASTED = "pasted"
LARGEST_ARCHIVE = 32 * 2**20  # This is what an archive may hold once it is unpacked.
ENCODINGS = [(name, name) for name in ("UTF-8", "Latin-1", "Windows-1252", "UTF-16")]


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> "list[UploadedFile[bytes]]":
        return [super(_FilesField, self).clean(each) for each in data or ()]


class _ZoneField(forms.CharField):
    def clean(self, value: Any) -> str:
        try:
            return find_zone(super().clean(value))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class SourceForm(forms.Form):
    title: ClassVar[str]
    advice: ClassVar[str]

    text = forms.CharField(
        label="Paste it",
        required=False,
        strip=False,
        widget=forms.Textarea(
            {"rows": 8, "class": "mono", "spellcheck": "false", "autocapitalize": "off", "wrap": "off"}
        ),
    )
    uploads = _FilesField(label="Or choose files", required=False, allow_empty_file=True, widget=_FilesInput)
    folder = forms.CharField(required=False, max_length=60, help_text="It goes in front of the names.")
    encoding = forms.ChoiceField(label="Encoding of the files", choices=ENCODINGS, required=False)

    def clean(self) -> None:
        if not self.cleaned_data.get("text", "").strip() and not self.cleaned_data.get("uploads"):
            raise forms.ValidationError("Paste a text, or choose a file.")

    @property
    def options(self) -> list[forms.BoundField]:
        """The kind's own come first."""
        return sorted(list(self)[2:], key=lambda field: field.name in SourceForm.base_fields)

    def read(self, conversion: "Conversion") -> None:
        raise NotImplementedError

    def _uploaded(self) -> list[tuple[str, bytes]]:
        return [(each.name, each.read()) for each in self.cleaned_data["uploads"]]

    def _pasted(self, name: str = PASTED) -> list[tuple[str, bytes]]:
        return [(name, text.encode())] if (text := self.cleaned_data["text"]).strip() else []

    def _sources(self, conversion: "Conversion") -> "list[Source]":
        encoding = self.cleaned_data["encoding"] or "UTF-8"
        return conversion.decoded(self._pasted()) + conversion.decoded(self._uploaded(), encoding)


class _FormWithZone(SourceForm):
    timezone = _ZoneField(
        label="Time zone", initial=lambda: settings.TIME_ZONE, help_text="The zone that the source's times are in."
    )


class CrontabForm(_FormWithZone):
    title = "Crontab"
    advice = "Each line becomes a workflow that runs as it did under cron. The command crontab -l prints your lines."

    system = forms.BooleanField(label="The lines name a user", required=False, help_text="As in /etc/crontab.")

    def read(self, conversion: "Conversion") -> None:
        from importers import crontab

        options = self.cleaned_data
        crontab.read(self._sources(conversion), conversion, timezone=options["timezone"], system=options["system"])


class HclForm(_FormWithZone):
    title = "HCL"
    advice = "Give the job streams that composer has extracted, with their jobs, calendars, resources and prompts."

    start_of_day = forms.RegexField(
        r"^([01][0-9]|2[0-3])[0-5][0-9]\Z", initial="0600", error_messages={"invalid": "Write it like 0600."}
    )
    matching = forms.ChoiceField(
        choices=[("sameday", "Same day"), ("previous", "Previous")], help_text="For a FOLLOWS that does not say."
    )
    date_format = forms.ChoiceField(
        choices=[("mdy", "Month, day, year"), ("dmy", "Day, month, year"), ("ymd", "Year, month, day")]
    )

    def read(self, conversion: "Conversion") -> None:
        from importers import hcl

        options = {name: self.cleaned_data[name] for name in ("timezone", "start_of_day", "matching", "date_format")}
        hcl.read(self._sources(conversion), conversion, **options)


class Js7Form(SourceForm):
    title = "JS7"
    advice = "Choose an export as .zip or .tar.gz, or its single files, or paste one workflow's JSON."

    encoding = None  # type: ignore[assignment]  # JS7 writes UTF-8.
    name = forms.CharField(label="Name of a pasted workflow", initial=PASTED, required=False, max_length=100)

    def read(self, conversion: "Conversion") -> None:
        from importers import js7

        pasted = self._pasted(f"{self.cleaned_data['name'] or PASTED}.workflow.json")
        files = [js7.File(name, name, data) for name, data in pasted + self._uploaded()]
        js7.read(files, conversion, most_bytes=LARGEST_ARCHIVE)


FORMS: dict[str, type[SourceForm]] = {"crontab": CrontabForm, "hcl": HclForm, "js7": Js7Form}
