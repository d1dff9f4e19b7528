"""What all parts of a definition share: they are frozen, read as people write them, and written back in one way."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator

from .faults import BadKey, Unknown, quoted
from .scope import Scope


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, validate_by_name=True)

    short_for: ClassVar[str | None] = None  # the key that a value written alone stands for
    in_sequence: ClassVar[tuple[str, ...]] = ()  # mappings that are written back as lists; see `values.in_order`

    @model_validator(mode="before")
    @classmethod
    def _from_written(cls, value: Any, info: ValidationInfo) -> Any:
        value = cls.expand(value, info.context)
        return _tidy_keys(value, cls.file_keys().values()) if info.context and isinstance(value, dict) else value

    @classmethod
    def expand(cls, value: Any, scope: Scope | None) -> Any:
        """Turns a short form into the mapping that it stands for."""
        return {cls.short_for: value} if cls.short_for and not isinstance(value, dict | cls) else value

    @classmethod
    @cache
    def file_keys(cls) -> Mapping[str, str]:
        """Each field's key in a file."""
        return {name: str(field.validation_alias or name) for name, field in cls.model_fields.items()}

    @classmethod
    @cache
    def _defaults(cls) -> Mapping[str, Any]:
        return {name: field.get_default(call_default_factory=True) for name, field in cls.model_fields.items()}

    def written(self) -> Any:
        """The canonical form, fit for JSON, with defaults left out."""
        defaults = self._defaults()
        given = (
            (key, value) for name, key in self.file_keys().items() if (value := getattr(self, name)) != defaults[name]
        )
        return {
            key: [{name: written(item)} for name, item in value.items()] if key in self.in_sequence else written(value)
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
    return value


def lookup(mapping: Any, key: str) -> Any:
    """The value of a keyword, in any letter case, in something that has not been checked yet."""
    pairs = mapping.items() if isinstance(mapping, dict) else ()
    return next((value for name, value in pairs if name.lower() == key), None)


def _tidy_keys(mapping: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Lowers the keys and drops those without a value."""
    tidy: dict[str, Any] = {}
    for key, value in mapping.items():
        lower = key.lower()
        if lower not in known:
            tidy[f"?{key}"] = BadKey(key, Unknown("key", key, known))
        elif key != lower and (lower in mapping or lower in tidy):
            tidy[f"?{key}"] = BadKey(key, ValueError(f"{quoted(lower)} is given twice, in different letter case"))
        elif value is not None:
            tidy[lower] = value
    return tidy
