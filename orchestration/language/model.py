"""The base class of a definition's parts. They are frozen, accept short forms, and have one canonical form."""

from collections.abc import Collection, Mapping
from datetime import date, time
from functools import cache
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator

from .clock_times import ClockTime
from .faults import BadKey, Unknown, quoted
from .scope import Scope


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, validate_by_name=True)

    shorthand_key: ClassVar[str | None] = None  # A value that is written alone is the value of this key.
    ordered_keys: ClassVar[tuple[str, ...]] = ()  # These mappings are stored as lists, which keep their order.

    @model_validator(mode="before")
    @classmethod
    def _read_as_written(cls, value: Any, info: ValidationInfo) -> Any:
        value = cls.expand(value, info.context)
        return _normalize_keys(value, cls.file_keys().values()) if info.context and isinstance(value, dict) else value

    @classmethod
    def expand(cls, value: Any, scope: Scope | None) -> Any:
        """Turns a short form into the mapping that it stands for."""
        return {cls.shorthand_key: value} if cls.shorthand_key and not isinstance(value, dict | cls) else value

    @classmethod
    @cache
    def file_keys(cls) -> Mapping[str, str]:
        """Returns each field's key in a file."""
        return {name: str(field.validation_alias or name) for name, field in cls.model_fields.items()}

    @classmethod
    @cache
    def _defaults(cls) -> Mapping[str, Any]:
        return {name: field.get_default(call_default_factory=True) for name, field in cls.model_fields.items()}

    def written(self) -> Any:
        """Returns the canonical form, fit for JSON, with defaults left out."""
        defaults = self._defaults()
        given = (
            (key, value) for name, key in self.file_keys().items() if (value := getattr(self, name)) != defaults[name]
        )
        return {
            key: [{name: written(item)} for name, item in value.items()] if key in self.ordered_keys else written(value)
            for key, value in given
        }


def written(value: Any) -> Any:
    match value:
        case Model():
            return value.written()
        case dict():
            return {key: written(item) for key, item in value.items()}
        case tuple():
            return [written(item) for item in value]
        case frozenset():
            return sorted(value)
        case ClockTime() | date() | time():
            return str(value)
    return value


def lookup(mapping: Any, key: str) -> Any:
    """Returns the value of a key, in any letter case, from input that has not been validated yet."""
    pairs = mapping.items() if isinstance(mapping, dict) else ()
    return next((value for name, value in pairs if name.lower() == key), None)


def _normalize_keys(mapping: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Puts the keys in lower case, marks the unknown ones, and drops those without a value."""
    normalized: dict[str, Any] = {}
    for key, value in mapping.items():
        lower = key.lower()
        if lower not in known:
            normalized[f"?{key}"] = BadKey(key, Unknown("key", key, known))
        elif key != lower and (lower in mapping or lower in normalized):
            normalized[f"?{key}"] = BadKey(key, ValueError(f"{quoted(lower)} is given twice, in different letter case"))
        elif value is not None:
            normalized[lower] = value
    return normalized
