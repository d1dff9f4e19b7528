"""A workflow's variables, and the job resources that it uses."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from importers.conversion import Conversion, Draft
from importers.names import shell_name
from importers.passwords import holds_password, is_secret_name, masked
from importers.sources import Place
from orchestration.language.scope import BUILT_IN

from . import values
from .expressions import Untranslatable, parse_value
from .inventory import Entry, Inventory
from .nodes import Node
from .values import Scope, Value

LONGEST_QUOTE = 80
# Here every variable is in its jobs' environment, and in JS7 none is. These would change how a script runs.
_ENVIRONMENT = {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "IFS", "ENV", "LANG", "TZ", "PWD", "TMPDIR", "BASH_ENV"}
_BUILT_IN = {"returnCode": "return_code", "js7TryCount": "try_count", "js7MaxTries": "max_tries"}


def our_name(name: str) -> str:
    fit = shell_name(name)
    is_taken = fit in _ENVIRONMENT or fit in BUILT_IN or fit.startswith(("ORCHMON_", "LD_", "LC_"))
    return f"js7_{fit}" if is_taken else fit


@dataclass(frozen=True)
class ListVariable:
    """Each entry is a line here, with tabs between its fields."""

    name: str
    fields: dict[str, str]  # Each has its type.

    @property
    def item(self) -> str:
        return our_name(next(iter(self.fields))) if len(self.fields) == 1 else f"{self.name}_item"

    def values_in_a_child(self) -> dict[str, Value]:
        if len(self.fields) == 1:
            return {field: values.variable(self.item, type) for field, type in self.fields.items()}
        words = (f""""$(printf '%s\\n' "${self.item}" | cut -f{index + 1})\"""" for index in range(len(self.fields)))
        return dict(zip(self.fields, map(values.from_shell, words), strict=True))

    def lines_of(self, entries: object) -> list[str]:
        if not isinstance(entries, list) or not all(isinstance(entry, Node) for entry in entries):
            raise Untranslatable("it is not a list of entries")
        rows = [[plain_text(entry.items().get(field)) for field in self.fields] for entry in entries]
        if any("\t" in field or "\n" in field for row in rows for field in row) or not all(map(any, rows)):
            raise Untranslatable("an entry is empty, or holds a tab or a line break")
        return ["\t".join(row) for row in rows]


def plain_text(value: object) -> str:
    """Takes a value that a schedule gives, which is no expression. Two quotes stand for an empty text."""
    if isinstance(value, str):
        return "" if value == "''" else value
    return parse_value(value).word if value is not None else ""


