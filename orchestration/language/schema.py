"""A JSON Schema of files as people write them, so that editors can complete and check them."""

from datetime import date, time
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from .clock_times import ClockTime
from .documents import KINDS
from .model import Model
from .notifications import CHANNEL_KINDS, EVENTS, Channel, Mail, Secret
from .recovery import Recovery, RecoveryJob
from .rules import RestartRule
from .steps import STEP_KINDS, Retry, Step, Stream
from .streams import END_STATES, Dependency, StreamJob
from .workflows import Variable

Schema = dict[str, Any]


def _any_of(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _one_or_list(item: Schema) -> Schema:
    return _any_of(item, {"type": "array", "items": item}, {"type": "null"})


def _words(*words: str) -> Schema:
    """Offers the words, and accepts them in any letter case."""
    spellings = ("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)
    return _any_of({"enum": list(words)}, {"type": "string", "pattern": f"^(({'|'.join(spellings)})[, ]*)+$"})


# An editor's YAML parser turns some texts into numbers and booleans.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_LINES = _one_or_list(_TEXT)
_WHOLE_NUMBER: Schema = {"type": ["integer", "string"], "pattern": "^-?[0-9]+$"}
_TIME_OF_DAY = "[0-2][0-9](:[0-5][0-9]){1,2}"
_SCALARS: dict[Any, Schema] = {
    str: _TEXT,
    int: _WHOLE_NUMBER,
    bool: _any_of({"type": "boolean"}, _words("true", "false", "yes", "no", "on", "off")),
    float: {"type": ["number", "string"], "pattern": "^([0-9.]+ ?([mM][sS]|[dhmsDHMS])? ?)+$", "examples": ["90s"]},
    time: {"type": "string", "pattern": f"^{_TIME_OF_DAY}$", "examples": ["06:00"]},
    ClockTime: {"type": "string", "pattern": f"^{_TIME_OF_DAY} *([+] *[0-9]+)?$", "examples": ["05:30", "07:00 +1"]},
    date: {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"},
    NoneType: {"type": "null"},
}
_CHANNEL_TARGETS = (
    "A file that gets one JSON object a line.",
    "A command that gets the JSON object on stdin.",
    "A STOMP queue, such as stomp://mq.example.com/queue/alerts.",
    "Any Apprise URL.",
)


def json_schema() -> Schema:
    builder = _Builder()
    documents = [builder.schema_for(model) for model in KINDS.values()]
    builder.definitions["NotificationSettings"]["required"] = ["notifications"]
    builder.definitions["Step"] = _any_of(*map(builder.schema_for, STEP_KINDS.values()))
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Orchestration Monitor definition",
        "description": "A workflow, a restart rule, a calendar, a resource, a team, or the notification settings.",
        "anyOf": documents,
        "definitions": builder.definitions,
    }


class _Builder:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}

    def schema_for(self, annotation: Any) -> Schema:
        origin, parts = get_origin(annotation), get_args(annotation)
        if annotation == Step:
            return {"$ref": "#/definitions/Step"}
        if origin is Annotated:
            return self.schema_for(parts[0])
        if origin is Literal:
            return _words(*parts)
        if origin in (Union, UnionType):
            return _any_of(*map(self.schema_for, parts))
        if origin is dict:
            return {"type": ["object", "null"], "additionalProperties": self.schema_for(parts[1])}
        if origin is tuple:
            return _one_or_list(self.schema_for(parts[0]))
        if origin is frozenset:
            return _LINES
        return _SCALARS[annotation] if annotation in _SCALARS else self._reference(annotation)

    def _reference(self, model: type[Model]) -> Schema:
        if model.__name__ not in self.definitions:
            self.definitions[model.__name__] = {"description": model.__doc__, **self._with_short_form(model)}
        return {"$ref": f"#/definitions/{model.__name__}"}

    def _with_short_form(self, model: type[Model]) -> Schema:
        keys = self._channel() if model is Channel else self._keys(model)
        if model in (Variable, StreamJob):
            return _any_of(keys, _LINES)
        return _any_of(keys, _TEXT) if model.shorthand_key or model in (Recovery, RecoveryJob) else keys

    def _keys(self, model: type[Model]) -> Schema:
        model.model_rebuild()
        fields = {key: (name, model.model_fields[name]) for name, key in model.file_keys().items()}
        return {
            "type": "object",
            "properties": {
                key: {"description": field.description, "allOf": [self._field(model, name)]}
                for key, (name, field) in fields.items()
            },
            "required": [key for key, (_, field) in fields.items() if field.is_required()],
            "additionalProperties": False,
        }

    def _field(self, model: type[Model], name: str) -> Schema:
        """Returns the schema of the field's type, except where a file spells the field differently from the model."""
        if name == "on" and model in (Mail, Channel):
            return _one_or_list(_words(*EVENTS))
        if (model, name) == (Dependency, "states"):
            return _one_or_list(_words(*END_STATES))
        if name == "needs":
            amount = _any_of(_WHOLE_NUMBER, _words("all"), _SCALARS[NoneType])
            return _one_or_list(_any_of(_TEXT, {"type": "object", "additionalProperties": amount}))
        if (model, name) == (Retry, "tries"):
            return _any_of(_WHOLE_NUMBER, _words("unlimited"))
        if (model, name) == (RestartRule, "rate"):
            return {"type": ["number", "string"]}
        if (model, name) == (Variable, "default"):
            return _LINES
        if name == "variables" and model not in KINDS.values():
            return {"type": "object", "additionalProperties": _LINES}
        if (model, name) == (Stream, "jobs"):
            return _one_or_list(_any_of(self.schema_for(dict[str, StreamJob]), _TEXT))
        schema = self.schema_for(model.model_fields[name].annotation)
        return _one_or_list(schema) if model.file_keys()[name] in model.ordered_keys else schema

    def _channel(self) -> Schema:
        schema = self._keys(Channel)
        del schema["properties"]["kind"], schema["properties"]["target"], schema["required"]
        for kind, description in zip(CHANNEL_KINDS, _CHANNEL_TARGETS, strict=True):
            schema["properties"][kind] = {"description": description, **self.schema_for(str | Secret)}
        return {**schema, "oneOf": [{"required": [kind]} for kind in CHANNEL_KINDS]}
