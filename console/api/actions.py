"""The calls that carry out actions. All but the resume preview are made from the registry."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any, Literal

from django.http import HttpRequest
from ninja import Router, Schema
from pydantic import Field, create_model

from console.accounts.access import principal_of
from console.schemas import HoldRecord, OrderDetail, RunRecord
from orchestration.engine.preview import Preview
from orchestration.operations.actions import ACTIONS, Action, Option, OptionType, Target, find_action, least_for
from orchestration.operations.actions.perform import find_subjects, perform
from orchestration.operations.orders import ResumeOptions, preview_resume
from orchestration.principal import Principal
from orchestration.queries.holds import hold_load
from orchestration.queries.orders import order_details
from orchestration.queries.runs import get_run

from .access import Token
from .formats import Done
from .inputs import Body, Id, Variables

router = Router(tags=["Actions"])
MOST_ORDERS = 10_000

_VALUE_TYPES: dict[OptionType, Any] = {
    OptionType.FLAG: bool,
    OptionType.TEXT: str,
    OptionType.NUMBER: int,
    OptionType.STEP: str,
}
# An action on a thing with an id replies with that record.
_RECORDS: dict[Target, tuple[type, Callable[[Principal, int], Any]]] = {
    Target.ORDER: (OrderDetail, order_details),
    Target.RUN: (RunRecord, get_run),
    Target.HOLD: (HoldRecord, hold_load),
}


class Skipped(Schema):
    id: int
    message: str


class BulkReceipt(Schema):
    changed: list[int]
    skipped: list[Skipped]


class SkippedName(Schema):
    name: str
    message: str


class NamesReceipt(Schema):
    changed: list[str]
    skipped: list[SkippedName]


def _field(option: Option) -> tuple[Any, Any]:
    if option.type is OptionType.VARIABLES:
        return Variables, Field(default_factory=dict, description=option.help)
    if option.type is OptionType.ORDERS:
        return list[Id], Field(default_factory=list, description=option.help, max_length=MOST_ORDERS)
    value_type = Literal[option.choices] if option.choices else _VALUE_TYPES[option.type]
    if option.required:
        return value_type, Field(description=option.help)
    value_type = value_type | None if option.default is None else value_type
    return value_type, Field(option.default, description=option.help)


def _body_model(action: Action, suffix: str, **keys: Any) -> type[Body]:
    fields: dict[str, Any] = keys | {option.name: _field(option) for option in action.options}
    return create_model(f"{action.name}_{suffix}".title().replace("_", ""), __base__=Body, **fields)


def _options_in(body: Body, action: Action) -> dict[str, Any]:
    return {option.name: getattr(body, option.name) for option in action.options}


def _add_call(
    action: Action, path: str, name: str, view: Any, model: type[Body], response: Any, id_name: str = ""
) -> None:
    """Registers `view`. Ninja learns a view's parameters from its signature, so this gives it one."""
    needs_body = any(field.is_required() for field in model.model_fields.values())
    body = Parameter(
        "body", Parameter.KEYWORD_ONLY, annotation=model, default=Parameter.empty if needs_body else model()
    )
    in_path = [Parameter(id_name, Parameter.KEYWORD_ONLY, annotation=int)] if id_name else []
    view.__signature__ = Signature([Parameter("request", Parameter.POSITIONAL_OR_KEYWORD), *in_path, body])
    view.__name__, view.__doc__ = name, view.__doc__ or f"{action.summary} {action.explanation}"
    router.post(path, auth=Token(least_for(action)), response=response, by_alias=True)(view)


def _add_call_by_id(action: Action) -> type[Body]:
    """Adds a call such as POST /orders/17/cancel, and returns the model of its body."""
    noun, (record_type, read_record) = action.target.noun, _RECORDS[action.target]

    def view(request: HttpRequest, body: Body, **path: int) -> Any:
        who, number = principal_of(request), path[f"{noun}_id"]
        receipt = perform(action, who, [number], _options_in(body, action))
        receipt.check()
        return read_record(who, receipt.new_orders[0] if receipt.new_orders else number)

    model, path = _body_model(action, noun), f"/{noun}s/{{int:{noun}_id}}/{action.name}"
    _add_call(action, path, f"{action.name}_{noun}", view, model, record_type, f"{noun}_id")
    return model


def _add_bulk_call(action: Action) -> None:
    """Adds a call such as POST /orders/cancel, whose body has the ids."""

    def view(request: HttpRequest, body: Any) -> BulkReceipt:
        receipt = perform(action, principal_of(request), body.ids, _options_in(body, action))
        skipped = [Skipped(id=id, message=str(why)) for id, why in sorted(receipt.skipped.items())]
        return BulkReceipt(changed=receipt.changed, skipped=skipped)

    model = _body_model(action, "orders", ids=(list[Id], Field(max_length=MOST_ORDERS)))
    _add_call(action, f"/orders/{action.name}", f"{action.name}_orders", view, model, BulkReceipt)


def _add_call_by_name(action: Action) -> None:
    """Adds a call such as POST /workflows/enable. The name is in the body, because it may hold slashes."""
    noun, key = action.target.noun, action.target.name_key

    def view(request: HttpRequest, body: Body) -> NamesReceipt | Done:
        who, given, options = principal_of(request), getattr(body, key), _options_in(body, action)
        if isinstance(given, str):
            perform(action, who, [given], options).check()
            return Done()
        find_subjects(action, who, given, options)  # A typo in one of the names must change nothing.
        receipt = perform(action, who, given, options)
        skipped = [SkippedName(name=name, message=str(why)) for name, why in sorted(receipt.skipped.items())]
        return NamesReceipt(changed=receipt.changed, skipped=skipped)

    several = Annotated[list[str], Field(max_length=MOST_ORDERS)]
    names = str | several, Field(description="With a list of names, the reply says which were changed and skipped.")
    model = _body_model(action, noun, **{key: names})
    _add_call(action, f"/{noun}s/{action.name}", f"{action.name}_{noun}", view, model, NamesReceipt | Done)


def _add_resume_preview(resume: Action, model: type[Body]) -> None:
    def view(request: HttpRequest, order_id: int, body: Body) -> Preview:
        """The steps that the same resume would run if every job succeeded. It changes nothing."""
        options = _options_in(body, resume)
        del options["reason"]
        return preview_resume(order_id, principal_of(request), ResumeOptions(**options))

    _add_call(resume, "/orders/{int:order_id}/resume/preview", "preview_resume", view, model, Preview, "order_id")


def _add_calls(action: Action) -> None:
    if action.target is Target.FAILED_ORDER:
        return  # The error list takes its ids as plain text, so `errors.py` has that call.
    if not action.target.has_ids:
        _add_call_by_name(action)
        return
    model = _add_call_by_id(action)
    if action is find_action(Target.ORDER, "resume"):
        _add_resume_preview(action, model)
    if action.bulk:
        _add_bulk_call(action)


for each in ACTIONS:
    _add_calls(each)