class Variables:
    def __init__(self, entry: Entry, draft: Draft, inventory: Inventory, conversion: Conversion) -> None:
        self.definitions: dict[str, Any] = {}  # This is the workflow's key `variables`.
        self.lists: dict[str, ListVariable] = {}
        self.jobs_return_unnamed = False  # This is so if a job returns variables whose names its script does not show.
        self._orders_may_give_any = False
        self._draft, self._inventory, self._conversion = draft, inventory, conversion
        self._values: dict[str, Value] = {"js7WorkflowPath": values.constant(entry.name)}
        self._values |= {name: values.built_in(ours, "Number") for name, ours in _BUILT_IN.items()}
        self._undeclared: set[str] = set()

    def declare(self, preparation: Node) -> None:
        if preparation.flag("allowUndeclared"):
            self._orders_may_give_any = True
            self._draft.note(preparation.place, "An order can set only the variables that its workflow declares.")
        parameters = preparation.child("parameters")
        for name in parameters.items():
            with self.translating(f"The variable {name}", parameters.place, at=self._draft.body, key="variables"):
                self._declare(name, parameters.child(name))

    def add_undeclared(self, names: Collection[str]) -> None:
        """Declares the variables that jobs return, or that orders bring along."""
        for name in names:
            if name not in self._values and name not in self.lists:
                self._undeclared.add(name)
                self._define(name, "")
                message = "A variable that JS7 did not declare is empty until it is set. There, reading it failed."
                self._draft.note(self._draft.place, message)

    def is_defined(self, name: str) -> bool:
        """Whether an order can set it."""
        return our_name(name) in self.definitions

    def has_declared(self, name: str) -> bool:
        return name in self._values and name not in self._undeclared

    def scope(self, place: Place, inner: Mapping[str, Value], defaults: Mapping[str, object] | None = None) -> Scope:
        """`inner` outranks the order's variables. `defaults` holds expressions for those that the order lacks."""

        def variable(name: str, default: Value | None) -> Value:
            if defaults and name in defaults and not self.has_declared(name):
                default = self.named_value(name, defaults[name], self.scope(place, inner), place)
            return inner.get(name) or self._variable(name, default, place)

        return Scope(variable, self._resource_variable, lambda message: self._draft.note(place, message))

    def named_value(self, name: str, written: object, scope: Scope, place: Place) -> Value:
        """Returns the value of an expression, or a secret if that is a password."""
        value = scope.value_of(parse_value(written))
        if value.constant is not None and value.type != "Boolean" and holds_password(name, value.constant):
            return values.secret(self._conversion.secrets.add(name, value.constant, place)["secret"])
        return value

    def resource_scope(self, resource: Entry, inner: Mapping[str, Value]) -> Scope:
        """A job resource sees its own variables, and none of the order's."""
        place, own = resource.root.place, resource.root.child("arguments", "variables").items()

        def variable(name: str, default: Value | None) -> Value:
            if name in own:
                return self._resource_variable(resource.name, name)
            if not name.startswith("js7"):
                raise Untranslatable(f"the job resource has no variable {name}")
            return inner.get(name) or self._variable(name, default, place)

        return Scope(variable, _no_resource_variable, lambda message: self._draft.note(place, message))

    @contextmanager
    def translating(
        self, what: str, place: Place, written: object = None, at: object = None, key: str | None = None
    ) -> Iterator[None]:
        """Leaves a TODO for an `Untranslatable` that is raised inside."""
        try:
            yield
        except Untranslatable as reason:
            is_shown = isinstance(written, str) and not is_secret_name(what)
            quote = f" It was: {masked(str(written))[:LONGEST_QUOTE]}" if is_shown else ""
            self._draft.todo(place, f"{what} is not carried over, because {reason}.{quote}", at, key)

    def _declare(self, name: str, parameter: Node) -> None:
        kind, default, final = parameter.raw("type"), parameter.raw("default"), parameter.raw("final")
        scope, place = self.scope(parameter.place, {}), parameter.place
        if parameter.raw("facet") or parameter.raw("list"):
            self._draft.note(place, "JS7's form checked the value of a variable. Here an order may give any.")
        parameter.pass_over("message")
        if kind == "List" or isinstance(kind, Node):
            self._declare_list(name, parameter)
        elif kind not in (None, "String", "Number", "Boolean"):
            raise Untranslatable("its type has no counterpart here")
        elif final is not None:
            value = self.named_value(name, final, scope, place)
            if any(
                piece.shell and not (piece.variable or piece.secret) and piece.constant is None
                for piece in value.pieces
            ):
                raise Untranslatable("JS7 works it out once, as the order is added")
            self._values[name] = value
        elif default is None:
            self._define(name, {"required": True}, kind or "String")
        else:
            self._define(name, "", kind or "String")
            value = self.named_value(name, default, scope, place)
            if value.pieces and value.pieces[0].secret:
                del self.definitions[our_name(name)]
                self._values[name] = value
            else:
                self.definitions[our_name(name)] = value.as_constant()

    def _declare_list(self, name: str, parameter: Node) -> None:
        if isinstance(kind := parameter.raw("type"), Node):  # A workflow that was exported for signing has this form.
            kind.pass_over("TYPE")
            fields = {key: str(value) for key, value in kind.child("elementType").items().items() if key != "TYPE"}
        else:
            declared = parameter.child("listParameters")
            fields = {field: declared.child(field).text("type") or "String" for field in declared.items()}
        if not fields or parameter.raw("default"):
            raise Untranslatable("it is a list without fields, or with a default")
        self.lists[name] = ListVariable(our_name(name), fields)
        self.definitions[our_name(name)] = {"required": True}
        form = "one entry a line" + (f", with tabs between {', '.join(fields)}" if len(fields) > 1 else "")
        self._draft.note(parameter.place, f"The list {name} is given as {form}.")

    def _define(self, name: str, definition: object, type: str = "String") -> None:
        if (ours := our_name(name)) in self.definitions:
            self._draft.todo(self._draft.place, f"Two variables would both be called {ours} here.")
        elif ours != name:
            self._draft.note(self._draft.place, f"The variable {name} is called {ours} here.")
        self.definitions[ours], self._values[name] = definition, values.variable(ours, type)

    def _variable(self, name: str, default: Value | None, place: Place) -> Value:
        if name == "js7OrderId":
            self._draft.note(place, "$js7OrderId has JS7's form, with this order's date and id.")
            return values.from_shell('"#$ORCHMON_ORDER_DATE#P$ORCHMON_ORDER-order"')
        if name not in self._values:
            if default is not None:
                return default
            self._declare_unknown(name)
        elif default is not None and name in self._undeclared:
            if self.definitions[our_name(name)] not in ("", default.as_constant()):
                raise Untranslatable(f"${name} has another default elsewhere")
            self.definitions[our_name(name)] = default.as_constant()
        return self._values[name]

    def _declare_unknown(self, name: str) -> None:
        """A variable is read that nothing in the input is seen to set."""
        if name.startswith("js7") or name in self.lists or not (self.jobs_return_unnamed or self._orders_may_give_any):
            raise Untranslatable(f"${name} has no value here")
        if self.jobs_return_unnamed:
            self.add_undeclared([name])
        else:
            self._define(name, {"required": True})

    def _resource_variable(self, resource_name: str, name: str) -> Value:
        if not (resource := self._inventory.find("jobresource", resource_name)):
            raise Untranslatable(f"the job resource {resource_name} is not in the input")
        if (written := resource.root.child("arguments", "variables").items().get(name)) is None:
            raise Untranslatable(f"the job resource {resource_name} has no variable {name}")
        scope = Scope(
            _no_variable, _no_resource_variable, lambda message: self._draft.note(resource.root.place, message)
        )
        return self.named_value(name, written, scope, resource.root.place)


def _no_variable(name: str, default: Value | None) -> Value:
    raise Untranslatable(f"a job resource's variable refers to ${name}")


def _no_resource_variable(resource: str, name: str) -> Value:
    raise Untranslatable(f"one job resource refers to another, {resource}")
