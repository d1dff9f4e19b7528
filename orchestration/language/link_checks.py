"""Finds the calls and triggers that name a missing workflow, do not fit it, or would start orders for ever."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from .calls import calls_in, misfits, way_back
from .documents import Document
from .faults import Fault, quoted
from .triggers import WebhookTrigger, WorkflowTrigger
from .workflows import Workflow

Lookup = Callable[[str], Workflow | None]
MOST_OF_A_CYCLE_SHOWN = 10


def link_faults(
    documents: Sequence[Document], stored: Lookup | None, stored_triggers: Iterable[tuple[str, str]] = ()
) -> Iterator[tuple[Document, Fault]]:
    """`stored_triggers` pairs a workflow's name with that of a stored one which it triggers."""
    links = _Links(documents, stored, stored_triggers)
    for document in documents:
        if isinstance(workflow := document.definition, Workflow):
            for path, cause in (*links.faults_of_calls(workflow), *links.faults_of_triggers(workflow)):
                yield document, Fault(document.line_of(*path), cause)


class _Links:
    def __init__(
        self, documents: Sequence[Document], stored: Lookup | None, stored_triggers: Iterable[tuple[str, str]]
    ) -> None:
        given = {each.name: each.definition for each in documents if isinstance(each.definition, Workflow)}
        self._must_exist = stored is not None
        self._find = cache(lambda name: given.get(name) or (stored(name) if stored else None))
        self._callees = cache(self._read_callees)
        self._followers: dict[str, list[str]] = defaultdict(list)
        self._webhooks: dict[str, str] = {}
        for source, follower in stored_triggers:
            if follower not in given:
                self._followers[source].append(follower)
        for workflow in given.values():
            for trigger in workflow.trigger:
                if isinstance(trigger, WorkflowTrigger):
                    self._followers[trigger.source].append(workflow.name)
        self._has_a_cycle = self._leads_to_a_cycle(given)

    def faults_of_calls(self, workflow: Workflow) -> Iterator[tuple[tuple[str | int, ...], str]]:
        for path, call in calls_in(workflow):
            if callee := self._find(call.workflow):
                yield from ((path, cause) for cause in misfits(call, callee))
            elif self._must_exist:
                yield path, _missing(call.workflow)
            if cycle := self._cycle(workflow.name, call.workflow):
                yield path, cycle

    def faults_of_triggers(self, workflow: Workflow) -> Iterator[tuple[tuple[str | int, ...], str]]:
        for index, trigger in enumerate(workflow.trigger):
            path, source = ("trigger", index), trigger.source
            if isinstance(trigger, WebhookTrigger):
                if (owner := self._webhooks.setdefault(source, workflow.name)) != workflow.name:
                    yield path, f"the webhook {quoted(source)} belongs to {owner} already"
            elif isinstance(trigger, WorkflowTrigger):
                if self._must_exist and not self._find(source):
                    yield path, _missing(source)
                elif cycle := self._cycle(source, workflow.name):
                    yield path, cycle

    def _read_callees(self, name: str) -> set[str]:
        workflow = self._find(name)
        return {call.workflow for _, call in calls_in(workflow)} if workflow else set()

    def _started_by(self, name: str) -> list[str]:
        return [*sorted(self._callees(name)), *self._followers[name]]

    def _leads_to_a_cycle(self, names: Iterable[str]) -> bool:
        """This one pass spares a search for each link."""
        started: dict[str, list[str]] = {}
        todo = list(names)
        while todo:
            if (name := todo.pop()) not in started:
                started[name] = self._started_by(name)
                todo += started[name]
        try:
            TopologicalSorter(started).prepare()
        except CycleError:
            return True
        return False

    def _cycle(self, start: str, first: str) -> str:
        """Describes how an order of `first`, which one of `start` causes, leads to another of `start`."""
        chain = way_back(start, first, self._started_by) if self._has_a_cycle else ()
        verbs = ["calls" if to in self._callees(name) else "triggers" for name, to in pairwise(chain)]
        words = [f"{verb} {name}" for verb, name in zip(verbs, chain[1:], strict=True)]
        if len(words) > MOST_OF_A_CYCLE_SHOWN:
            words[MOST_OF_A_CYCLE_SHOWN - 1 : -1] = ["..."]
        what = "this cycle would start orders for ever" if "triggers" in verbs else "calls may not be recursive"
        return f"{what}: {start} {', which '.join(words)}" if chain else ""


def _missing(name: str) -> str:
    return f"the workflow {quoted(name)} is neither stored nor applied with this one"
