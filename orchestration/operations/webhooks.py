"""Submits an order for a request to a webhook. The sender proves a shared secret, and needs no account."""

import hmac
import json
import os
from hashlib import sha256
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from orchestration.db.transactions import transactional
from orchestration.hidden_text import hide, without_reserved
from orchestration.language.triggers import WebhookTrigger
from orchestration.models import Trigger
from orchestration.refusals import Invalid, Refusal, TooLarge
from orchestration.store import UnitOfWork
from orchestration.store.orders import ids_by_key

from . import triggers
from .submit import LONGEST_KEY, Submission, add_orders

LARGEST_BODY = 2**20


class NotProven(Refusal):
    """A wrong name gets the same answer as a wrong secret, so a stranger cannot find out which webhooks there are."""

    def __init__(self) -> None:
        super().__init__("This needs a webhook's name, and its secret as a bearer token or as X-Hub-Signature-256.")


class _JsonBody:
    """A fraction is a float for JMESPath, but a variable gets it as it was written: 1.10 does not become 1.1."""

    def __init__(self, body: bytes) -> None:
        self._fractions: dict[int, tuple[float, str]] = {}  # Holding each float keeps its id from being used again.
        try:
            self._data = json.loads(body, parse_float=self._read_fraction)
        except (ValueError, RecursionError):
            raise Invalid("The body is not JSON, which the webhook's fields or key need.") from None

    def text_at(self, expression: str) -> str | None:
        """A list becomes a line for each item, as everywhere else."""
        try:
            found = jmespath.search(expression, self._data)
            items = found if isinstance(found, list) else [found]
            return None if found is None else "\n".join(map(self._as_text, items))
        except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise Invalid(f"{expression} cannot be worked out for this body ({type(error).__name__}).") from None

    def _read_fraction(self, text: str) -> float:
        number = float(text)
        self._fractions[id(number)] = number, text
        return number

    def _as_text(self, value: Any) -> str:
        if id(value) in self._fractions:
            return self._fractions[id(value)][1]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def receive(name: str, body: bytes, token: bytes = b"", signature: bytes = b"") -> int:
    """Returns the order's id. `signature` is the value of the header X-Hub-Signature-256."""
    trigger = Trigger.objects.select_related("workflow").filter(kind=WebhookTrigger.kind, source=name).first()
    if trigger is None:
        raise NotProven
    _check_proof(trigger, body, token, signature)
    try:
        order = _submit(trigger, _submission(trigger, body))
    except (Invalid, TooLarge) as refusal:
        # Few senders tell a person of a refusal, so the work would be lost unnoticed.
        triggers.announce_problem(trigger, f"A request was refused: {refusal}")
        raise
    if trigger.problem:
        triggers.clear_problem(trigger)
    return order


def _definition_of(trigger: Trigger) -> WebhookTrigger:
    definition = trigger.definition
    assert isinstance(definition, WebhookTrigger)
    return definition


def _check_proof(trigger: Trigger, body: bytes, token: bytes, signature: bytes) -> None:
    variable = f"ORCHMON_SECRET_{_definition_of(trigger).secret}"
    if secret := os.fsencode(os.environ.get(variable, "")):
        expected = b"sha256=" + hmac.new(secret, body, sha256).hexdigest().encode()
        # Digests are compared, so that the time does not even tell the secret's length.
        if hmac.compare_digest(sha256(token).digest(), sha256(secret).digest()):
            return
        if hmac.compare_digest(signature.lower(), expected):
            return
    elif not trigger.problem:
        triggers.announce_problem(trigger, f"A request was refused, because the web server has no {variable}.")
    raise NotProven


def _submission(trigger: Trigger, body: bytes) -> Submission:
    if len(body) > LARGEST_BODY:
        raise TooLarge(f"The body has {len(body):,} bytes, and a webhook takes at most {LARGEST_BODY:,}.")
    definition, values, key = _definition_of(trigger), {}, None
    if definition.variable:
        values[definition.variable] = _decoded(body)
    if definition.fields or definition.key:
        data = _JsonBody(body)
        found = {name: data.text_at(expression) for name, expression in definition.fields.items()}
        values |= {name: value for name, value in found.items() if value is not None}
        key = _order_key(definition, data.text_at(definition.key)) if definition.key else None
    variables = {name: hide(value, []) for name, value in values.items()}
    reason = f"for the webhook {definition.source}"
    return Submission(trigger.workflow.name, variables, key=key, reason=reason, hold_if_disabled=True)


def _decoded(body: bytes) -> str:
    try:
        return body.decode()
    except UnicodeDecodeError:
        raise Invalid("The body is not text in UTF-8.") from None


def _order_key(definition: WebhookTrigger, value: str | None) -> str:
    """The webhook's name keeps it apart from the workflow's other keys."""
    if not value:
        raise Invalid(f"The body has no value at {definition.key}, which is the webhook's key.")
    key = f"{definition.source}:{value}"
    if len(key) > LONGEST_KEY or not key.isprintable() or key != without_reserved(key):
        return f"{definition.source}:{sha256(value.encode(errors='surrogatepass')).hexdigest()}"
    return key


@transactional
def _submit(trigger: Trigger, submission: Submission) -> int:
    unit = UnitOfWork()
    if not triggers.lock(unit, trigger):
        raise NotProven
    # A sender that tries again often changes other parts of the body, such as a time, so only the key counts.
    if submission.key and (earlier := ids_by_key(trigger.workflow_id, [submission.key])):
        return earlier[submission.key]
    (order,) = add_orders(unit, [submission], triggers.PRINCIPAL)
    unit.commit()
    return order if isinstance(order, int) else order.id
